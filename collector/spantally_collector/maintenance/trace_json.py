"""Turns the JSON in which people have their traces into OTLP/JSON requests of a modest size."""

import base64
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Final, NamedTuple

from spantally.otlp import MalformedRequest
from spantally_collector.json_files import items_of
from spantally_collector.maintenance import jaeger, other_files

Node = dict[str, Any]

RECORDS_PER_REQUEST: Final = 500
ID_BYTES: Final = {"traceId": 16, "spanId": 8, "parentSpanId": 8, "trace_id": 16, "span_id": 8, "parent_span_id": 8}
HEX: Final = re.compile(r"[0-9a-fA-F]*")
# Tempo's second API has the request under `trace`, and Jaeger's third under `result`.
WRAPPERS: Final = ("trace", "result")
WITHOUT_CALLS: Final = ("resourceMetrics", "resource_metrics")


class Nesting(NamedTuple):
    """The keys of a request's three levels. A file may spell the first two in older ways."""

    resources: str
    scopes: str
    records: str
    older_resources: str
    older_scopes: str


NESTINGS: Final = (
    Nesting("resourceSpans", "scopeSpans", "spans", "batches", "instrumentationLibrarySpans"),
    Nesting("resourceLogs", "scopeLogs", "logRecords", "", "instrumentationLibraryLogs"),
    Nesting("resource_spans", "scope_spans", "spans", "", "instrumentation_library_spans"),
    Nesting("resource_logs", "scope_logs", "log_records", "", "instrumentation_library_logs"),
)


def requests_in(document: object) -> Iterator[Node]:
    """Raises MalformedRequest, with what the document seems to be."""
    if not isinstance(document, dict):
        raise MalformedRequest(other_files.about_json(document))
    request = next((document[key] for key in WRAPPERS if isinstance(document.get(key), dict)), document)
    if nestings := [nesting for nesting in NESTINGS if nesting.resources in request or nesting.older_resources in request]:
        for nesting in nestings:
            resources = request.get(nesting.resources) or request.get(nesting.older_resources)
            yield from _requests(_objects(resources), nesting, pads_ids="batches" in request)
    elif (traces := jaeger.traces_in(document)) is not None:
        try:
            for trace in traces:
                for spans in _batches(trace["spans"]):
                    yield from _requests(jaeger.resource_spans(spans, trace.get("processes")), NESTINGS[0], pads_ids=True)
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            raise MalformedRequest("it seems to be Jaeger's JSON, but a span lacks its ids or times") from None
    elif document and not any(key in document for key in WITHOUT_CALLS):
        raise MalformedRequest(other_files.about_json(document))


def _objects(array: object) -> Iterator[Node]:
    if array is not None and items_of(array) is not array:
        raise MalformedRequest("it is JSON, but not an OTLP export request")
    for item in items_of(array):
        if not isinstance(item, dict):
            raise MalformedRequest("it is JSON, but not an OTLP export request")
        yield item


def _batches(array: object) -> Iterator[list[Node]]:
    records = _objects(array)
    while batch := list(islice(records, RECORDS_PER_REQUEST)):
        yield batch


def _requests(resources: Iterable[Node], nesting: Nesting, pads_ids: bool) -> Iterator[Node]:
    held: list[Node] = []
    count = 0
    for resource in resources:
        for scope in _objects(resource.get(nesting.scopes) or resource.get(nesting.older_scopes)):
            named = scope.get("scope") or scope.get("instrumentationLibrary") or scope.get("instrumentation_library") or {}
            for records in _batches(scope.get(nesting.records)):
                for record in records:
                    record.update({key: _hex(record[key], size, pads_ids) for key, size in ID_BYTES.items() if record.get(key)})
                scopes = [{"scope": named, nesting.records: records}]
                held.append({"resource": resource.get("resource") or {}, nesting.scopes: scopes})
                if (count := count + len(records)) >= RECORDS_PER_REQUEST:
                    yield {nesting.resources: held}
                    held, count = [], 0
    if held:
        yield {nesting.resources: held}


def _hex(written: object, size: int, pads: bool) -> object:
    """Protobuf's own JSON has ids in base64, and Tempo and Jaeger drop leading zeros. A bad id is left for the reader."""
    if not isinstance(written, str):
        return written
    if HEX.fullmatch(written):
        return written.zfill(2 * size) if pads else written
    try:
        decoded = base64.b64decode(written.rstrip("=") + "=" * (-len(written.rstrip("=")) % 4), altchars="-_", validate=True)
    except ValueError:
        return written
    return decoded.hex() if len(decoded) == size else written
