"""The scanner finds what protobuf's own parser does."""

import json

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spantally import spend_of
from spantally.otlp import MalformedRequest
from spantally.otlp.any_value import MAX_CONTAINER_BYTES, decode_value
from spantally.otlp.attributes import ABSENT, MAX_ATTRIBUTES
from spantally.otlp.scanner import Scanner
from support import harness
from support.telemetry import call
from support.wire import Generator, check_scanner, field, pair, request, signal_of, stock_value, varint


def first(body, signal="traces"):
    scanner = Scanner(body, signal)
    assert scanner.next()
    return scanner


@pytest.mark.parametrize("signal", ["traces", "logs"])
def test_generated_and_mutated_requests(signal):
    refused = 0
    for seed in range(150):
        generator = Generator(seed)
        body = generator.request(signal)
        assert check_scanner(signal, body) is not None
        refused += sum(check_scanner(signal, generator.mutated(body)) is None for _ in range(4))
    assert 50 < refused < 550


def test_the_corpus():
    for case in harness.CASES[::4]:
        for one in harness.load_case(harness.CORPUS / case)[0]:
            if (signal := signal_of(one)) != "metrics":
                assert len(check_scanner(signal, harness.to_protobuf(one))) == len(list(harness.records(one)))


def test_every_prefix_of_a_record():
    record = Generator(3).message(Span.DESCRIPTOR, 8)
    outcomes = {check_scanner("traces", request(record[:size], b"")) is None for size in range(min(len(record), 600))}
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "record",
    [
        b"\x00\x01",  # field number zero
        b"\x02\x00",
        b"\x36",  # no such wire type
        b"\x34",  # a group that never began
        b"\x33\x3c",  # or that another ends
        b"\x33" * 101 + b"\x34" * 101,
        b"\x33" * 100_000,
        b"\x30" + b"\x80" * 10 + b"\x00",
        varint(5 << 3 | 2, 5) + b"\x00",
        b"\x2a" + varint(2**32) + b"x",
        b"\x2a" + varint(2**31 - 1),
        b"\x39\x00",
        field(9, b"\x0a\x05k"),
        field(11, b"\x12\x05k"),
        field(15, b"\x18"),
    ],
    ids=range(15),
)
def test_a_malformed_record_is_never_read_into_its_neighbour(record):
    assert check_scanner("traces", request(record, pair(b"key", b"value") * 20)) is None


def test_attributes_that_lack_a_key_or_a_value_shift_no_others():
    no_key, no_value = field(9, field(2, field(1, b"stray"))), field(9, field(1, b"empty"))
    attributes = first(request(no_key + pair(b"a", b"1") + no_value + field(9) + pair(b"a", b"2"))).attributes
    found = [(attributes.key(place), attributes.value(place)) for place in range(attributes.count)]
    assert found == [(b"", "stray"), (b"a", "1"), (b"empty", None), (b"", None), (b"a", "2")]
    assert (attributes.find(b"a"), attributes.find(b"b")) == (4, ABSENT)


def test_a_bad_value_costs_only_itself():
    attributes = first(
        request(pair(b"a", b"x\xffy") + field(9, field(1, b"b"), field(2, b"\x0a\x09")) + pair(b"c", b"z"))
    ).attributes
    assert [attributes.value(place) for place in range(3)] == ["x\ufffdy", None, "z"]


@pytest.mark.parametrize("depth", [49, 50, 51, 5000])
def test_values_nest_as_deep_as_in_protobuf(depth):
    value = field(1, b"inmost")
    for _ in range(depth):
        value = field(5, field(1, value))
    assert decode_value(value) == stock_value([value])
    assert (decode_value(value) is None) == (depth > 50)


def test_a_huge_list_is_not_built():
    assert decode_value(field(5, field(1) * (MAX_CONTAINER_BYTES // 2))) is None


def test_the_limit_on_attributes():
    assert first(request(field(9) * MAX_ATTRIBUTES)).attributes.count == MAX_ATTRIBUTES
    with pytest.raises(MalformedRequest, match="more than 100,000 attributes"):
        first(request(field(9) * (MAX_ATTRIBUTES + 1)))


def test_a_request_is_checked_in_steps():
    good = [pair(b"key", b"x" * 90)] * 100
    scanner, steps = Scanner(request(*good), "traces"), 0
    while scanner.check(1000):
        steps += 1
    assert steps == 10

    scanner = Scanner(request(*good, b"\x00"), "traces")
    assert scanner.check(1000)
    with pytest.raises(MalformedRequest):
        scanner.check(1 << 20)


@pytest.mark.parametrize("encode", [harness.to_protobuf, json.dumps], ids=["protobuf", "json"])
def test_a_call_is_counted_among_attributes_that_lack_a_key_or_a_value(encode):
    sent = call("a", None, 100, out=7)
    attributes = sent["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"]
    attributes[:] = [{"value": {"intValue": 5}}, *attributes, {"key": "empty"}]
    [record] = spend_of([encode(sent)])
    assert (record.usage.input, record.usage.output) == (100, 7)
