"""Gives what the scanner finds the shape of `protocols.py`. A request's parts must be gone through once, in their order."""

from collections.abc import Iterator
from typing import Final, final

from spantally.otlp.attributes import Attributes
from spantally.otlp.scanner import Scanner

MAX_RECORDS_AT_ONCE: Final = 4096  # a longer scope is given as several


@final
class Columns:
    def __init__(self, attributes: Attributes) -> None:
        self.key = attributes.keys()
        self.value = [attributes.raw(place) for place in range(attributes.count)]


@final
class Named:
    def __init__(self, name: bytes) -> None:
        self.name = name


@final
class Record:
    """A span or a log record."""

    def __init__(self, scanner: Scanner) -> None:
        self.trace_id = scanner.trace_id()
        self.span_id = scanner.span_id()
        self.parent_span_id = scanner.parent_id()
        self.name = self.event_name = scanner.name()
        self.trace_state = scanner.trace_state()
        self.flags = scanner.flags
        self.start_time_unix_nano = self.time_unix_nano = scanner.start_time
        self.end_time_unix_nano = self.observed_time_unix_nano = scanner.end_time
        self.code = scanner.status_code
        self.dropped_attributes_count = scanner.dropped_attributes
        self.attributes = Columns(scanner.attributes)
        self.events = tuple([Named(name) for name in scanner.event_names()]) if scanner.event_count else ()

    @property
    def status(self) -> "Record":
        return self


@final
class Scope:
    def __init__(self, name: bytes, records: list[Record]) -> None:
        self.scope = Named(name)
        self.spans = self.log_records = records


@final
class Resource:
    def __init__(self, attributes: Attributes, scopes: Iterator[Scope]) -> None:
        self.attributes = Columns(attributes)
        self.scope_spans = self.scope_logs = scopes

    @property
    def resource(self) -> "Resource":
        return self


@final
class Request:
    def __init__(self, body: bytes, signal: str) -> None:
        self._scanner = Scanner(body, signal)
        self._has_more = self._scanner.next()

    @property
    def resource_spans(self) -> Iterator[Resource]:
        while self._has_more:
            yield Resource(self._scanner.resource_attributes, self._scopes())

    @property
    def resource_logs(self) -> Iterator[Resource]:
        return self.resource_spans

    def _scopes(self) -> Iterator[Scope]:
        scanner = self._scanner
        while True:
            name, records = scanner.scope_name, [Record(scanner)]
            self._has_more = scanner.next()
            while self._has_more and not scanner.is_new_scope and len(records) < MAX_RECORDS_AT_ONCE:
                records.append(Record(scanner))
                self._has_more = scanner.next()
            yield Scope(name, records)
            if not self._has_more or scanner.is_new_resource:
                return
