"""Traces as backends and scripts give them, and files that are something else."""

import base64
import copy
import gzip
import io
import json
import tracemalloc
import zipfile

import pytest
import zstandard
from google.protobuf.json_format import MessageToJson
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.sdk.trace import TracerProvider

from spantally.extract import ReadSettings
from spantally.extract.requests import RequestReader
from spantally.otlp.signals import kind_of
from spantally.problems import Problems
from spantally_collector import json_files
from spantally_collector.maintenance.otlp_files import LeftOut, exports
from support.harness import to_protobuf
from support.outside import Books
from support.telemetry import call, joined, json_lines, span

LEADING_ZEROS = {"traceId": "0000000000000000000000000000a1b2"}
REQUEST = joined(
    span("root", None, {"tenant.id": "acme"}, end=9, flags=0, **LEADING_ZEROS),
    call("a", "root", 100, {"gen_ai.usage.cost": 0.25}, traceState="ot=th:8", flags=0, **LEADING_ZEROS),
    call("b", "root", None, failed=True, start=3, service="other", flags=0, **LEADING_ZEROS),
)


def spans_of(request):
    for resource in request["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            yield from ((resource, scope, one) for one in scope["spans"])


def with_ids(rewrite):
    request = copy.deepcopy(REQUEST)
    for _, _, one in spans_of(request):
        one |= {key: rewrite(one[key]) for key in ("traceId", "spanId", "parentSpanId")}
    return request


def tempo(request):
    text = json.dumps(request).replace("resourceSpans", "batches").replace("scopeSpans", "instrumentationLibrarySpans")
    return json.loads(text.replace('"scope"', '"instrumentationLibrary"').replace('"code": 2', '"code": "STATUS_CODE_ERROR"'))


def jaeger(request):
    kinds = {"stringValue": "string", "intValue": "int64", "doubleValue": "float64", "boolValue": "bool"}
    spans, processes = [], {}
    for resource, scope, one in spans_of(request):
        service, trace = resource["resource"]["attributes"][0]["value"]["stringValue"], one["traceId"][16:]
        processes[service] = {"serviceName": service, "tags": []}
        values = [(pair["key"], *next(iter(pair["value"].items()))) for pair in one["attributes"]]
        values += [("otel.scope.name", "stringValue", scope["scope"]["name"]), ("error", "boolValue", one["status"]["code"] == 2)]
        values += [("w3c.tracestate", "stringValue", one.get("traceState", ""))]
        start, end = (int(one[key]) // 1000 for key in ("startTimeUnixNano", "endTimeUnixNano"))
        parents = [{"refType": "CHILD_OF", "traceID": trace, "spanID": one["parentSpanId"]}] if one["parentSpanId"] else []
        tags = [{"key": key, "type": kinds[kind], "value": value} for key, kind, value in values]
        spans.append(
            {"traceID": trace, "spanID": one["spanId"], "operationName": one["name"], "references": parents, "startTime": start}
            | {"duration": end - start, "tags": tags, "logs": [], "processID": service, "warnings": None}
        )
    return {"traceID": spans[0]["traceID"], "spans": spans, "processes": processes}


BASE64 = with_ids(lambda text: base64.b64encode(bytes.fromhex(text)).decode())
SHAPES = {
    "a request": REQUEST,
    "an array": [{"resourceSpans": [resource]} for resource in REQUEST["resourceSpans"]],
    "base64 ids": BASE64,
    "protobuf's field names": json.loads(
        MessageToJson(TracesData.FromString(to_protobuf(REQUEST)), preserving_proto_field_name=True)
    ),
    "Tempo's API": tempo(BASE64),
    "Tempo's second API": {"trace": BASE64, "metrics": {}},
    "Grafana's download": tempo(with_ids(lambda text: text.lstrip("0") or "0" * 16)),
    "Jaeger's download": {"data": [jaeger(REQUEST)], "total": 0, "errors": None},
    "one trace of Jaeger's": jaeger(REQUEST),
    "Jaeger's third API": {"result": REQUEST},
}
SAVED = {
    "on one line": lambda document: json.dumps(document).encode(),
    "indented and sorted": lambda document: json.dumps(document, indent=2, sort_keys=True).encode(),
    "by PowerShell": lambda document: json.dumps(document, indent=4).replace("\n", "\r\n").encode("utf-16"),
    "in gzip": lambda document: gzip.compress(json.dumps(document, indent="\t").encode("utf-8-sig")),
}


def fields_of(record):
    view = record.view and (record.view.emitter, record.view.route, record.view.usage, record.view.ids)
    place = record.run, record.id, record.parent, record.start, record.end
    return place, record.role, record.flags, record.labels, record.origin.process, view


def read(content, max_bytes=1 << 20):
    reader, records, reasons = RequestReader(ReadSettings(), Problems()), [], []
    for part in exports(io.BytesIO(content), max_bytes):
        if isinstance(part, LeftOut):
            reasons.append(f"{part.place}: {part.reason}")
        else:
            signal, is_json = kind_of(part.body)
            records += map(fields_of, reader.read(signal, part.body, is_json, 1.8e9).records)
    return records, reasons


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("is_large", [False, True])
def test_each_shape_gives_the_records_of_plain_otlp(shape, saved, is_large, monkeypatch):
    expected, _ = read(to_protobuf(REQUEST))
    if is_large:
        monkeypatch.setattr(json_files, "PIECE_LENGTH", 64)
        monkeypatch.setattr("spantally_collector.maintenance.otlp_files.CHUNK_BYTES", 300)
    assert len(expected) == 3 and read(SAVED[saved](SHAPES[shape]), 200 if is_large else 1 << 20) == (expected, [])


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=40),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=3), inner, max_size=5),
)


@given(st.lists(VALUES, max_size=4), st.sampled_from([None, 1]), st.integers(1, 50))
def test_large_json_is_read_as_small_json_is(values, indent, part_length):
    text = json.dumps(values, indent=indent)
    parts = [text[start : start + part_length] for start in range(0, len(text), part_length)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_files, "PIECE_LENGTH", 48)
        assert [json.dumps(value, default=list) for _, value in json_files.documents(parts)] == list(map(json.dumps, values))


def test_one_long_trace_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr(json_files, "PIECE_LENGTH", 1 << 16)
    monkeypatch.setattr("spantally_collector.maintenance.otlp_files.CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr("spantally_collector.maintenance.trace_json.RECORDS_PER_REQUEST", 10)
    trace = jaeger(call("a", None, 100, {"prompt": "x" * 5000}))
    content = json.dumps({"data": [trace | {"spans": trace["spans"] * 2000}]}).encode()
    tracemalloc.start()
    count = sum(part.body.count(b'"spanId"') for part in exports(io.BytesIO(content), 1 << 16))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000 and peak < len(content) / 4


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("traces.json", json.dumps(REQUEST))
    return file.getvalue()


def console_output():
    (one := TracerProvider().get_tracer("app").start_span("chat")).end()
    return one.to_json() * 2


LINES = json_lines([call(number, trace=number) for number in range(1, 2000)]).encode()
ZIPKIN = [{"traceId": "5af7183fb1d4cf5f", "id": "352bff9a74ca9ad2", "name": "chat", "timestamp": 1, "tags": {}}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps(ZIPKIN), "Zipkin's JSON. Post it to the Collector's zipkin receiver"),
        (json.dumps([ZIPKIN]), "Zipkin"),
        (console_output(), "a console exporter's output"),
        ("{\n  instrumentationScope: { name: 'ai' },\n  traceId: '5af7',\n}", "a console exporter's output"),
        ("2026-12-15T12:00:00Z info ResourceSpans #0\nSpan #0\n", "debug exporter"),
        ("12:00:01 INFO " + json.dumps(REQUEST), "OTLP/JSON after other text"),
        ("trace_id,span_id,name\n5af7,352b,chat\n", "a CSV of spans"),
        ("date,model,amount\n2026-12-15,gpt-4o,1\n", "`spantally reconcile`"),
        ('{"data": [{"start_time": 1, "results": []}], "has_more": false}', "`spantally reconcile`"),
        ("a,b\n1,2\n", "a CSV"),
        (zipped(), "a zip archive. Unpack it"),
        ("<!DOCTYPE html><title>Sign in</title>", "a web page"),
        ('{"traces": [{"traceID": "5af7"}]}', "the result of a search"),
        ("\nSome notes.", "it is not OTLP"),
        ('{"data": [{"traceID": "1", "spans": [{}]}]}', "Jaeger's JSON, but a span lacks"),
        (json.dumps(REQUEST, indent=1)[:-50], "its JSON is cut short on line"),
        ('{\n"resourceSpans": [,]}', "its JSON is not valid on line 2"),
        ('{"a":' * 10**5, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_another_file_is_named_with_the_way_on(content, words):
    records, reasons = read(content if isinstance(content, bytes) else content.encode())
    assert records == [] and words in reasons[0]


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_file_is_named_and_its_start_is_kept(compress):
    records, reasons = read(compress(LINES)[:-40])
    assert len(records) > 1000 and reasons == ["the rest: it is cut short, or its compression is damaged"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (zstandard.compress(LINES[:5000])[:-40], "cut short"),
        (json_lines([call("a", traceId="0" * 32)]).encode(), "its trace id was not 16 bytes"),
        (b'{"resourceMetrics": []}', "no spans"),
    ],
    ids=["cut", "rejected", "metrics"],
)
def test_an_import_that_loses_or_finds_nothing_fails_with_the_reason(tmp_path, content, words):
    (tmp_path / "file").write_bytes(content)
    assert words in Books(tmp_path).run("import", tmp_path / "file", status=1).stderr
