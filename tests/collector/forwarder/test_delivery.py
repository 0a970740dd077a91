"""Backends that ask for less, later, or through a proxy."""

import base64
import gzip
import socket
import socketserver
import threading
import time
from contextlib import suppress
from email.utils import formatdate

import pytest
import trustme
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spantally_collector.errors import UserError
from spantally_collector.net.outgoing import proxy_for, retry_after
from support.outside import Listener, Service, eventually
from support.telemetry import call, joined

RUNAWAY = {"limits": [{"name": "runaway", "per": "run", "tokens": 10}], "webhook_url_env": "HOOK"}


def names_in(*requests):
    decoded = (ExportTraceServiceRequest.FromString(gzip.decompress(request.body)) for request in requests)
    scopes = (scope for request in decoded for resource in request.resource_spans for scope in resource.scope_spans)
    return [span.name for scope in scopes for span in scope.spans]


def test_an_accepted_part_is_not_sent_again_after_a_429_a_kill_or_an_erasure(tmp_path):
    names, deferred, room = [f"call{number}" for number in range(16)], [], 1

    def answer(request):
        if len(names_in(request)) > 2:
            return 413
        if len(backend.accepted) < room:
            return 200
        deferred.append(request)
        return 429

    backend = Listener(answer)
    with Service(tmp_path, forward={"endpoint": backend.url}) as service:
        service.send(joined(*(call(name, None, 100, {"user.id": "ann.lee@example.org"}, trace=name) for name in names)))
        eventually(lambda: deferred)
        service.crash_and_restart()
        eventually(lambda: len(deferred) > 2)
        assert len({request.body for request in deferred}) == 1
        eventually(lambda: (service.json("status")["forward"] or {}).get("outbox_records") == 14)
        service.run("erase", "--user", "ann.lee@example.org")
        room = 100
        eventually(lambda: service.metric("outbox_bytes") == 0)
    assert names_in(*backend.accepted) == names
    assert not any(b"ann.lee" in gzip.decompress(request.body) for request in backend.accepted[1:])


@pytest.mark.parametrize("kind", ["forward", "push_metrics", "budgets"])
def test_retry_after_is_waited_for(tmp_path, monkeypatch, kind):
    times = []

    def answer(request):
        times.append(time.monotonic())
        request.reply_headers = {"Retry-After": "3"}
        return 429 if len(times) == 1 else 200

    backend = Listener(answer)
    monkeypatch.setenv("HOOK", backend.url)
    sections = {"forward": {"endpoint": backend.url}, "push_metrics": {"endpoint": backend.url, "interval": "100ms"}}
    with Service(tmp_path, **{kind: sections.get(kind, RUNAWAY)}) as service:
        service.send(call("a"))
        eventually(lambda: backend.accepted)
    assert times[1] - times[0] >= 2.9


def test_retry_after_may_be_a_date():
    assert 50 < retry_after(formatdate(time.time() + 60, usegmt=True)) <= 60
    assert [retry_after(text) for text in ("7", "", "soon", "-1")] == [7, None, None, None]


def test_points_that_the_backend_rejects_are_reported(tmp_path):
    def answer(request):
        if backend.tries == 1:
            request.reply = ExportMetricsServiceResponse(partial_success={"rejected_data_points": 3}).SerializeToString()
        return 400 if backend.tries == 2 else 200

    backend = Listener(answer)
    with Service(tmp_path, push_metrics={"endpoint": backend.url, "interval": "100ms"}) as service:
        service.send(call("a"))
        eventually(lambda: backend.tries > 2)
        assert service.metric("problems_total", cause="push_rejected") == 3 + 8


@pytest.mark.parametrize(
    ("url", "no_proxy", "expected"),
    [
        ("https://backend.test", "", "http://secure.test:3128"),
        ("http://backend.test:4318", "other.test,kend.test,backend.test:80", "http://plain.test"),
        ("https://backend.test", "x, BACKEND.test", None),
        ("https://backend.test:4318", "backend.test:4318", None),
        ("https://a.backend.test", ".backend.test", None),
        ("https://a.backend.test", "*.backend.test", None),
        ("https://backend.test", "x,*", None),
        ("http://192.0.2.7:4318", "x,192.0.2.0/24", None),
        ("http://192.0.2.7:4318", "198.51.100.0/24,::1", "http://plain.test"),
        ("http://localhost:4318", "", None),
        ("http://127.0.0.2", "", None),
        ("http://[::1]:4318", "", None),
    ],
)
def test_which_proxy(monkeypatch, url, no_proxy, expected):
    for name, value in {"https_proxy": "secure.test:3128", "http_proxy": "http://plain.test", "no_proxy": no_proxy}.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(url) == expected


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("https_proxy", "socks5://ann:secret@proxy.test")
    with pytest.raises(UserError, match="HTTPS_PROXY must be") as error:
        proxy_for("https://backend.test")
    assert "secret" not in str(error.value)


class Tunnel(socketserver.StreamRequestHandler):
    """A proxy that takes every name to be loopback."""

    def handle(self):
        method, target, _ = self.rfile.readline().split()
        headers = b"".join(iter(self.rfile.readline, b"\r\n"))
        if method != b"CONNECT" or base64.b64encode(b"ann:p@ss") not in headers:
            self.wfile.write(b"HTTP/1.1 407 Who?\r\nContent-Length: 0\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", int(target.rpartition(b":")[2]))) as backend:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=self.copy, args=(backend, self.connection), daemon=True).start()
            self.copy(self.connection, backend)

    @staticmethod
    def copy(source, target):
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                target.sendall(chunk)


@pytest.fixture
def proxy(monkeypatch):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://ann:p%40ss@127.0.0.1:{server.server_address[1]}")
        yield
        server.shutdown()


def test_grpc_goes_through_the_proxy(tmp_path, proxy):
    with Service(tmp_path / "behind") as behind:
        destination = {"endpoint": f"http://backend.test:{behind.ports['grpc']}", "protocol": "grpc"}
        with Service(tmp_path / "front", forward=destination, push_metrics=destination | {"interval": "100ms"}) as front:
            front.send(call("a"))
            eventually(lambda: behind.metric("calls_total") and behind.metric("requests_total", signal="metrics"))


def test_https_goes_through_the_proxy(tmp_path, monkeypatch, proxy):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    backend = Listener(certificate=authority.issue_cert("backend.test"))
    url = backend.url.replace("http://127.0.0.1", "https://backend.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("HOOK", f"{url}/hook")
    with Service(
        tmp_path, forward={"endpoint": url}, push_metrics={"endpoint": url, "interval": "100ms"}, budgets=RUNAWAY
    ) as service:
        service.send(call("a"))
        eventually(lambda: {request.path for request in backend.accepted} == {"/v1/traces", "/v1/metrics", "/hook"})
    assert not any("Proxy-Authorization" in request.headers for request in backend.accepted)


def test_a_plain_proxy_that_wants_a_password_costs_nothing(tmp_path, monkeypatch):
    proxy = Listener(lambda _: 407 if proxy.tries == 1 else 200)
    monkeypatch.setenv("http_proxy", proxy.url)
    with Service(tmp_path, forward={"endpoint": "http://backend.test"}) as service:
        service.send(call("a"))
        (request,) = eventually(lambda: proxy.accepted)
    assert (request.path, names_in(request)) == ("http://backend.test/v1/traces", ["a"])
