"""HTTP/2 below gRPC: streams that share a connection, are cancelled, or outlive the service."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import ngh2
import pytest

from spantally.otlp.signals import GRPC_PATHS
from support.harness import to_protobuf
from support.outside import Service, eventually
from support.telemetry import call

EXPORT = GRPC_PATHS["traces"]
HEADERS = [
    (b":method", b"POST"), (b":scheme", b"http"), (b":authority", b"localhost"), (b":path", EXPORT.encode()),
    (b"content-type", b"application/grpc"),
]  # fmt: skip


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


def framed(name):
    message = to_protobuf(call(name, trace=name, service=name))
    return len(message).to_bytes(5) + message


def calls_of(service, name):
    return sum(row["calls"] for row in service.api(f"report?where=service={name}"))


class Client:
    def __init__(self, connection):
        self.socket, self.http2 = connection, ngh2.Connection(ngh2.Role.CLIENT)
        self.http2.initiate_connection()

    def begin(self, data, headers=HEADERS):
        stream = self.http2.send_request(headers)
        self.send(stream, data, is_last=False)
        return stream

    def send(self, stream, data, is_last=True):
        self.http2.send_data(stream, data, end_stream=is_last)
        self.flush()

    def flush(self):
        self.socket.sendall(self.http2.data_to_send())

    def wait_for(self, kind):
        while data := self.socket.recv(1 << 16):
            self.http2.receive_data(data)
            for event in self.http2.events():
                if isinstance(event, kind):
                    return event
        return None

    def status(self):
        return dict(self.wait_for(ngh2.TrailersReceived).headers)[b"grpc-status"]


@contextmanager
def connected(service):
    with socket.create_connection(("127.0.0.1", service.ports["grpc"]), timeout=30) as connection:
        yield Client(connection)


def test_more_calls_at_once_than_a_connection_takes_all_count(service):
    export = service.channel.unary_unary(EXPORT)
    bodies = [to_protobuf(call("a", trace=number, service="many", start=10 * number)) for number in range(600)]
    assert {answer.result() for answer in [export.future(body) for body in bodies]} == {b""}
    assert calls_of(service, "many") == 600


def test_a_message_may_come_in_any_pieces_and_another_may_pass_it(service):
    with connected(service) as client:
        slow = client.begin(framed("slow")[:2])
        client.send(client.begin(b""), framed("quick"))
        assert client.status() == b"0" and calls_of(service, "slow") == 0
        client.send(slow, framed("slow")[2:])
        assert client.status() == b"0"
    assert (calls_of(service, "slow"), calls_of(service, "quick")) == (1, 1)


@pytest.mark.parametrize("how", ["cancelled", "disconnected"])
def test_a_call_that_is_given_up_frees_its_bytes_and_counts_nothing(service, how):
    with connected(service) as client:
        stream = client.begin(framed(how))
        eventually(lambda: service.metric("in_flight_bytes") == len(framed(how)))
        if how == "cancelled":
            client.http2.reset_stream(stream)
            client.flush()
        else:
            client.socket.shutdown(socket.SHUT_RDWR)
        eventually(lambda: service.metric("in_flight_bytes") == 0)
    assert calls_of(service, how) == 0


def test_another_content_type_is_pointed_to_the_other_port(service):
    with connected(service) as client:
        client.begin(b"{}", [*HEADERS[:-1], (b"content-type", b"application/json")])
        assert b"listen.http" in client.wait_for(ngh2.DataReceived).data


def test_a_broken_frame_costs_only_its_connection(service):
    with connected(service) as client:
        client.flush()
        client.socket.sendall(b"\0\0\1\6\0\0\0\0\0x")  # a ping of the wrong size
        assert client.wait_for(ngh2.GoAwayReceived).error_code and client.wait_for(ngh2.PingAcknowledged) is None
    service.send(call("a", trace="after", service="after"), transport="grpc")
    assert calls_of(service, "after") == 1


def test_a_call_that_has_begun_is_answered_during_the_stop(tmp_path):
    with Service(tmp_path) as service, connected(service) as client, ThreadPoolExecutor(1) as waiting:
        stream = client.begin(framed("last")[:9])
        eventually(lambda: service.metric("in_flight_bytes") == 9)
        service.process.send_signal(signal.SIGTERM)
        exit_status = waiting.submit(service.process.wait)
        assert client.wait_for(ngh2.GoAwayReceived).last_stream_id == stream
        client.send(stream, framed("last")[9:])
        assert (client.status(), exit_status.result(30)) == (b"0", 0)
        assert [row["calls"] for row in service.json("report")] == [1]
