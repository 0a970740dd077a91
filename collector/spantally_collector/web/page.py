"""The page's files."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources
from importlib.resources.abc import Traversable

from aiohttp import web
from aiohttp.typedefs import Handler

from spantally_collector.net.routes import Route
from spantally_collector.tasks import Work
from spantally_collector.web.app import POLICY

TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "mjs": "text/javascript", "svg": "image/svg+xml"}


def _policy_for(page: bytes) -> str:
    """An import map can only be inline, so the policy names it by its hash."""
    (import_map,) = re.findall(rb'<script type="importmap">(.*?)</script>', page, re.DOTALL)
    return f"{POLICY}; script-src 'self' 'sha256-{base64.b64encode(hashlib.sha256(import_map).digest()).decode()}'"


def _static(file: Traversable, on_open: Work) -> Handler:
    content_type = TYPES.get(file.name.rpartition(".")[2], "text/plain")

    async def serve(_: web.Request) -> web.Response:
        body = file.read_bytes()
        response = web.Response(body=body, content_type=content_type, charset="utf-8")
        if content_type == "text/html":
            response.headers["Content-Security-Policy"] = _policy_for(body)
            with suppress(OSError):  # the first report will say so
                await on_open()
        return response

    return serve


def _files(folder: Traversable, path: str) -> Iterator[tuple[str, Traversable]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _files(entry, f"{path}/{entry.name}")
        else:
            yield f"{path}/{entry.name}", entry


def routes(on_open: Work) -> list[Route]:
    return [
        Route("/" if path == "/static/index.html" else path, _static(file, on_open), parameters=None, hides_cost=True)
        for path, file in _files(resources.files(__package__) / "static", "/static")
    ]
