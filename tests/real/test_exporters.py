"""Real exporters retry what can be retried, and say why the rest was refused."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest

from spantally.otlp.signals import GRPC_PATHS
from support.outside import Service, eventually
from support.parts import missing, program
from support.servers import Collector, serving
from support.telemetry import call

SUPPORT = Path(__file__).parents[1] / "support"
LIMIT = 3 << 20  # each exporter's span takes 2 MiB, which is more than it can send before it is refused
each_protocol = pytest.mark.parametrize("protocol", ["grpc", "http"])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "token").write_text("secret")
    auth = {"tokens": [{"file": str(folder / "token"), "rights": ["send"]}]}
    with Service(folder, auth=auth, limits={"request_bytes": LIMIT, "in_flight_bytes": LIMIT}) as running:
        yield running


@pytest.fixture(scope="module", params=["go", "java", "python"])
def exporter(request, tmp_path_factory):
    if request.param == "python":
        return [sys.executable, SUPPORT / "export.py"]
    if request.param == "go":
        return [program("go-exporter")]
    jars = os.environ.get("SPANTALLY_TEST_JAVA_JARS") or missing("set SPANTALLY_TEST_JAVA_JARS to a folder of OpenTelemetry's")
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run([program("javac"), "-cp", f"{jars}/*", "-d", classes, SUPPORT / "java" / "Export.java"], check=True)
    return [program("java"), "-cp", f"{classes}:{jars}/*", "Export"]


def start(exporter, service, protocol, token):
    url = f"http://127.0.0.1:{service.ports[protocol]}{'/v1/traces' if protocol == 'http' else ''}"
    env = os.environ | {"TOKEN": token, "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{token}"}
    return subprocess.Popen([*exporter, protocol, url], env=env, stderr=subprocess.PIPE, text=True)


def refusals(service, protocol):
    return service.metric("refused_requests_total", transport=protocol)


def tokens(service):
    return sum(row["input_tokens"] for row in service.api("report"))


@contextmanager
def overloaded(service):
    """An upload that stops just short of its end fills limits.in_flight_bytes."""
    headers = f"Host: localhost\r\nAuthorization: Bearer secret\r\nContent-Type: application/json\r\nContent-Length: {LIMIT}"
    with socket.create_connection(("127.0.0.1", service.ports["http"])) as upload:
        upload.sendall(f"POST /v1/traces HTTP/1.1\r\n{headers}\r\n\r\n{{".encode() + b" " * (LIMIT - 2))
        eventually(lambda: service.metric("in_flight_bytes") == LIMIT - 1)
        yield
        upload.sendall(b"}")
        assert b" 200 " in upload.recv(100)


@each_protocol
def test_an_exporter_retries_an_overloaded_service(service, exporter, protocol):
    refused, counted = refusals(service, protocol), tokens(service)
    with overloaded(service):
        process = start(exporter, service, protocol, "secret")
        eventually(lambda: refusals(service, protocol) > refused)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, tokens(service)) == (0, counted + 100), errors


@each_protocol
def test_an_exporter_gives_up_on_a_wrong_token_at_once(service, exporter, protocol):
    refused = refusals(service, protocol)
    process = start(exporter, service, protocol, "wrong")
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, refusals(service, protocol)) == (1, refused + 1), errors
    assert re.search("401|UNAUTHENTICATED|A token with the send right", errors), errors


def test_grpcs_own_retry_policy_holds_for_a_refusal(service):
    """It holds only for an answer that is trailers alone."""
    backoff = {"initialBackoff": "0.01s", "maxBackoff": "0.01s", "backoffMultiplier": 1}
    policy = {"maxAttempts": 4, "retryableStatusCodes": ["UNAVAILABLE"], **backoff}
    options = [("grpc.service_config", json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": policy}]}))]
    refused = refusals(service, "grpc")
    with overloaded(service), grpc.insecure_channel(f"127.0.0.1:{service.ports['grpc']}", options) as channel:
        export = channel.unary_unary(GRPC_PATHS["traces"])
        assert export.future(b"\n\0", metadata=[("authorization", "Bearer secret")]).code() == grpc.StatusCode.UNAVAILABLE
    assert refusals(service, "grpc") == refused + 4


def test_every_compression_of_the_collectors_exporters(tmp_path):
    offered = {
        "otlp_grpc": ("grpc", ["none", "gzip", "snappy", "zstd"]),
        "otlp_http": ("http", ["none", "gzip", "zlib", "deflate", "snappy", "x-snappy-framed", "zstd", "lz4"]),
    }
    collector, plain = Collector(tmp_path, ""), {"tls": {"insecure": True}}
    with Service(tmp_path) as service:
        exporters = {
            f"{kind}/{name}": {"endpoint": f"http://127.0.0.1:{service.ports[port]}", "compression": name, **plain}
            for kind, (port, names) in offered.items()
            for name in names
        }
        config = {
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{collector.http}"}}}},
            "exporters": exporters,
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": list(exporters)}},
            },
        }
        (tmp_path / "otelcol.yaml").write_text(json.dumps(config))
        with serving([program("otelcol"), "--config", tmp_path / "otelcol.yaml"], collector.http, tmp_path / "otelcol.log"):
            collector.send(call("small", trace="small"))
            collector.send(call("large", None, 20, {"input.value": "tide " * (1 << 20)}, trace="large"))
            eventually(lambda: service.metric("requests_total") + service.metric("refused_requests_total") == 2 * len(exporters))
        assert (service.metric("refused_requests_total"), tokens(service)) == (0, 120)
        assert service.metric("received_bytes_total") > len(exporters) * 5 << 20
