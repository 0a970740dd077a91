"""The routes of the web port. Each says who may use it and what it may be asked."""

from collections.abc import Collection
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

from spantally_collector.config.access import Right
from spantally_collector.config.section import suggest

REPEATABLE = ("by", "where")


class Route(NamedTuple):
    path: str
    handler: Handler
    right: Right | None = "read"  # None for a probe
    parameters: Collection[str] | None = ()  # None where the handler checks them, or they are the browser's
    hides_cost: bool = False  # from a token whose calls have a selling price; any other route refuses such a token

    def mistake_in(self, request: web.Request) -> str | None:
        """An ignored parameter would give the answer to another question."""
        if self.parameters is None:
            return None
        for name in request.query:
            if name not in self.parameters:
                hint = suggest(name, self.parameters) if self.parameters else "It takes none."
                if "where" in self.parameters and not hint.endswith("?"):
                    hint += ". To filter by a dimension, write where=NAME=VALUE."
                return f"`{name}` is not a parameter of {self.path}. {hint}"
            if name not in REPEATABLE and len(request.query.getall(name)) > 1:
                return f"Give `{name}` once."
        return None


def failure(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status, headers={"Retry-After": "1"} if status == 503 else None)
