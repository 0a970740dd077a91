"""Requests with more records than are read at once."""

from spantally.extract.requests import RECORDS_AT_ONCE
from spantally.otlp.encode import field
from support.harness import to_protobuf
from support.outside import Service
from support.telemetry import call, joined

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def test_a_large_request_counts_whole_or_not_at_all(tmp_path):
    count = RECORDS_AT_ONCE + 10
    body = to_protobuf(joined(*(call(number, None, 1, trace=number, start=2 * number) for number in range(count))))
    with Service(tmp_path) as service:
        assert service.request("http", "POST", "/v1/traces", body + b"\x0a\x7f", PROTOBUF).status == 400
        assert service.settled("calls_total") == 0
        assert service.request("http", "POST", "/v1/traces", body, PROTOBUF).status == 200
        assert service.settled("calls_total") == count

        reply = service.request("http", "POST", "/v1/traces", field(1, field(2, field(2, b"") * 110_000)), PROTOBUF)
        assert reply.status == 400 and b"records were rejected" in reply.body
