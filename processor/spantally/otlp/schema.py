"""OTLP's messages and their fields, taken from its own descriptors, in a form that compiled code reads quickly."""

from importlib import import_module
from typing import Any, Final, final

from mypy_extensions import i64

from spantally.otlp import tags

# What a field holds.
MESSAGE: Final = 0
TEXT: Final = 1
BYTES: Final = 2
ID: Final = 3
BOOL: Final = 4
DOUBLE: Final = 5
INTEGER: Final = 6  # or an enum
ZIGZAG: Final = 7

# What a message is.
OTHER: Final = 0
RECORD: Final = 1
PAIR: Final = 2
VALUE: Final = 3

_ROLES: Final = {"Span": RECORD, "LogRecord": RECORD, "Metric": RECORD, "KeyValue": PAIR, "AnyValue": VALUE}
_INT32: Final = (-(2**31), 2**31 - 1)
_UINT32: Final = (0, 2**32 - 1)
_INT64: Final = (-(2**63), 2**63 - 1)
_UINT64: Final = (0, 2**64 - 1)
# By protobuf's name of a type: its kind, wire type and range.
_TYPES: Final = {
    "MESSAGE": (MESSAGE, tags.DELIMITED, (0, 0)),
    "STRING": (TEXT, tags.DELIMITED, (0, 0)),
    "BYTES": (BYTES, tags.DELIMITED, (0, 0)),
    "BOOL": (BOOL, tags.VARINT, (0, 0)),
    "DOUBLE": (DOUBLE, tags.FIXED64, (0, 0)),
    "ENUM": (INTEGER, tags.VARINT, _INT32),
    "INT32": (INTEGER, tags.VARINT, _INT32),
    "UINT32": (INTEGER, tags.VARINT, _UINT32),
    "INT64": (INTEGER, tags.VARINT, _INT64),
    "UINT64": (INTEGER, tags.VARINT, _UINT64),
    "FIXED32": (INTEGER, tags.FIXED32, _UINT32),
    "FIXED64": (INTEGER, tags.FIXED64, _UINT64),
    "SFIXED64": (INTEGER, tags.FIXED64, _INT64),
    "SINT32": (ZIGZAG, tags.VARINT, _INT32),
}
# On the wire the first three are the same as the export requests.
_HOMES: Final = {
    "traces": ("trace", "TracesData"),
    "logs": ("logs", "LogsData"),
    "metrics": ("metrics", "MetricsData"),
    "value": ("common", "AnyValue"),
}
_loaded: Final[dict[str, "Message"]] = {}


@final
class Field:
    def __init__(self, descriptor: Any, type_name: str, message: "Message | None") -> None:
        kind, wire_type, (least, most) = _TYPES[type_name]
        self.name: Final[str] = descriptor.name
        self.owner: Final[str] = descriptor.containing_type.name
        self.kind: Final[i64] = ID if kind == BYTES and descriptor.name.endswith("_id") else kind
        self.tag: Final[i64] = descriptor.number << 3 | wire_type
        self.is_repeated: Final[bool] = descriptor.is_repeated
        self.message: Final = message
        self.least: Final = least
        self.most: Final = most
        values = descriptor.enum_type.values if descriptor.enum_type else ()
        self.enum: Final[dict[bytes, int]] = {value.name.encode(): value.number for value in values}


@final
class Message:
    def __init__(self, name: str) -> None:
        self.name: Final = name
        self.role: Final[i64] = _ROLES.get(name, OTHER)
        self.by_name: Final[dict[bytes, Field]] = {}  # in camel case and in snake case
        self._by_tag: Final[list[Field | None]] = []

    def add(self, field: Field, json_name: str) -> None:
        self.by_name[field.name.encode()] = self.by_name[json_name.encode()] = field
        while len(self._by_tag) <= field.tag:
            self._by_tag.append(None)
        self._by_tag[field.tag] = field

    def by_tag(self, tag: i64) -> Field | None:
        return self._by_tag[tag] if tag < len(self._by_tag) else None


def request_of(signal: str) -> Message:
    return _load(signal)


def any_value() -> Message:
    return _load("value")


def _load(what: str) -> Message:
    if what not in _loaded:
        package, name = _HOMES[what]
        module = import_module(f"opentelemetry.proto.{package}.v1.{package}_pb2")
        # They share no messages, so that no thread meets one that another is still filling.
        _loaded[what] = _convert(getattr(module, name).DESCRIPTOR, {})
    return _loaded[what]


def _convert(descriptor: Any, known: dict[str, Message]) -> Message:
    if descriptor.full_name not in known:
        message = known[descriptor.full_name] = Message(descriptor.name)
        for field in descriptor.fields:
            for type_name in _TYPES:
                if field.type == getattr(field, f"TYPE_{type_name}"):
                    inner = _convert(field.message_type, known) if field.message_type else None
                    message.add(Field(field, type_name, inner), field.json_name)
    return known[descriptor.full_name]
