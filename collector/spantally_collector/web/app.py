"""The web port: the scrape, the probes, and the routes that other parts of the service add."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from isal import isal_zlib

from spantally.problems import Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.net.auth import BINDING
from spantally_collector.net.listeners import SHUTDOWN_SECONDS, Port
from spantally_collector.net.routes import Route, failure
from spantally_collector.net.status_codes import UNAUTHENTICATED, Refusal
from spantally_collector.query.selling import is_customer
from spantally_collector.web.prometheus import Metrics

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MAX_URL_BYTES = 65536  # a filter on a name of 250 Chinese characters takes over 2,000
POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
SECURITY_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _gzipped(chunks: list[bytes]) -> list[bytes]:
    compressor = isal_zlib.compressobj(1, wbits=31)
    return [*filter(None, map(compressor.compress, chunks)), compressor.flush()]


def own_routes(scrape: Metrics, is_ready: Callable[[], bool]) -> list[Route]:
    async def metrics(request: web.Request) -> web.StreamResponse:
        chunks = await scrape.render()
        response = web.StreamResponse(headers={"Content-Type": METRICS_TYPE, "Vary": "Accept-Encoding"})
        if "gzip" in request.headers.get("Accept-Encoding", "").lower().replace(" ", "").split(","):
            response.headers["Content-Encoding"] = "gzip"
            chunks = await asyncio.to_thread(_gzipped, chunks)
        response.content_length = sum(map(len, chunks))
        await response.prepare(request)
        for chunk in chunks if request.method != "HEAD" else ():
            await response.write(chunk)
            await asyncio.sleep(0)
        return response

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text="ready\n") if is_ready() else web.Response(status=503, text="not ready\n")

    return [
        Route("/metrics", metrics, "scrape", parameters=None),
        Route("/healthz", health, right=None, parameters=None),
        Route("/readyz", readiness, right=None, parameters=None),
    ]


def _application(port: Port, routes: list[Route], config: LiveConfig, problems: Problems) -> web.Application:
    by_handler = {route.handler: route for route in routes}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # By handler, not by path, so that no spelling of a path escapes. What is no route needs the read right.
        route = by_handler.get(request.match_info.handler) or Route(request.path, handler, parameters=None)
        if route.right is not None:
            try:
                request[BINDING] = port.gate.current.binding_of(route.right, request.headers)
            except Refusal as refusal:
                return refuse(refusal, "Authorization" in request.headers or route.right == "scrape")
            shows_cost = route.handler in by_handler and not route.hides_cost
            if shows_cost and is_customer(request[BINDING], config.current.selling):
                return failure(
                    403, "This shows costs, and the token's calls may have a selling price. It can read reports and statements."
                )
        if mistake := route.mistake_in(request):
            return failure(400, mistake)
        return await handler(request)

    def refuse(refusal: Refusal, is_deliberate: bool) -> web.Response:
        response = web.Response(status=refusal.reason.http_status, text=f"{refusal}\n")
        if refusal.reason is UNAUTHENTICATED:
            response.headers["WWW-Authenticate"] = 'Basic realm="spantally: any user name, and a token as the password"'
        # A browser always asks once without credentials, which is no problem to report.
        if is_deliberate or refusal.reason is not UNAUTHENTICATED:
            problems.note(refusal.reason.cause, detail=f"listen.web: {refusal}")
        return response

    async def secure(_: web.Request, response: web.StreamResponse) -> None:
        for name, value in SECURITY_HEADERS.items():
            response.headers.setdefault(name, value)

    application = web.Application(middlewares=[guard])
    application.on_response_prepare.append(secure)
    application.add_routes(web.get(route.path, route.handler) for route in routes)
    return application


@asynccontextmanager
async def serving(port: Port, routes: list[Route], config: LiveConfig, problems: Problems) -> AsyncIterator[None]:
    # A handler is cancelled when its client leaves, which ends its report.
    options = {"handler_cancellation": True, "max_line_size": MAX_URL_BYTES, **port.aiohttp_options()}
    runner = web.AppRunner(_application(port, routes, config, problems), shutdown_timeout=SHUTDOWN_SECONDS, **options)
    await runner.setup()
    server = runner.server
    assert server is not None
    try:
        async with port.accepting(server, lambda: len(server.connections)):
            yield
    finally:
        await runner.cleanup()
