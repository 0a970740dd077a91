"""HTTP/1.1 as senders really speak it, byte by byte."""

import json
import socket
from contextlib import contextmanager
from http.client import HTTPResponse

import pytest

from support.outside import Service, eventually
from support.telemetry import call


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), limits={"request_bytes": "4MiB"}) as running:
        yield running


class Peer:
    def __init__(self, connection):
        self.send = connection.sendall
        self.stream = connection.makefile("rb")

    def makefile(self, *_):
        """Each answer would close the stream, and lose the next ones that it has buffered."""
        return type("Kept", (), {"readline": self.stream.readline, "read": self.stream.read, "close": int, "flush": int})()

    def answer(self):
        response = HTTPResponse(self)
        response.begin()
        response.read()
        return response.status

    def is_closed(self):
        return self.stream.read(1) == b""


@contextmanager
def connected(service):
    with socket.create_connection(("127.0.0.1", service.ports["http"]), timeout=30) as connection:
        peer = Peer(connection)
        with peer.stream:
            yield peer


def head(*lines, first="POST /v1/traces HTTP/1.1"):
    return "\r\n".join([first, "Host: localhost", "Content-Type: application/json", *lines, "", ""]).encode()


def body_of(name):
    return json.dumps(call(name, trace=name, service=name)).encode()


def export(name, *lines, **more):
    return head(f"Content-Length: {len(body_of(name))}", *lines, **more) + body_of(name)


def chunked(body):
    return b"%x\r\n%s\r\n%x;note=1\r\n%s\r\n0\r\nTrailer: 1\r\n\r\n" % (9, body[:9], len(body) - 9, body[9:])


def calls_of(service, name):
    return sum(row["calls"] for row in service.api(f"report?where=service={name}"))


def test_requests_that_do_not_wait_for_answers_get_them_in_order(service):
    with connected(service) as peer:
        peer.send(export("first") + head(first="GET /nowhere HTTP/1.1") + export("third", first="POST /v1/traces?x=1 HTTP/1.1"))
        assert [peer.answer() for _ in range(3)] == [200, 404, 200]
    assert (calls_of(service, "first"), calls_of(service, "third")) == (1, 1)


def test_a_request_may_come_a_byte_at_a_time(service):
    with connected(service) as peer:
        for byte in head("transfer-ENCODING: chunked") + chunked(body_of("trickle")):
            peer.send(bytes([byte]))
        assert peer.answer() == 200
    assert calls_of(service, "trickle") == 1


@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_offer_of_http2_is_declined_and_the_body_is_kept(service, is_chunked):
    name, offer = f"offer-{is_chunked}", ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA"]
    with connected(service) as peer:
        peer.send(head("Transfer-Encoding: chunked", *offer) + chunked(body_of(name)) if is_chunked else export(name, *offer))
        assert peer.answer() == 200
        peer.send(export(f"after-{name}"))
        assert peer.answer() == 200
    assert (calls_of(service, name), calls_of(service, f"after-{name}")) == (1, 1)


def test_a_sender_that_asks_first_is_invited(service):
    with connected(service) as peer:
        peer.send(head(f"Content-Length: {len(body_of('asked'))}", "Expect: 100-continue"))
        assert peer.stream.readline() + peer.stream.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        peer.send(body_of("asked"))
        assert peer.answer() == 200


def test_a_refusal_reaches_a_sender_that_first_sends_its_whole_body(service):
    with connected(service) as peer:
        peer.send(head(f"Content-Length: {30 << 20}") + bytes(30 << 20))
        assert peer.answer() == 413 and peer.is_closed()


@pytest.mark.parametrize("request_", [export("a", "Connection: close"), export("a", first="POST /v1/traces HTTP/1.0")])
def test_a_sender_that_wants_no_more_is_closed(service, request_):
    with connected(service) as peer:
        peer.send(request_)
        assert peer.answer() == 200 and peer.is_closed()


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01\x02\x00\x01",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        head("Content-Length: 2", "Transfer-Encoding: chunked") + b"{}",
        head("Content-Length: 2", "Content-Length: 3") + b"{}",
        head()[:-2] + b"Padding: " + b"x" * 66_000,
    ],
    ids=["tls", "grpc", "two-framings", "two-lengths", "endless-head"],
)
def test_what_is_not_http_is_refused_and_counted(service, sent):
    before = service.metric("problems_total", cause="request_malformed")
    with connected(service) as peer:
        peer.send(sent)
        assert peer.answer() == 400 and peer.is_closed()
    eventually(lambda: service.metric("problems_total", cause="request_malformed") == before + 1)
