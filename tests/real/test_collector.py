"""Each config in deploy/collector/, through the real Collector."""

import gzip
import json

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.outside import Books, Listener, Service, eventually
from support.parts import program
from support.servers import Collector, serving
from support.telemetry import agent, call, event, joined, span, trace_id, usage

RUN = joined(
    span("root", end=9), agent("planner", "root", 100, end=8), call("a", "planner", scope="x", end=3), call("b", "a", start=1)
)


def summed_by(backend):
    def spans():
        requests = (
            ExportTraceServiceRequest.FromString(gzip.decompress(one.body))
            for one in backend.accepted
            if one.path == "/v1/traces"
        )
        return [
            one
            for request in requests
            for resource in request.resource_spans
            for scope in resource.scope_spans
            for one in scope.spans
            if one.trace_id.hex() == trace_id("t")  # the event's run gets a span of ours, sooner or later
        ]

    eventually(lambda: len(spans()) == 4)
    return sum(pair.value.int_value for one in spans() for pair in one.attributes if pair.key == "gen_ai.usage.input_tokens")


@pytest.mark.parametrize(("config", "forwards", "backend_sum"), [("behind.yaml", True, 100), ("side-branch.yaml", False, 300)])
def test_a_collector_before_spantally(tmp_path, config, forwards, backend_sum):
    backend, collector = Listener(), Collector(tmp_path, config)
    service = Service(tmp_path, **({"forward": {"endpoint": backend.url}} if forwards else {}))
    with collector.running(SPANTALLY_ENDPOINT=f"http://127.0.0.1:{service.ports['http']}", BACKEND_ENDPOINT=backend.url):
        collector.send(RUN)  # before spantally is up
        collector.send(event(usage(7), time=99))
        with service:
            eventually(lambda: service.metric("input_tokens_total") == 107)
            assert summed_by(backend) == backend_sum


def test_a_collector_after_spantally(tmp_path):
    backend, collector = Listener(), Collector(tmp_path, "in-front.yaml")
    with Service(tmp_path, forward={"endpoint": f"http://127.0.0.1:{collector.grpc}", "protocol": "grpc"}) as service:
        service.send(RUN)
        eventually(lambda: service.metric("problems_total", cause="forward_retried"))
        with collector.running(BACKEND_ENDPOINT=backend.url):
            assert summed_by(backend) == 100


def test_import_reads_what_the_file_exporter_writes(tmp_path):
    collector = Collector(tmp_path, "")
    kinds = {
        f"file/{form}{packing}": {"format": form, "compression": packing}
        for form in ("json", "proto")
        for packing in ("", "zstd")
    }
    exporters = {name: {"path": str(tmp_path / name[5:]), **kind} for name, kind in kinds.items()}
    pipeline = {"receivers": ["otlp"], "exporters": list(exporters)}
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{collector.http}"}}}},
        "exporters": exporters,
        "service": {"telemetry": {"metrics": {"level": "none"}}, "pipelines": {"traces": pipeline, "logs": dict(pipeline)}},
    }
    (tmp_path / "files.yaml").write_text(json.dumps(config))
    with serving([program("otelcol"), "--config", tmp_path / "files.yaml"], collector.http, tmp_path / "otelcol.log"):
        collector.send(RUN)
        collector.send(event(usage(7), time=99))
    for name, exporter in exporters.items():
        (folder := tmp_path / f"books-{name[5:]}").mkdir()
        books = Books(folder)
        books.run("import", exporter["path"])
        assert books.json("report")[0]["input_tokens"] == 107
