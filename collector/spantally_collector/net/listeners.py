"""What the three ports share: binding, TLS, the limits on connections, and rules of access that follow the config."""

import asyncio
import errno
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp.http import HttpProcessingError

from spantally.problems import Cause, Problems
from spantally_collector.config.access import Limits, Tls, join_address, split_address
from spantally_collector.config.live import LiveConfig
from spantally_collector.errors import UserError
from spantally_collector.net.auth import Gate, is_loopback
from spantally_collector.net.status_codes import MALFORMED, Refusal

SHUTDOWN_SECONDS = 5

TOO_MANY_CONNECTIONS = Cause(
    "connections_exhausted",
    "A connection was closed at once, because its port already had limits.connections open. Exporters try again.",
    "Raise limits.connections, lower limits.idle_timeout, or put a Collector in front.",
)


def tls_context(tls: Tls, protocol: str) -> ssl.SSLContext:
    # Not create_default_context: only the user's authority may vouch for a client, never the system's.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols([protocol])
    for key, path in tls:
        if path is not None and not os.access(path, os.R_OK):
            raise UserError(f"tls.{key} names {path}, which is missing or cannot be read.")
    try:
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")  # without a password, OpenSSL would prompt for one
    except OSError:
        raise UserError("tls.cert_file and tls.key_file must be a PEM certificate and its own, unencrypted, PEM key.") from None
    if tls.client_ca_file is not None:
        try:
            context.load_verify_locations(tls.client_ca_file)
        except OSError:
            raise UserError("tls.client_ca_file must hold PEM certificates.") from None
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _bind(name: str, address: str) -> socket.socket:
    try:
        # A name such as localhost may have both kinds of address. Every client tries IPv4; not every one tries IPv6.
        family, *_, target = min(socket.getaddrinfo(*split_address(address), type=socket.SOCK_STREAM))
        return socket.create_server(target, family=family, dualstack_ipv6=target[0] == "::")
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise UserError(f"{address} is already in use: stop what is listening there, or change listen.{name}.") from None
        raise UserError(f"Cannot listen on {address}, which listen.{name} names: {error}.") from None


class _TurnedAway(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


class Port:
    """One of the addresses under `listen`, bound."""

    def __init__(self, name: str, config: LiveConfig, problems: Problems) -> None:
        self.name = name
        self._config, self._problems = config, problems
        self.tls = config.current.tls
        self.socket = _bind(name, getattr(config.current.listen, name))
        host, number, *_ = self.socket.getsockname()
        self.address = join_address(host, number)
        self.is_serving: Callable[[], bool] = lambda: False  # set by whatever serves it
        self.gate = config.derive(lambda config: Gate(config.auth, on_loopback=is_loopback(host)))

    @property
    def limits(self) -> Limits:
        return self._config.current.limits

    def note_bad_http(self) -> Refusal:
        refusal = Refusal(MALFORMED, f"What came to listen.{self.name} was not valid HTTP/1.1.")
        self._problems.note(MALFORMED.cause, detail=str(refusal))
        return refusal

    def aiohttp_options(self) -> dict[str, Any]:
        logger = logging.getLogger(f"spantally.{self.name}")
        logger.filters = [self._is_worth_logging]
        idle_timeout = self.limits.idle_timeout
        return {"logger": logger, "access_log": None, "keepalive_timeout": idle_timeout, "auto_decompress": False}

    def _is_worth_logging(self, record: logging.LogRecord) -> bool:
        """aiohttp logs each request that it cannot parse, quoting the bad line, which may hold a token."""
        if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
            self.note_bad_http()
            return False
        return True

    @asynccontextmanager
    async def accepting(
        self, connect: Callable[[], asyncio.Protocol], count_connections: Callable[[], int], protocol: str = "http/1.1"
    ) -> AsyncIterator[None]:
        tls = self.tls

        def connect_if_room() -> asyncio.Protocol:
            if count_connections() < self.limits.connections:
                return connect()
            self._problems.note(TOO_MANY_CONNECTIONS, detail=f"listen.{self.name}")
            return _TurnedAway()

        with self.socket:
            server = await asyncio.get_running_loop().create_server(
                connect_if_room,
                sock=self.socket,
                backlog=1024,
                ssl=tls_context(tls, protocol) if tls else None,
                ssl_handshake_timeout=self.limits.request_timeout if tls else None,
            )
            self.is_serving = server.is_serving
            try:
                yield
            finally:
                server.close()
