"""Odd protobuf, and what protobuf's own parser makes of it, to compare our readers with."""

import math
import random
import struct
from contextlib import suppress

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from spantally.otlp import MalformedRequest
from spantally.otlp.attributes import ABSENT
from spantally.otlp.edit import RequestWriter
from spantally.otlp.outline import Outline
from spantally.otlp.scanner import Scanner

STOCK = {"traces": trace_pb2.TracesData, "logs": logs_pb2.LogsData, "metrics": metrics_pb2.MetricsData}
Proto = descriptor_pb2.FieldDescriptorProto
UNOPENED = {"KeyValue.value", "LogRecord.body", "Span.links", "Event.attributes", "InstrumentationScope.attributes"}


def _classes(is_shallow):
    """The stock classes with bytes for strings. Shallow ones also leave as bytes what the scanner does not open."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2, metrics_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in [inner for outer in file.message_type for inner in (outer, *outer.nested_type)]:
            for field in list(message.field):
                if field.name.endswith("_strindex"):  # only profiles use these
                    message.field.remove(field)
                elif field.type == Proto.TYPE_STRING:
                    field.type = Proto.TYPE_BYTES
                elif is_shallow and (f"{message.name}.{field.name}" in UNOPENED or field.name == "entity_refs"):
                    field.type, field.label = Proto.TYPE_BYTES, Proto.LABEL_REPEATED
                    field.ClearField("type_name")
        pool.Add(file)
    wanted = STOCK | {"value": common_pb2.AnyValue}
    return {
        key: message_factory.GetMessageClass(pool.FindMessageTypeByName(one.DESCRIPTOR.full_name)) for key, one in wanted.items()
    }


DEEP, SHALLOW = _classes(False), _classes(True)


def signal_of(json_request):
    return {"resourceSpans": "traces", "resourceLogs": "logs", "resourceMetrics": "metrics"}[next(iter(json_request))]


def varint(number, padding=0):
    digits = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)] + [0] * padding
    return bytes([digit | 128 for digit in digits[:-1]] + digits[-1:])


def field(number, *contents):
    return varint(number << 3 | 2) + varint(sum(map(len, contents))) + b"".join(contents)


def pair(key, text, number=9):
    return field(number, field(1, key), field(2, field(1, text)))


def request(*records, resource=b"", scope=b""):
    return field(1, field(1, resource), field(2, field(1, scope), *(field(2, record) for record in records)))


class Generator:
    """Valid requests as no sender writes them: shuffled, repeated, padded, and with unknown fields and groups."""

    TEXTS = (b"", b"a", b"tenant.id", b"exception", b"\xff\xfe", "\u00e9\U0001f600".encode(), b"x" * 127, b"y" * 128, b"z" * 300)
    NUMBERS = (0, 1, 2, 127, 128, 2**31, 2**32 + 2, 2**63 - 1, 2**63, 2**64 - 113, 2**64 - 1)

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.oddness = self.random.choice([0, 0.05, 0.3])

    def request(self, signal):
        return self.message(STOCK[signal].DESCRIPTOR, 0)

    def mutated(self, body):
        data, rng = bytearray(body), self.random
        for _ in range(rng.randint(1, 3) if body else 0):
            at = rng.randrange(len(data) or 1)
            data[at : at + rng.choice([0, 1, 1, 1, 1, 1, 5])] = rng.randbytes(rng.choice([0, 1, 1, 1, 1]))
        return bytes(data)

    def is_odd(self):
        return self.random.random() < self.oddness

    def padded(self, number, longest):
        return varint(number, self.random.randint(0, longest - len(varint(number))) if self.is_odd() else 0)

    def message(self, descriptor, depth):
        rng, fields = self.random, list(descriptor.fields)
        if descriptor.name == "AnyValue":
            fields = rng.choices(fields if depth < 9 else fields[:4], k=rng.randint(0, 3) if self.is_odd() else 1)
        parts = []
        for one in fields:
            count = rng.randint(depth < 3, 2 + (one.name == "attributes")) if one.is_repeated or self.is_odd() else 1
            parts += [self.known(one, depth) for _ in range(count if not one.name.endswith("strindex") else 0)]
        while self.is_odd():
            parts.append(self.unknown(rng.choice([40, 2**29 - 1, *(one.number for one in fields if self.wire_type(one) == 2)])))
        if self.is_odd():
            rng.shuffle(parts)
        return b"".join(parts)

    def wire_type(self, one):
        fixed = {one.TYPE_DOUBLE: 1, one.TYPE_FIXED64: 1, one.TYPE_SFIXED64: 1, one.TYPE_FIXED32: 5}
        return 2 if one.type in (one.TYPE_MESSAGE, one.TYPE_STRING, one.TYPE_BYTES) else fixed.get(one.type, 0)

    def known(self, one, depth):
        kind = self.wire_type(one)
        if kind != 2:
            return self.scalar(one.number, kind)
        text = self.random.randbytes(8) if one.name.endswith("_id") else self.random.choice(self.TEXTS)
        content = self.message(one.message_type, depth + 1) if one.message_type else text
        return self.padded(one.number << 3 | 2, 5) + self.padded(len(content), 5) + content

    def scalar(self, number, kind):
        value = self.random.choice(self.NUMBERS)
        content = self.padded(value, 10) if kind == 0 else struct.pack("<Q", value)[: 8 if kind == 1 else 4]
        return self.padded(number << 3 | kind, 5) + content

    def unknown(self, number):
        if self.random.random() < 0.3:
            inside = field(self.random.choice([1, 2, 9]), b"\xff") + (self.unknown(7) if self.is_odd() else b"")
            return varint(number << 3 | 3) + inside + varint(number << 3 | 4)
        return self.scalar(number, self.random.choice([0, 1, 5]))


def _comparable(value):
    """1, 1.0 and True differ, and NaN equals itself."""
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    return type(value), "nan" if isinstance(value, float) and math.isnan(value) else value


def _unwrap(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_unwrap(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return {one.key.decode(errors="replace"): _unwrap(one.value) for one in value.kvlist_value.values}
    return value.string_value.decode(errors="replace") if kind == "string_value" else kind and getattr(value, kind)


def stock_value(parts):
    with suppress(DecodeError):
        return _unwrap(DEEP["value"].FromString(b"".join(parts)))
    return None


def _stock_attributes(pairs):
    return [(one.key, b"".join(one.value), _comparable(stock_value(one.value))) for one in pairs]


def _signed(number):
    return number - (number >> 63 << 64)


def stock_records(signal, body):
    """What the scanner should find, or None if the request is malformed."""
    try:
        parsed = SHALLOW[signal].FromString(body)
    except DecodeError:
        return None
    found = []
    for resource in parsed.resource_logs if signal == "logs" else parsed.resource_spans:
        is_new_resource = True
        for scope in resource.scope_logs if signal == "logs" else resource.scope_spans:
            for index, one in enumerate(scope.log_records if signal == "logs" else scope.spans):
                record = {
                    "new": (is_new_resource, index == 0),
                    "resource": _stock_attributes(resource.resource.attributes),
                    "scope": (scope.scope.name, scope.scope.version),
                    "common": (one.trace_id, one.span_id, one.flags, one.dropped_attributes_count),
                    "attributes": _stock_attributes(one.attributes),
                }
                if signal == "logs":
                    times = one.time_unix_nano, one.observed_time_unix_nano
                    record["own"] = (one.event_name, b"", b"", 0, 0, 0, set(), _comparable(stock_value(one.body)))
                else:
                    times, events = (one.start_time_unix_nano, one.end_time_unix_nano), {event.name for event in one.events}
                    texts = one.name, one.parent_span_id, one.trace_state
                    record["own"] = (*texts, one.kind, one.status.code, len(one.events), events, _comparable(None))
                found.append(record | {"times": tuple(map(_signed, times))})
                is_new_resource = False
    return found


def _scanned_attributes(attributes):
    found = []
    for place in range(attributes.count):
        value = attributes.value(place)
        assert attributes.text(place) == (value if type(value) is str else None)
        assert attributes.integer(place, -7) == (value if type(value) is int else -7)
        found.append((attributes.key(place), attributes.raw(place), _comparable(value)))
    assert (attributes.key(ABSENT), attributes.value(ABSENT)) == (b"", None)
    assert attributes.key_bytes == sum(map(len, attributes.keys()))
    return found


def scanned_records(signal, body):
    one, found = Scanner(body, signal), []
    while True:
        try:
            if not one.next():
                return found
        except MalformedRequest:
            return None
        texts = one.name(), one.parent_id(), one.trace_state()
        record = {
            "new": (one.is_new_resource, one.is_new_scope),
            "resource": _scanned_attributes(one.resource_attributes),
            "scope": (one.scope_name, one.scope_version),
            "common": (one.trace_id(), one.span_id(), one.flags, one.dropped_attributes),
            "attributes": _scanned_attributes(one.attributes),
            "own": (*texts, one.kind, one.status_code, one.event_count, one.event_names(), _comparable(one.body())),
            "times": (one.start_time, one.end_time),
        }
        found.append(record)


def check_scanner(signal, body):
    """Returns the records, after checking that they are those of protobuf's own parser."""
    expected, found = stock_records(signal, body), scanned_records(signal, body)
    if expected is None and found is not None:
        # A resource or a scope without records is not opened. So the records must be those of a request that parses.
        outline, writer = Outline(body), RequestWriter()
        while outline.next():
            writer.copy(outline)
        expected = stock_records(signal, writer.finish())
    assert found == expected
    return found
