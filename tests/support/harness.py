"""Drives spantally from outside, on loopback: OTLP/JSON documents in, scraped samples and forwarded spans out."""

import base64
import contextlib
import gzip
import hashlib
import http.client
import itertools
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import grpc
import yaml
from google.protobuf.json_format import MessageToDict, ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

# top-level key: (scopes key, records key, HTTP path, gRPC service, message)
SIGNALS = {
    "resourceSpans": ("scopeSpans", "spans", "/v1/traces", "trace.v1.TraceService", ExportTraceServiceRequest),
    "resourceLogs": ("scopeLogs", "logRecords", "/v1/logs", "logs.v1.LogsService", ExportLogsServiceRequest),
    "resourceMetrics": ("scopeMetrics", "metrics", "/v1/metrics", "metrics.v1.MetricsService", ExportMetricsServiceRequest),
}
CORPUS = Path(__file__).parent.parent / "corpus"
CASES = sorted(folder.name for folder in CORPUS.iterdir() if folder.is_dir())
COMMAND = f"{shlex.quote(sys.executable)} -m spantally_collector"
ID_FIELDS = ("traceId", "spanId", "parentSpanId")
ID_ATTRIBUTE = re.compile(r"(session|conversation|prompt|request|response|turn|thread|run)[._]?id$", re.IGNORECASE)


def load_case(folder):
    requests = [
        json.loads(line) for line in gzip.decompress((folder / "otlp.jsonl.gz").read_bytes()).splitlines() if line.strip()
    ]
    return [request for request in requests if signal_of(request)], json.loads(
        (folder / "truth.json").read_text(encoding="utf-8")
    )


def signal_of(request):
    return next((key for key in SIGNALS if key in request), None)


def records(request):
    key = signal_of(request)
    scopes_key, records_key, *_ = SIGNALS[key]
    for resource in request[key]:
        for scope in resource.get(scopes_key, []):
            for record in scope.get(records_key, []):
                yield resource, scope, record


def attributes(record):
    return {item["key"]: next(iter(item.get("value", {}).values()), None) for item in record.get("attributes", [])}


def split(requests):
    """Returns one request for each span and log record, in order. Metrics are left out."""
    singles = []
    for request in requests:
        key = signal_of(request)
        scopes_key, records_key, *_ = SIGNALS[key]
        if key != "resourceMetrics":
            singles += [
                {key: [{**resource, scopes_key: [{**scope, records_key: [record]}]}]}
                for resource, scope, record in records(request)
            ]
    return singles


def batch(singles, at_most):
    """Joins neighbouring requests of one signal until about `at_most` requests a signal are left."""
    size = max(1, -(-len(singles) // at_most))
    chunks = [singles[start : start + size] for start in range(0, len(singles), size)]
    return [
        {key: found}
        for chunk in chunks
        for key in SIGNALS
        if (found := [item for single in chunk for item in single.get(key, [])])
    ]


def map_ids(node, convert):
    if isinstance(node, dict):
        return {
            key: convert(key, value) if key in ID_FIELDS and value else map_ids(value, convert) for key, value in node.items()
        }
    return [map_ids(item, convert) for item in node] if isinstance(node, list) else node


def retag(requests, tenant):
    """Returns a copy that looks like another run of the same program: its own tenant, trace ids, session ids and request ids."""

    def fresh(text):
        return hashlib.md5((tenant + text.lower()).encode()).hexdigest()

    def rename(node):
        if isinstance(node, dict) and ID_ATTRIBUTE.search(str(node.get("key"))) and node.get("value", {}).get("stringValue"):
            node["value"]["stringValue"] += "-" + fresh("")[:6]
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            rename(child)

    copies = map_ids(requests, lambda key, value: fresh(value) if key == "traceId" and value.strip("0") else value)
    rename(copies)
    for request in copies:
        for resource in request[signal_of(request)]:
            resource.setdefault("resource", {}).setdefault("attributes", []).append(
                {"key": "conformance.tenant", "value": {"stringValue": tenant}}
            )
    return copies


def to_protobuf(request):
    document = map_ids(request, lambda _, value: base64.b64encode(bytes.fromhex(value)).decode())
    return ParseDict(document, SIGNALS[signal_of(request)][4](), ignore_unknown_fields=True).SerializeToString()


# Below the ports that the system hands out, and apart from those of the other test workers.
_PORTS = itertools.cycle(range(12_000 + os.getpid() % 19, 32_000, 19))


def free_port():
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]


class Sidecar:
    """One `spantally serve` process with its config and data in `folder`."""

    def __init__(self, command, config, folder):
        self.ports = {name: free_port() for name in ("grpc", "http", "web")}
        self.config_file, self.log = folder / "config.yaml", folder / "serve.log"
        listen = {name: f"127.0.0.1:{port}" for name, port in self.ports.items()}
        metrics = {"zero_for": "0s", **config.get("metrics", {})}
        self.config_file.write_text(
            yaml.safe_dump({**config, "metrics": metrics, "listen": listen, "data_dir": str(folder / "data")})
        )
        self.argv = [*shlex.split(command), "serve", "--config", str(self.config_file)]

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.argv, stdout=log, stderr=log, start_new_session=True)
        deadline = time.monotonic() + 30
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise SystemExit(f"spantally did not get ready:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.05)
        self.channel = grpc.insecure_channel(f"127.0.0.1:{self.ports['grpc']}")
        self.connection = http.client.HTTPConnection("127.0.0.1", self.ports["http"], timeout=30)
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def crash_and_restart(self):
        self.__exit__()
        self.channel.close()
        self.__enter__()

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.ports["web"], timeout=30)
        connection.request("GET", path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()

    def is_ready(self):
        try:
            return self.get("/readyz")[0] == 200
        except OSError:
            return False

    def export(self, request, transport):
        """Sends one request; returns None if it was accepted, else the refusal."""
        _, _, path, service, _ = SIGNALS[signal_of(request)]
        if transport == "grpc":
            try:
                self.channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")(
                    to_protobuf(request), timeout=30, wait_for_ready=True
                )
            except grpc.RpcError as error:
                return f"gRPC {error.code().name}: {error.details()}"
            return None
        if transport == "http/json":
            body, headers = json.dumps(request).encode(), {"Content-Type": "application/json"}
        else:
            body, headers = (
                gzip.compress(to_protobuf(request), 1),
                {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"},
            )
        self.connection.request("POST", path, body, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        self.connection.close()  # the next request reconnects, so a server's idle time-out cannot fail it
        return None if reply.status == 200 else f"HTTP {reply.status}: {text[:200]!r}"

    def settled_samples(self, timeout_s=30):
        deadline = time.monotonic() + timeout_s
        while True:
            samples = [sample for family in text_string_to_metric_families(self.get("/metrics")[1]) for sample in family.samples]
            pending = [sample.value for sample in samples if sample.name == "spantally_pending_calls"]
            if pending and not any(pending):
                return samples
            if time.monotonic() > deadline:
                raise SystemExit(f"spantally_pending_calls is {pending or 'missing'} after {timeout_s} s")
            time.sleep(0.5)


class Backend:
    """An OTLP/HTTP protobuf backend that keeps the spans it is sent."""

    def __init__(self):
        self.bodies, self.encodings, self.last_arrival = [], set(), time.monotonic()
        backend = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def chunks(self):
                while size := int(self.rfile.readline() or b"0", 16):
                    yield self.rfile.read(size + 2)[:-2]
                self.rfile.readline()

            def do_POST(self):
                length = self.headers["Content-Length"]
                body = self.rfile.read(int(length)) if length else b"".join(self.chunks())
                if self.path == "/v1/traces":
                    backend.encodings.add(self.headers.get("Content-Encoding"))
                    backend.bodies.append(gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body)
                    backend.last_arrival = time.monotonic()
                self.send_response(200)
                self.send_header("Content-Type", "application/x-protobuf")
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        # The sidecar is killed in mid-request on purpose, so a cut connection or body is no news.
        server.handle_error = lambda *_: isinstance(sys.exception(), (ConnectionError, EOFError)) or traceback.print_exc()
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def spans_once_quiet(self, quiet_s):
        time.sleep(quiet_s)
        while time.monotonic() - self.last_arrival < quiet_s:
            time.sleep(0.2)
        documents = [MessageToDict(ExportTraceServiceRequest.FromString(body)) for body in self.bodies]
        documents = map_ids(documents, lambda _, value: base64.b64decode(value).hex())
        return [span for document in documents if document for _, _, span in records(document)]
