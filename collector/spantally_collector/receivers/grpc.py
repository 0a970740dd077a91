"""OTLP over gRPC. Requests arrive as bytes, for the reader to parse no further than it needs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import grpc
from grpc import aio

from spantally_collector.config.access import Limits, Tls
from spantally_collector.errors import UserError
from spantally_collector.listening import SHUTDOWN_SECONDS, Port, tls_context
from spantally_collector.receivers import replies
from spantally_collector.receivers.intake import Intake
from spantally_collector.refusals import Refusal

if TYPE_CHECKING:
    from spantally_collector.service import Service

SERVICES = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
CODES = {code.value[0]: code for code in grpc.StatusCode}


def _handler(signal: str, port: Port, intake: Intake) -> Any:
    async def export(body: bytes, context: Any) -> bytes:
        try:
            gate, tenant = port.gate, None
            if "send" not in gate.open:
                tenant = gate.admit("send", dict(context.invocation_metadata()).get("authorization"))
            return replies.success(signal, await intake.take("grpc", signal, body, None, False, tenant))
        except Refusal as refusal:
            intake.note("grpc", refusal)
            context.set_code(CODES[refusal.reason.grpc_code])
            context.set_details(str(refusal))
            context.set_trailing_metadata((("grpc-status-details-bin", replies.failure(refusal)),))
            return b""

    return grpc.method_handlers_generic_handler(SERVICES[signal], {"Export": grpc.unary_unary_rpc_method_handler(export)})


def _options(limits: Limits) -> list[tuple[str, int]]:
    return [
        ("grpc.so_reuseport", 0),  # or a second service would share the port, and half the requests
        # gRPC refuses a larger one unseen, so there is room for the intake to refuse and count most.
        ("grpc.max_receive_message_length", limits.request_bytes * 3 // 2),
        ("grpc.max_connection_idle_ms", round(limits.idle_timeout * 1000)),
        ("grpc.server_handshake_timeout_ms", round(limits.request_timeout * 1000)),
        ("grpc.max_allowed_incoming_connections", limits.connections),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),
        ("grpc.enable_channelz", 0),
    ]


def _credentials(tls: Tls) -> grpc.ServerCredentials:
    tls_context(tls, "h2")  # for its clearer errors
    authority = tls.client_ca_file.read_bytes() if tls.client_ca_file else None
    return grpc.ssl_server_credentials([(tls.key_file.read_bytes(), tls.cert_file.read_bytes())], authority, bool(authority))


@asynccontextmanager
async def serving(service: "Service", intake: Intake) -> AsyncIterator[None]:
    port, config = Port(service, "grpc"), service.config
    port.socket.close()  # it showed that the address is free; gRPC binds its own
    server = aio.server(handlers=[_handler(signal, port, intake) for signal in SERVICES], options=_options(config.limits))
    address = service.addresses["grpc"]
    try:
        server.add_secure_port(address, _credentials(config.tls)) if config.tls else server.add_insecure_port(address)
    except RuntimeError:
        raise UserError(f"Cannot listen on {address}, which listen.grpc names.") from None
    await server.start()
    try:
        yield
    finally:
        await server.stop(SHUTDOWN_SECONDS)
