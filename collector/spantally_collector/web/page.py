"""The page's files."""

import base64
import hashlib
import re
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable

from aiohttp import web
from aiohttp.typedefs import Handler

from spantally_collector.net.routes import Route
from spantally_collector.web.app import POLICY

TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "mjs": "text/javascript", "svg": "image/svg+xml"}


def _policy_for(page: bytes) -> str:
    """An import map can only be inline, so the policy names it by its hash."""
    (import_map,) = re.findall(rb'<script type="importmap">(.*?)</script>', page, re.DOTALL)
    return f"{POLICY}; script-src 'self' 'sha256-{base64.b64encode(hashlib.sha256(import_map).digest()).decode()}'"


def _static(file: Traversable) -> Handler:
    content_type = TYPES.get(file.name.rpartition(".")[2], "text/plain")

    async def serve(_: web.Request) -> web.Response:
        body = file.read_bytes()
        headers = {"Content-Security-Policy": _policy_for(body)} if content_type == "text/html" else None
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=headers)

    return serve


def _files(folder: Traversable, path: str) -> Iterator[tuple[str, Traversable]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _files(entry, f"{path}/{entry.name}")
        else:
            yield f"{path}/{entry.name}", entry


def routes() -> list[Route]:
    return [
        Route("/" if path == "/static/index.html" else path, _static(file), parameters=None, hides_cost=True)
        for path, file in _files(resources.files(__package__) / "static", "/static")
    ]
