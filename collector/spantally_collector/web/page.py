"""The page, and the read-only API behind it."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib import resources
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.typedefs import Handler

from spantally_collector.web.reports_api import Api

if TYPE_CHECKING:
    from spantally_collector.server.service import Service

TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
READERS = 2


def _static(name: str) -> Handler:
    async def serve(_: web.Request) -> web.Response:
        body = (resources.files(__package__) / "static" / name).read_bytes()
        return web.Response(body=body, content_type=TYPES[name.rpartition(".")[2]], charset="utf-8")

    return serve


@asynccontextmanager
async def running(service: "Service") -> AsyncIterator[None]:
    readers = ThreadPoolExecutor(READERS, "report")
    names = [file.name for file in (resources.files(__package__) / "static").iterdir()]
    service.routes += [web.get("/" if name == "index.html" else f"/static/{name}", _static(name)) for name in names]
    service.routes += Api(service, readers).routes()
    try:
        yield
    finally:
        readers.shutdown(wait=False, cancel_futures=True)
