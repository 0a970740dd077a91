"""Says what a file that is not traces seems to be, and what to do with it."""

import re
from typing import Final

from spantally_collector.files import PARQUET, ZIP
from spantally_collector.json_files import items_of

RECORD: Final = "Record OTLP with the Collector's file exporter, or send it to `spantally serve`"
UNKNOWN: Final = f"it is not OTLP, nor a download from Tempo or Jaeger. {RECORD}"
BILL: Final = "it seems to be a bill or a usage report. Compare it with the ledger by `spantally reconcile`"
CONSOLE: Final = f"it seems to be a console exporter's output, which is not OTLP and may lack each span's scope. {RECORD}"
ZIPKIN: Final = "it seems to be Zipkin's JSON. Post it to the Collector's zipkin receiver, and import its file exporter's file"
ARCHIVE: Final = "it seems to be {}. Unpack it, and import what it holds"

BY_START: Final = {
    rb"(?s)" + re.escape(ZIP) + rb".*(xl/|\[Content_Types\])": f"it seems to be a spreadsheet, and not traces. {RECORD}",
    re.escape(ZIP): ARCHIVE.format("a zip archive"),
    rb"(?s).{257}ustar": ARCHIVE.format("a tar archive"),
    rb"BZh\d": ARCHIVE.format("in bzip2"),
    rb"\xfd7zXZ": ARCHIVE.format("in xz"),
    rb"\x04\x22\x4d\x18": ARCHIVE.format("in lz4"),
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": ARCHIVE.format("compressed twice"),
    PARQUET: "it seems to be Parquet. If it is a bill, use `spantally reconcile`. If it is a block of Tempo's, use Tempo's API",
    rb"SQLite format 3": "it seems to be an SQLite database. To use a backup of the ledger, make its folder the data_dir",
    rb"%PDF": "it seems to be a PDF. If it is an invoice, export the bill as CSV and use `spantally reconcile`",
    rb"(?i)\s*<(!doctype|html)": "it seems to be a web page, perhaps a login or an error. Download the trace again",
    rb"(?s).*(ResourceSpans #\d|Span #\d|ResourceLog #\d)": f"it seems to be the Collector's debug exporter's log. {RECORD}",
    rb"(?s).*(traceId: '|instrumentationScope: \{|LoggingSpanExporter|Activity\.TraceId)": CONSOLE,
    rb"(?s).*\{\s*\"resource(Spans|Logs)\"": "it has OTLP/JSON after other text. Cut each line's start, up to its first `{`",
    rb"(?s).*resource_spans \{": f"it seems to be protobuf's text format. {RECORD}",
    rb"(?im)(.*\n){0,5}.*trace_?id.*[,;\t]": f"it seems to be a CSV of spans or calls, which lacks what counting needs. {RECORD}",
    rb"(?im)(.*\n){0,30}(?=.*(cost|amount|spend|tokens)).*[,;\t].*": BILL,
    rb"(.*\n)?(.*[,;\t].*\n){2}": f"it seems to be a CSV, and not traces. {RECORD}",
}
# Keys that the document, or the first item of its `data`, has all of.
BY_KEYS: Final = {
    "traceId id": ZIPKIN,
    "context start_time": CONSOLE,
    "SpanContext StartTime": CONSOLE,
    "traceId spanId": f"it seems to be spans without the request around them, which names their service and scope. {RECORD}",
    "traces": "it seems to be the result of a search, which lists traces without their attributes. Download each trace",
    "observations": f"it seems to be an export from Langfuse. {RECORD}",
    "run_type": f"it seems to be an export from LangSmith. {RECORD}",
    "results": BILL,
    "spend": BILL,
    "cost": BILL,
    "BilledCost": BILL,
    "model_permaslug": BILL,
}


def about_bytes(start: bytes) -> str:
    return next((advice for pattern, advice in BY_START.items() if re.match(pattern, start)), UNKNOWN)


def about_json(document: object) -> str:
    for inner in (document.get("data") if isinstance(document, dict) else None, document):
        document = next(iter(items_of(inner)), document)
    keys = set(document) if isinstance(document, dict) else set()
    return next((advice for needed, advice in BY_KEYS.items() if keys.issuperset(needed.split())), UNKNOWN)
