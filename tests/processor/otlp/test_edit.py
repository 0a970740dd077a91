import random

import pytest
from librt.strings import BytesWriter
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spantally.otlp import encode, tags
from spantally.otlp.edit import AttributeEdits, RequestWriter, count_records, halves, slices
from spantally.otlp.scanner import Scanner
from support.wire import DEEP, Generator, field, pair, request


def flat(signal, *bodies):
    """Each record with all the other fields of its resource and scope, unknown ones too."""
    found = []
    for body in bodies:
        parsed = DEEP[signal].FromString(body)
        for resource in getattr(parsed, parsed.DESCRIPTOR.fields_by_number[1].name):
            for scope in taken(resource):
                records = taken(scope)
                found += [[resource.SerializeToString(), scope.SerializeToString(), record] for record in records]
    return found


def taken(message):
    name = message.DESCRIPTOR.fields_by_number[2].name
    members = [type(member).FromString(member.SerializeToString()) for member in getattr(message, name)]
    message.ClearField(name)
    return members


def spelled(records):
    return [(resource, scope, record.SerializeToString()) for resource, scope, record in records]


@pytest.mark.parametrize(("signal", "number"), [("traces", 9), ("logs", 6)])
def test_dropping_renaming_and_appending(signal, number):
    for seed in range(60):
        body, rng = Generator(seed).request(signal), random.Random(seed)
        scanner, writer, expected = Scanner(body, signal), RequestWriter(), []
        for entry in flat(signal, body):
            assert scanner.next()
            if rng.random() < 0.3:
                continue
            dropped, renamed = rng.sample(range(4), rng.randint(0, 2)), {rng.randrange(4): rng.choice([b"", b"new" * 50])}
            writer.edit(scanner, AttributeEdits(dropped, renamed), pair(b"added", b"text", number))
            pairs = entry[2].attributes
            for place in reversed(range(len(pairs))):
                pairs[place].key = renamed.get(place, pairs[place].key)
                if place in dropped:
                    del pairs[place]
            pairs.add(key=b"added").value.string_value = b"text"
            expected.append(entry)
        assert writer.count == len(expected)
        assert spelled(flat(signal, writer.finish())) == spelled(expected)


@pytest.mark.parametrize("signal", ["traces", "logs", "metrics"])
def test_halves_and_slices_hold_the_same_records(signal):
    for seed in range(30):
        body = Generator(seed).request(signal)
        records, parts = spelled(flat(signal, body)), halves(body)
        count = len(records)
        assert count_records(body) == count
        assert list(map(count_records, parts)) == ([count // 2, count - count // 2] if count > 1 else [])
        assert spelled(flat(signal, *parts or [body])) == records == spelled(flat(signal, *slices(body, 2000, 3)))


def test_slices_keep_to_their_limits():
    assert list(map(count_records, slices(request(*[b""] * 2500), 1 << 20, 1000))) == [1000, 1000, 500]
    assert list(map(count_records, slices(request(*[field(5, bytes(96))] * 25), 1000, 1000))) == [10, 10, 5]
    bloated = request(*[field(5, bytes(96))] * 1000, resource=pair(b"huge", bytes(20_000), 1))
    assert sum(map(len, slices(bloated, 1000, 1))) < 2 * len(bloated)


def test_attributes_are_encoded_as_protobuf_does():
    expected, out = Span(), BytesWriter()
    for key in (b"", b"k", *(b"k" * size for size in range(108, 130)), b"k" * 20_000):
        for number in (0, 127, 128, -1, -113, 2**63 - 1, -(2**63)):
            encode.write_int_attribute(out, tags.SPAN_ATTRIBUTE, key, number)
            expected.attributes.add(key=key).value.int_value = number
        for text in (b"", b"t" * 121, b"t" * 127, b"t" * 128):
            encode.write_text_attribute(out, tags.SPAN_ATTRIBUTE, key, text)
            expected.attributes.add(key=key).value.string_value = text
        encode.write_double_attribute(out, tags.SPAN_ATTRIBUTE, key, -113.0)
        expected.attributes.add(key=key).value.double_value = -113.0
    assert Span.FromString(out.getvalue()) == expected
