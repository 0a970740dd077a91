"""OTLP protobuf, parsed no further than the reader needs.

These descriptors leave out most fields, and declare `attributes` as one message with repeated keys and values. Protobuf then
merges the pairs into two columns, in C, and leaves each value undecoded. They are proto2 with bytes for strings, so that invalid
UTF-8 does not cost a whole request.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from spantally.otlp import MalformedRequest
from spantally.otlp.protocols import ResourceLogs, ResourceSpans

# Field name to its number and type. A star means repeated.
Messages = dict[str, dict[str, tuple[int, str]]]

_REQUESTS: Messages = {
    "Columns": {"key": (1, "*bytes"), "value": (2, "*bytes")},
    "Named": {"name": (1, "bytes")},
    "Resource": {"attributes": (1, "Columns")},
    "Event": {"name": (2, "bytes")},
    "Status": {"code": (3, "int32")},
    "Span": {
        "trace_id": (1, "bytes"),
        "span_id": (2, "bytes"),
        "trace_state": (3, "bytes"),
        "parent_span_id": (4, "bytes"),
        "name": (5, "bytes"),
        "kind": (6, "int32"),
        "start_time_unix_nano": (7, "fixed64"),
        "end_time_unix_nano": (8, "fixed64"),
        "attributes": (9, "Columns"),
        "dropped_attributes_count": (10, "uint32"),
        "events": (11, "*Event"),
        "status": (15, "Status"),
        "flags": (16, "fixed32"),
    },
    "LogRecord": {
        "time_unix_nano": (1, "fixed64"),
        "attributes": (6, "Columns"),
        "dropped_attributes_count": (7, "uint32"),
        "trace_id": (9, "bytes"),
        "span_id": (10, "bytes"),
        "observed_time_unix_nano": (11, "fixed64"),
        "event_name": (12, "bytes"),
    },
    "ScopeSpans": {"scope": (1, "Named"), "spans": (2, "*Span")},
    "ScopeLogs": {"scope": (1, "Named"), "log_records": (2, "*LogRecord")},
    "ResourceSpans": {"resource": (1, "Resource"), "scope_spans": (2, "*ScopeSpans")},
    "ResourceLogs": {"resource": (1, "Resource"), "scope_logs": (2, "*ScopeLogs")},
    "Traces": {"resource_spans": (1, "*ResourceSpans")},
    "Logs": {"resource_logs": (1, "*ResourceLogs")},
}
# A pair that lacks its key or its value shifts the columns. These read such a request pair by pair.
_PAIRS: Messages = {
    "Pair": {"key": (1, "bytes"), "value": (2, "bytes")},
    "PairedResource": {"pairs": (1, "*Pair")},
    "PairedSpan": {"pairs": (9, "*Pair")},
    "PairedLog": {"pairs": (6, "*Pair")},
    "RawScope": {"entries": (2, "*bytes")},
    "RawResource": {"resource": (1, "PairedResource"), "scopes": (2, "*RawScope")},
    "RawRequest": {"resources": (1, "*RawResource")},
}
_VALUES: Messages = {
    "Value": {
        "text": (1, "bytes"),
        "flag": (2, "bool"),
        "integer": (3, "int64"),
        "double": (4, "double"),
        "array": (5, "Array"),
        "members": (6, "Members"),
        "binary": (7, "bytes"),
    },
    "Array": {"values": (1, "*Value")},
    "Member": {"key": (1, "bytes"), "value": (2, "Value")},
    "Members": {"values": (1, "*Member")},
}


def message_classes(package: str, messages: Messages) -> dict[str, Any]:
    """Makes proto2 classes, in a pool of their own."""
    proto = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto2")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field_name, (number, spelled) in fields.items():
            kind = spelled.removeprefix("*")
            field = message.field.add(name=field_name, number=number)
            field.label = proto.LABEL_OPTIONAL if kind == spelled else proto.LABEL_REPEATED
            if kind in messages:
                field.type, field.type_name = proto.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = proto.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{name}")) for name in messages}


_CLASSES = message_classes("spantally.wire", _REQUESTS | _PAIRS | _VALUES)


def _parse(name: str, body: bytes) -> Any:
    try:
        return _CLASSES[name].FromString(body)
    except DecodeError:
        raise MalformedRequest("the body is not an OTLP export request in protobuf") from None


class Aligned(NamedTuple):
    key: list[bytes]
    value: list[bytes]


class _Request:
    _paired_entry: str

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._raw: Any = None

    def realigned(self, resource: int, scope: int | None = None, entry: int = 0) -> Aligned:
        if self._raw is None:
            self._raw = _parse("RawRequest", self._body)
        found = self._raw.resources[resource]
        holder = found.resource if scope is None else _parse(self._paired_entry, found.scopes[scope].entries[entry])
        return Aligned([pair.key for pair in holder.pairs], [pair.value for pair in holder.pairs])


class Traces(_Request):
    _paired_entry = "PairedSpan"

    def __init__(self, body: bytes) -> None:
        super().__init__(body)
        self.resource_spans: Sequence[ResourceSpans] = _parse("Traces", body).resource_spans


class Logs(_Request):
    _paired_entry = "PairedLog"

    def __init__(self, body: bytes) -> None:
        super().__init__(body)
        self.resource_logs: Sequence[ResourceLogs] = _parse("Logs", body).resource_logs


def decode_value(raw: bytes) -> object:
    """A serialised AnyValue as a Python value. One that is empty or corrupt is None."""
    size = len(raw)
    if 2 <= size < 130 and raw[0] == 0x0A and raw[1] == size - 2:  # most values are short strings
        return raw[2:].decode("utf-8", "replace")
    if 2 <= size <= 4 and raw[0] == 0x18 and raw[-1] < 128 and (size == 2 or raw[1] & raw[-2] > 127):  # or small integers
        packed = int.from_bytes(raw, "little")
        return packed >> 8 & 0x7F | packed >> 9 & 0x3F80 | packed >> 10 & 0x1FC000
    try:
        return _unwrap(_CLASSES["Value"].FromString(raw))
    except DecodeError:
        return None


def _unwrap(value: Any) -> object:
    for field, content in value.ListFields():
        match field.name:
            case "text":
                return content.decode("utf-8", "replace")
            case "array":
                return [_unwrap(item) for item in content.values]
            case "members":
                return {member.key.decode("utf-8", "replace"): _unwrap(member.value) for member in content.values}
        return content
    return None
