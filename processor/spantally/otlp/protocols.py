"""What the reader needs of an export request, whatever its encoding. `decode_protobuf.py` gives protobuf this shape."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Protocol

# An attribute's value as its encoding holds it. Equal raw values must decode alike. Bytes are the quickest.
Raw = Hashable
# Gives str, int, float, bool, bytes, a list, a dict with str keys, or None for an empty value.
Decode = Callable[[Any], object]
Text = str | bytes

STATUS_ERROR = 2


class Columns(Protocol):
    """A list of attributes as two columns of one length. `key[:]` must work."""

    @property
    def key(self) -> Sequence[bytes]: ...
    @property
    def value(self) -> Sequence[Raw]: ...


class Named(Protocol):
    @property
    def name(self) -> Text: ...


class Attributed(Protocol):
    @property
    def attributes(self) -> Columns: ...


class Status(Protocol):
    @property
    def code(self) -> int: ...


class Entry(Attributed, Protocol):
    """What spans and log records share. Ids are bytes, and empty when absent."""

    @property
    def trace_id(self) -> bytes: ...
    @property
    def span_id(self) -> bytes: ...
    @property
    def dropped_attributes_count(self) -> int: ...


class Span(Entry, Named, Protocol):
    @property
    def parent_span_id(self) -> bytes: ...
    @property
    def trace_state(self) -> Text: ...
    @property
    def flags(self) -> int: ...
    @property
    def start_time_unix_nano(self) -> int: ...
    @property
    def end_time_unix_nano(self) -> int: ...
    @property
    def status(self) -> Status: ...
    @property
    def events(self) -> Iterable[Named]: ...


class LogRecord(Entry, Protocol):
    @property
    def event_name(self) -> Text: ...
    @property
    def time_unix_nano(self) -> int: ...
    @property
    def observed_time_unix_nano(self) -> int: ...


class ScopeSpans(Protocol):
    @property
    def scope(self) -> Named: ...
    @property
    def spans(self) -> Sequence[Span]: ...


class ScopeLogs(Protocol):
    @property
    def scope(self) -> Named: ...
    @property
    def log_records(self) -> Sequence[LogRecord]: ...


class ResourceSpans(Protocol):
    @property
    def resource(self) -> Attributed: ...
    @property
    def scope_spans(self) -> Iterable[ScopeSpans]: ...


class ResourceLogs(Protocol):
    @property
    def resource(self) -> Attributed: ...
    @property
    def scope_logs(self) -> Iterable[ScopeLogs]: ...


class TraceRequest(Protocol):
    @property
    def resource_spans(self) -> Iterable[ResourceSpans]: ...


class LogRequest(Protocol):
    @property
    def resource_logs(self) -> Iterable[ResourceLogs]: ...


class Realignable(Protocol):
    """What a request must also offer if its columns can differ in length."""

    def realigned(self, resource: int, scope: int | None = None, entry: int = 0) -> Columns:
        """The attributes of that resource, or of that record in that scope, read pair by pair."""
