"""OTLP's messages and their fields, in a form that compiled code reads quickly.

scripts/otlp_schema.py writes schema.json from OTLP's own descriptors. The installed ones will not do, since an application may
pin an opentelemetry-proto that lacks newer fields.
"""

import json
from importlib import resources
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
_ROOTS: Final = {"traces": "TracesData", "logs": "LogsData", "metrics": "MetricsData", "value": "AnyValue"}
_loaded: Final[dict[str, "Message"]] = {}


@final
class Field:
    def __init__(self, owner: str, described: dict[str, Any], message: "Message | None") -> None:
        kind, wire_type, (least, most) = _TYPES[described["type"]]
        self.name: Final[str] = described["name"]
        self.owner: Final[str] = owner
        self.kind: Final[i64] = ID if kind == BYTES and self.name.endswith("_id") else kind
        self.tag: Final[i64] = described["number"] << 3 | wire_type
        self.is_repeated: Final[bool] = described.get("repeated", False)
        self.message: Final = message
        self.least: Final = least
        self.most: Final = most
        self.enum: Final[dict[bytes, int]] = {name.encode(): number for name, number in described.get("enum", {}).items()}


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
        described = json.loads((resources.files("spantally.otlp") / "schema.json").read_bytes())
        # They share no messages, so that no thread meets one that another is still filling.
        _loaded[what] = _convert(_ROOTS[what], described, {})
    return _loaded[what]


def _convert(name: str, described: dict[str, list[dict[str, Any]]], known: dict[str, Message]) -> Message:
    if name not in known:
        message = known[name] = Message(name)
        for field in described[name]:
            inner = _convert(field["message"], described, known) if "message" in field else None
            message.add(Field(name, field, inner), field["json"])
    return known[name]
