"""Tokens, tenants, TLS, and web pages that try to reach a loopback port."""

import http.client
import json
import ssl
import stat
import subprocess

import grpc
import pytest

from spantally.otlp.signals import GRPC_PATHS
from spantally_collector.config.access import Auth
from spantally_collector.net.auth import Gate
from spantally_collector.net.status_codes import Refusal
from support import certificates
from support.harness import to_protobuf
from support.outside import Service, eventually
from support.parts import program
from support.telemetry import call, joined, span, trace_id

TOKENS = {
    "sender": (["send"], None),
    "scraper": (["scrape"], None),
    "reader": (["read"], None),
    "acme": (["send", "read"], "acme"),
}


def bearer(name):
    return {"Authorization": f"Bearer secret-of-{name}"} if name else {}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder, tokens = tmp_path_factory.mktemp("guarded"), []
    for name, (rights, tenant) in TOKENS.items():
        (folder / name).write_text(f"secret-of-{name}\n")
        tokens.append({"file": str(folder / name), "rights": rights, "tenant": tenant})
    with Service(folder, auth={"tokens": tokens}) as service:
        yield service


def send(service, request, name):
    return service.request(
        "http", "POST", "/v1/traces", json.dumps(request), {"Content-Type": "application/json"} | bearer(name)
    ).status


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        (None, [401] * 3),
        ("guess", [401] * 3),
        ("sender", [200, 403, 403]),
        ("scraper", [403, 200, 403]),
        ("reader", [403, 403, 200]),
    ],
)
def test_each_right_is_apart(guarded, name, statuses):
    reads = [guarded.request("web", "GET", path, headers=bearer(name)).status for path in ("/metrics", "/")]
    assert [send(guarded, {}, name), *reads] == statuses
    assert "secret-of" not in guarded.log.read_text()


def test_grpc_needs_the_token_too(guarded):
    export = guarded.channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
    with pytest.raises(grpc.RpcError) as refusal:
        export(to_protobuf(span("a", trace="grpc")))
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
    assert export(b"", metadata=[("authorization", "Bearer secret-of-sender")]) == b""


def test_a_bound_token_bills_and_sees_only_its_own_tenant(guarded):
    globex = {"tenant.id": "globex", "user.id": "gina"}
    assert (
        send(guarded, joined(span("r", None, globex), call("a", "r", 700), call("z", None, 9, globex, trace="u")), "sender")
        == 200
    )
    assert send(guarded, call("b", "r", 5, {"tenant.id": "globex", "user.id": "al"}, start=5), "acme") == 200

    def read(path, name="acme", status=200):
        return guarded.api(path, status, bearer(name))

    assert {row["tenant"]: row["input_tokens"] for row in read("report?by=tenant", "reader")} == {"globex": 709, "acme": 5}
    assert [row["tenant"] for row in read("report?by=tenant")] == ["acme"]
    assert read("report?where=tenant=globex") == []
    assert read(f"budget?trace_id={trace_id('t')}")["trace_cumulative_input_tokens"] == 5
    assert not read(f"budget?trace_id={trace_id('u')}")["trace_seen"]
    assert "globex" not in json.dumps([read("runs"), read(f"runs/{trace_id('t')}"), read(f"runs/{trace_id('u')}", status=400)])
    read("status", status=403)


def test_a_bound_token_cannot_change_another_tenants_call(guarded):
    assert send(guarded, call("a", None, 700, {"tenant.id": "globex"}, trace="target"), "sender") == 200
    assert send(guarded, call("b", "a", 9000, trace="target"), "acme") == 200
    rows = guarded.api(f"report?by=tenant&where=run_id={trace_id('target')}", headers=bearer("reader"))
    assert {row["tenant"]: row["input_tokens"] for row in rows} == {"globex": 700, "acme": 9000}


def test_reading_is_closed_beyond_loopback_by_default():
    gate = Gate(Auth(), on_loopback=False)
    assert gate.admit("send", None) is gate.admit("scrape", None) is None
    with pytest.raises(Refusal, match="read right"):
        gate.admit("read", None)


def test_a_web_page_cannot_read_or_write_and_the_folder_is_private(tmp_path):
    with Service(tmp_path) as service:
        for headers in ({"Host": "rebound.example"}, {"Origin": "https://site.example"}):
            assert service.request("web", "GET", "/api/v1/report", headers=headers).status == 403
            assert (
                service.request("http", "POST", "/v1/traces", "{}", {"Content-Type": "application/json"} | headers).status == 403
            )
        assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (service.data, *service.data.iterdir()))


class OverTls(Service):
    def get(self, path, with_certificate=True):
        context = ssl.create_default_context(cafile=self.client["ca_file"])
        if with_certificate:
            context.load_cert_chain(self.client["cert_file"], self.client["key_file"])
        connection = http.client.HTTPSConnection("127.0.0.1", self.ports["web"], context=context, timeout=30)
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


@pytest.mark.parametrize(("protocol", "port"), [("grpc", "grpc"), ("http/protobuf", "http")])
def test_mutual_tls_from_one_instance_to_another(tmp_path, monkeypatch, protocol, port):
    files = certificates.make(tmp_path)
    monkeypatch.setenv("TOKEN", "secret")
    monkeypatch.setenv("HEADER", "Bearer secret")
    behind = OverTls(tmp_path / "behind", tls=files["server"], auth={"tokens": [{"env": "TOKEN", "rights": ["send"]}]})
    behind.client = files["client"]
    forward = {"endpoint": f"https://127.0.0.1:{behind.ports[port]}", "protocol": protocol, "tls": files["client"]}
    with behind, Service(tmp_path / "front", forward=forward | {"headers_env": {"Authorization": "HEADER"}}) as front:
        with pytest.raises(OSError):
            behind.get("/readyz", with_certificate=False)
        front.send(joined(call("a", None, 100, scope="x", end=3), call("b", "a", 100, start=1)))
        assert eventually(lambda: behind.metric("input_tokens_total")) == 100


def test_grpc_takes_a_client_certificate_from_plain_openssl_and_no_strangers(tmp_path):
    def openssl(arguments):
        subprocess.run([program("openssl"), *arguments.split()], cwd=tmp_path, check=True, capture_output=True)

    def export(*names, body=b""):
        credentials = grpc.ssl_channel_credentials(*((tmp_path / name).read_bytes() for name in ("ca.pem", *names)))
        with grpc.secure_channel(f"localhost:{service.ports['grpc']}", credentials) as channel:
            return channel.unary_unary(GRPC_PATHS["traces"])(body, timeout=20)

    files = certificates.make(tmp_path)
    openssl("req -x509 -newkey rsa:2048 -nodes -keyout own.key -out own.pem -subj /CN=own")
    openssl("req -newkey rsa:2048 -nodes -keyout plain.key -out plain.csr -subj /CN=plain")
    openssl("x509 -req -in plain.csr -CA own.pem -CAkey own.key -CAcreateserial -out plain.pem")
    service = OverTls(tmp_path / "service", tls=files["server"] | {"client_ca_file": str(tmp_path / "own.pem")})
    service.client = files["client"] | {"cert_file": tmp_path / "plain.pem", "key_file": tmp_path / "plain.key"}
    with service:
        assert export("plain.key", "plain.pem", body=to_protobuf(call("a", None, 100, {"input.value": "x" * (20 << 20)}))) == b""
        for stranger in ((), ("client.key", "client.pem")):
            with pytest.raises(grpc.RpcError):
                export(*stranger)
        assert (service.settled("input_tokens_total"), service.stop()) == (100, 0)
    assert "Traceback" not in service.log.read_text()
