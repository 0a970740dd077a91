"""OTLP's transports, answers and limits."""

import asyncio
import gzip
import json
import socket
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spantally.problems import Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.config.model import Config
from spantally_collector.server.main import ConfigWatcher
from support.harness import to_protobuf
from support.outside import Service, eventually, spantally
from support.telemetry import call, joined, pairs, span

JSON, PROTOBUF = {"Content-Type": "application/json"}, {"Content-Type": "application/x-protobuf"}
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), limits={"request_timeout": "1s", "idle_timeout": "1s"}) as running:
        yield running


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    """With the default timeouts, since a large body can take more than a second to send."""
    with Service(tmp_path_factory.mktemp("patient")) as running:
        yield running


def post(service, body, headers, path="/v1/traces"):
    return service.request("http", "POST", path, body, headers)


def tokens_of(service, name):
    return sum(row["input_tokens"] for row in service.api(f"report?where=service={name}"))


def named(name, **more):
    return call(name, trace=name, service=name, **more)


@pytest.mark.parametrize("transport", ["grpc", "http/json", "http/protobuf"])
def test_each_transport(service, transport):
    service.send(named(transport), named(transport), transport=transport)
    assert tokens_of(service, transport) == 100


def test_chunks_deflate_and_a_vendors_path(service):
    body = zlib.compress(json.dumps(named("chunked")).encode())
    reply = post(service, iter([body[:50], body[50:]]), JSON | {"Content-Encoding": "deflate"}, "/api/public/otel/v1/traces")
    assert (reply.status, reply.body, tokens_of(service, "chunked")) == (200, b"{}", 100)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"", PROTOBUF, 200),
        (b"{}", JSON, 200),
        (b"\xff\xff\xff", PROTOBUF, 400),
        (b"{", JSON, 400),
        (b"[]", JSON, 400),
        (b'{"resourceSpans": 5}', JSON, 400),
        (b'{"x":' + b"[" * 10**6, JSON, 400),
        (b"not gzip", PROTOBUF | {"Content-Encoding": "gzip"}, 400),
        (b"{}", {"Content-Type": "text/plain"}, 415),
        (b"{}", JSON | {"Content-Encoding": "br"}, 415),
    ],
    ids=lambda value: str(value)[:24],
)
def test_answers(service, body, headers, status):
    assert post(service, body, headers).status == status


def test_other_paths_and_methods(service):
    assert (post(service, b"{}", JSON, "/").status, service.request("http", "GET", "/v1/traces").status) == (404, 405)


def test_a_gzip_bomb_is_refused_on_both_transports(patient):
    bomb = bytes(65 << 20)
    reply = post(patient, gzip.compress(bomb, 1), PROTOBUF | {"Content-Encoding": "gzip"})
    assert reply.status == 413 and "limits.request_bytes" in Status.FromString(reply.body).message
    with pytest.raises(grpc.RpcError) as refusal:
        patient.channel.unary_unary(EXPORT)(bomb, compression=grpc.Compression.Gzip)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_request_just_under_the_limit_is_taken(patient):
    patient.send(named("large", attributes={"input.value": "x" * (63 << 20)}), transport="grpc")
    assert tokens_of(patient, "large") == 100


def stalled():
    time.sleep(3)
    yield b""


@pytest.mark.parametrize(
    ("path", "messages", "code", "cause"),
    [
        (EXPORT, lambda: [b"\xff\xff\xff"], "INVALID_ARGUMENT", "request_malformed"),
        (EXPORT, list, "INVALID_ARGUMENT", "request_malformed"),
        (EXPORT, lambda: [to_protobuf(named("twice"))] * 2, "INVALID_ARGUMENT", "request_malformed"),
        (EXPORT, lambda: [bytes(200 << 20)], "RESOURCE_EXHAUSTED", "request_too_large"),
        (EXPORT, stalled, "UNAVAILABLE", "request_incomplete"),
        ("/jaeger.api_v2.CollectorService/PostSpans", lambda: [b""], "UNIMPLEMENTED", "request_path_unknown"),
    ],
    ids=["undecodable", "no-message", "two-messages", "huge", "slow", "another-method"],
)
def test_grpc_refusals_are_explained_and_counted(service, path, messages, code, cause):
    before = service.metric("refused_requests_total", transport="grpc", cause=cause)
    with pytest.raises(grpc.RpcError) as refusal:
        service.channel.stream_unary(path)(iter(messages()))
    status = Status.FromString(dict(refusal.value.trailing_metadata())["grpc-status-details-bin"])
    assert (refusal.value.code().name, refusal.value.details()) == (code, status.message)
    assert bool(status.details) == (code == "UNAVAILABLE")  # when to retry
    assert service.metric("refused_requests_total", transport="grpc", cause=cause) == before + 1
    assert service.metric("in_flight_bytes") == 0


@pytest.mark.parametrize("compression", list(grpc.Compression), ids=lambda compression: compression.name)
def test_grpc_compressions_and_an_empty_request(service, compression):
    export, request = service.channel.unary_unary(EXPORT), named(compression.name, attributes={"input.value": "tide " * 100_000})
    assert export(b"", compression=compression) == export(to_protobuf(request), compression=compression) == b""
    assert tokens_of(service, compression.name) == 100


@pytest.mark.parametrize("content_type", ["application/x-protobuf", "application/grpc"])
def test_http_on_the_grpc_port_is_pointed_to_the_other(service, content_type):
    body = to_protobuf(named("misdirected"))
    reply = service.request("grpc", "POST", EXPORT, len(body).to_bytes(5) + body, {"Content-Type": content_type})
    assert (reply.status, tokens_of(service, "misdirected")) == (415, 0)
    assert content_type.endswith("grpc") or b"listen.http" in reply.body


@pytest.mark.parametrize("sent", [b"", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"], ids=["silent", "idle"])
def test_idle_grpc_connections_are_closed(service, sent):
    with socket.create_connection(("127.0.0.1", service.ports["grpc"]), timeout=25) as connection:
        connection.sendall(sent)
        assert len(connection.makefile("rb").read()) < 200  # it returns only at the close


def test_idle_connections_do_not_use_up_a_low_limit_on_files(tmp_path):
    service = Service(tmp_path)
    service.argv = ["sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh", *service.argv]
    with service, ExitStack() as held:
        for _ in range(100):
            held.enter_context(socket.create_connection(("127.0.0.1", service.ports["http"])))
        service.send(named("crowded"))
        assert tokens_of(service, "crowded") == 100


def test_a_bad_record_is_a_partial_success(service):
    reply = post(service, to_protobuf(joined(span("bad", traceId="00" * 16), named("partial"))), PROTOBUF)
    assert ExportTraceServiceResponse.FromString(reply.body).partial_success.rejected_spans == 1
    odd = joined(span("bad", spanId="xyz"), span("worse", startTimeUnixNano=[]), named("partial-json", traceState=None))
    assert json.loads(post(service, json.dumps(odd), JSON).body)["partialSuccess"]["rejectedSpans"] == "2"
    assert tokens_of(service, "partial") == tokens_of(service, "partial-json") == 100


def test_invalid_text_costs_nothing(service):
    marked = {"input.value": "MARK", "user.id": "MARK"}
    assert (
        post(service, to_protobuf(named("utf8", attributes=marked)).replace(b"MARK", b"\xff\xfe\xed\xa0"), PROTOBUF).status == 200
    )
    assert post(service, json.dumps(named("emoji", attributes=marked)).replace("MARK", "\\ud83d"), JSON).status == 200
    assert post(service, json.dumps(named("latin", attributes=marked)).encode().replace(b"MARK", b"\xe9"), JSON).status == 200
    assert [tokens_of(service, name) for name in ("utf8", "emoji", "latin")] == [100] * 3


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /v1/tra",
        b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{",
    ],
    ids=["idle", "slow-headers", "slow-body"],
)
def test_slow_and_idle_connections_are_closed(service, sent):
    with socket.create_connection(("127.0.0.1", service.ports["http"]), timeout=25) as connection:
        connection.sendall(sent)
        answer = connection.recv(100)
    assert answer == b"" or answer.startswith(b"HTTP/1.1 503")


def test_metrics_are_never_counted_and_show_who_sends_no_spans(service):
    point = {"attributes": pairs({"gen_ai.token.type": "output"}), "count": "1", "sum": 5000}
    metric = {"name": "gen_ai.client.token.usage", "histogram": {"aggregationTemporality": 1, "dataPoints": [point]}}
    resource = {"resource": {"attributes": pairs({"service.name": "quiet"})}, "scopeMetrics": [{"metrics": [metric]}]}
    service.send({"resourceMetrics": [resource]})
    (sender,) = eventually(lambda: service.json("status")["senders"])
    assert (sender["service"], sender["in_metrics"], tokens_of(service, "quiet")) == ("quiet", 5000, 0)
    assert "only metrics" in sender["advice"]


def test_context_occupancy_is_a_gauge_of_the_latest(service):
    def occupancy(used, start):
        gauges = {"spantally.context.used_tokens": used, "spantally.context.window_tokens": 200_000}
        return span(used, None, gauges, trace=used, start=start, service="context")

    service.send(occupancy(700, 5), occupancy(900, 1))
    assert (service.metric("context_used_tokens"), service.metric("context_window_tokens")) == (700, 200_000)
    assert tokens_of(service, "context") == 0


def test_a_second_process_and_a_taken_port_are_refused_in_a_sentence(service, tmp_path):
    assert "already serving" in service.run("serve", status=2).stderr
    for name in service.ports:
        listen = dict.fromkeys(service.ports, "127.0.0.1:0") | {name: f"127.0.0.1:{service.ports[name]}"}
        (tmp_path / "spantally.yaml").write_text(json.dumps({"listen": listen}))
        assert (
            f"already in use: stop what is listening there, or change listen.{name}"
            in spantally("serve", cwd=tmp_path, status=2).stderr
        )


def test_a_config_reloads_and_a_bad_one_changes_nothing(tmp_path):
    with Service(tmp_path) as service:
        service.reconfigure(metrics={"zero_for": "0s", "allow": {"tenant": ["acme"]}})
        eventually(lambda: "was reloaded" in service.log.read_text())
        service.reconfigure(metrics={"alow": {}})
        eventually(lambda: "Did you mean `allow`?" in service.log.read_text())
        service.send(call("a", None, 100, {"tenant.id": "acme"}))
        assert service.settled("calls_total", tenant="acme") == 1
        assert service.stop() == 0


def test_a_default_config_that_is_written_after_the_start_is_taken_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reloaded = []
    watcher = ConfigWatcher(None, LiveConfig(Config()), reloaded.append, Problems())
    Path("spantally.yaml").write_text("metrics: {allow: {tenant: [acme]}}")
    for _ in range(3):
        asyncio.run(watcher.look())
    assert [config.metrics.allow for config in reloaded] == [{"tenant": ["acme"]}]
