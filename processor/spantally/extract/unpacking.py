"""Finds counts in a span's events and in a log record's body, and restates them as log records with attributes.

Those are then read like any others. Only what has input and output, and a model, is restated: logs quote much that is no call.
"""

from typing import Final, final

from spantally.dialects.count_words import count_in
from spantally.dialects.field_words import field_in
from spantally.extract.documents import CONTENT_NAMES, MAX_LEAVES
from spantally.extract.values import MAX_TEXT_LENGTH, parse_document
from spantally.model.record import CALL, Record
from spantally.otlp import MalformedRequest, tags
from spantally.otlp.any_value import decode_value
from spantally.otlp.encode import attribute, field, fits_int64, fixed64
from spantally.otlp.scanner import Scanner
from spantally.otlp.wire import last_field, merged_field, read_field

Members = dict[str, str | bool | int | float]

MARK: Final = b"oken"  # of `tokens` and `Tokens`
DETAILS_EVENT: Final = b"gen_ai.client.inference.operation.details"
MODELS: Final = ("answered_model", "requested_model")
OF_A_CALL: Final = (*MODELS, "ids", "tier", "cost")
MAX_DEPTH: Final = 3
MAX_EVENTS: Final = 1000  # of one span


@final
class Unpacker:
    """Gathers the restated records of one request."""

    def __init__(self) -> None:
        self.is_on = True
        # Traces and logs nest alike, so each resource and scope is copied as it is.
        self._resources: dict[bytes, dict[bytes, list[bytes]]] = {}

    def unpack(self, scanner: Scanner, span: Record | None) -> bool:
        """Takes the current span, or None for a log record. True if it held a call."""
        outline = scanner.outline
        if not self.is_on or scanner.data.find(MARK, outline.start, outline.end) < 0:  # this is all that most records cost
            return False
        try:
            records = _from_body(scanner) if span is None else _from_events(scanner, span)
        except MalformedRequest:  # the scanner has not checked these parts, and the rest of the record must count
            return False
        if records:
            self._resources.setdefault(outline.resource, {}).setdefault(outline.scope, []).extend(records)
        return bool(records)

    def take(self) -> bytes:
        """What it has gathered, as a request with logs."""
        if not self._resources:
            return b""
        resources, self._resources = self._resources, {}
        return b"".join(
            [
                field(tags.RESOURCES >> 3, resource + _members([scope + _members(records) for scope, records in scopes.items()]))
                for resource, scopes in resources.items()
            ]
        )


def _members(messages: list[bytes]) -> bytes:
    return b"".join([field(tags.MEMBERS >> 3, message) for message in messages])


def _from_body(scanner: Scanner) -> list[bytes]:
    """The log record with its body's members as attributes too. Its own come last, and so win."""
    body = scanner.body()
    if isinstance(body, str) and body.startswith("{"):
        body = parse_document(body)
    if not isinstance(body, dict):
        return []
    members: Members = {}
    _flatten(body, "", members, 0)
    own = [key.decode(errors="replace") for key in scanner.attributes.keys()]  # noqa: SIM118
    if not _has_counts(members) or not _has_model([*own, *members]):
        return []
    if "usage" in body and "id" in members:  # a vendor's whole answer
        members["response.id"] = members.pop("id")
    return [_attributes(members) + scanner.data[scanner.outline.start : scanner.outline.end]]


def _from_events(scanner: Scanner, span: Record) -> list[bytes]:
    """Log records that point at the span. A call's events make one, since a stream's counts come in parts."""
    records: list[bytes] = []
    of_call: Members = {}
    data, at, end = scanner.data, scanner.outline.start, scanner.outline.end
    while at < end and len(records) < MAX_EVENTS:
        tag, start, at = read_field(data, at, end)
        if tag != tags.SPAN_EVENT or data.find(MARK, start, at) < 0:
            continue
        members = _members_of_event(data, start, at)
        if span.role == CALL:
            of_call.update({key: value for key, value in members.items() if count_in(key) or field_in(key) in OF_A_CALL})
        elif _has_counts(members) and _has_model(list(members)):
            name_start, name_end = last_field(data, start, at, tags.EVENT_NAME)
            time_start, time_end = last_field(data, start, at, tags.EVENT_TIME)
            time = int.from_bytes(data[time_start:time_end], "little") or scanner.end_time
            records.append(_log_record(span, data[name_start:name_end], time, members))
    if _has_counts(of_call):
        if span.view is not None and span.view.route.model:
            of_call.setdefault("gen_ai.request.model", span.view.route.model)
        records.append(_log_record(span, DETAILS_EVENT, scanner.end_time, of_call))
    return records


def _members_of_event(data: bytes, at: int, end: int) -> Members:
    members: Members = {}
    while at < end and len(members) < MAX_LEAVES:
        tag, start, at = read_field(data, at, end)
        if tag == tags.EVENT_ATTRIBUTE:
            first, last = last_field(data, start, at, tags.KEY)
            key = data[first:last].decode(errors="replace")
            value = decode_value(merged_field(data, start, at, tags.VALUE))
            if isinstance(value, str) and field_in(key) == "usage":
                value = parse_document(value)
            _flatten({key: value}, "", members, 0)
    return members


def _flatten(given: dict[object, object], prefix: str, members: Members, depth: int) -> None:
    for name, value in given.items():
        if len(members) >= MAX_LEAVES:
            return
        if isinstance(value, dict):
            if depth < MAX_DEPTH and name not in CONTENT_NAMES:
                _flatten(value, f"{prefix}{name}.", members, depth + 1)
        elif isinstance(value, str):
            if len(value) <= MAX_TEXT_LENGTH:
                members[f"{prefix}{name}"] = value
        elif isinstance(value, float) or (isinstance(value, int) and fits_int64(value)):
            members[f"{prefix}{name}"] = value


def _has_counts(members: Members) -> bool:
    counts = [count_in(key) for key in members]
    return {"input", "output"} <= {count.field for count in counts if count is not None}


def _has_model(keys: list[str]) -> bool:
    return any(field_in(key) in MODELS for key in keys)


def _attributes(members: Members) -> bytes:
    return b"".join([attribute(key, value, tags.LOG_ATTRIBUTE >> 3) for key, value in members.items()])


def _log_record(span: Record, name: bytes, time: int, members: Members) -> bytes:
    place = field(tags.LOG_TRACE_ID >> 3, span.run) + field(tags.LOG_SPAN_ID >> 3, span.id)
    return fixed64(tags.LOG_TIME >> 3, time) + place + field(tags.LOG_EVENT_NAME >> 3, name) + _attributes(members)
