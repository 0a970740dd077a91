"""The page's files."""

from importlib import resources

from aiohttp import web
from aiohttp.typedefs import Handler

from spantally_collector.net.routes import Route

TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def _static(name: str) -> Handler:
    async def serve(_: web.Request) -> web.Response:
        body = (resources.files(__package__) / "static" / name).read_bytes()
        return web.Response(body=body, content_type=TYPES[name.rpartition(".")[2]], charset="utf-8")

    return serve


def routes() -> list[Route]:
    names = [file.name for file in (resources.files(__package__) / "static").iterdir()]
    return [
        Route("/" if name == "index.html" else f"/static/{name}", _static(name), parameters=None, hides_cost=True)
        for name in names
    ]
