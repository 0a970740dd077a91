#!/usr/bin/env python3
"""Times everything that users wait for, beside the comparison in compare.py, each at a small and a large size.

All of it takes about twenty minutes and 4 GB of disk. `--only` picks parts, and `--shrink` divides the sizes.
"""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import psutil
from compare import GRACE_S, SENDERS, cpu_seconds, peak_bytes, send_grpc  # it puts `support` on the path

# isort: split
import traffic
from big_ledger import build_ledger
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import set_span_in_context
from workload import ALLOWED, as_json, as_protobuf

import spantally
from spantally.otlp.signals import GRPC_PATHS
from support.outside import Books, Service, eventually
from support.servers import Postgres

SETTINGS = {"runs": {"grace": f"{GRACE_S}s"}, "metrics": {"allow": ALLOWED}}


def show(name, figure):
    print(f"  {name:66} {figure}", flush=True)


def timed(*arguments):
    """Seconds, CPU seconds and peak MiB of one command. A new interpreter starts it, since a child inherits its parent's peak."""
    code = (
        "import os, subprocess, sys, time; start = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); _, status, use = os.wait4(child.pid, 0);"
        "assert os.waitstatus_to_exitcode(status) in (0, 1);"
        "print([time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss >> 10])"
    )
    return json.loads(subprocess.check_output([sys.executable, "-c", code, sys.executable, *map(str, arguments)]))


def command(place, *arguments):
    return timed("-m", "spantally_collector", *arguments, "--config", place.config_file)


def resolved(service):
    time.sleep(GRACE_S + 0.5)
    eventually(lambda: service.metric("inbox_records") == 0, 600)


def ingest(service, bodies, pace=0):
    """CPU seconds, until all is in the ledger."""
    process = psutil.Process(service.process.pid)
    before = cpu_seconds(process)
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(lambda first: send_grpc(service.ports, paced(bodies[first::SENDERS], pace * SENDERS)), range(SENDERS)))
    resolved(service)
    return cpu_seconds(process) - before


def paced(items, seconds):
    start = time.perf_counter()
    for number, item in enumerate(items):
        time.sleep(max(0, start + number * seconds - time.perf_counter()))
        yield item


def mebibytes(service):
    return peak_bytes(psutil.Process(service.process.pid)) >> 20


def p99(seconds):
    return f"{statistics.quantiles(seconds, n=100, method='inclusive')[98] * 1000:.1f} ms"


def lasting(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Corners:
    def __init__(self, folder, shrink):
        self._folder, self._shrink = folder, shrink

    def sizes(self, large):
        return large // self._shrink // 10, large // self._shrink

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self._folder))

    def service(self, folder=None, **settings):
        return Service(folder or self.folder(), **SETTINGS | settings)

    def per_span(self, spans, service=None, pace=0):
        spans = list(spans)
        bodies, service = list(traffic.batches(spans)), service or self.service()
        with service:
            return ingest(service, bodies, pace) / len(spans) * 1e6, mebibytes(service)

    @cached_property
    def ledgers(self):
        folders = {calls: self.folder() for calls in self.sizes(10_000_000)}
        built = [(calls, folder, build_ledger(folder, calls)) for calls, folder in folders.items()]
        for folder in folders.values():
            timed("-m", "spantally_collector", "report", "--config", folder / "config.yaml")  # writes the day files
        return built

    def corpus(self):
        bodies = list(traffic.batches(traffic.usual(60_000 // self._shrink, with_prompts=True)))
        with self.service() as service:
            base = ingest(service, bodies) / sum(map(len, bodies))
        for copies in (2, 20):
            requests = list(traffic.corpus_copies(copies))
            with self.service() as service:
                before = cpu_seconds(process := psutil.Process(service.process.pid))
                for name, body in requests:
                    service.channel.unary_unary(f"/opentelemetry.proto.collector.{name}/Export")(body)
                resolved(service)
                cost = (cpu_seconds(process) - before) / sum(len(body) for _, body in requests)
            show(f"the corpus, {copies} times: per byte, against grpc-prompts", f"{cost / base:.2f}")

    def shapes(self):
        count = 100_000 // self._shrink
        base = statistics.median(self.per_span(traffic.usual(count))[0] for _ in range(3))
        show("an empty ledger", f"{base:.1f} us a span")

        def compare(name, found):
            show(name, f"{found[0] / base:.2f} times that, {found[1]} MiB")

        for calls, folder, _ in self.ledgers:
            compare(f"a ledger of {calls:,} calls", self.per_span(traffic.usual(count), self.service(folder)))
        for runs in self.sizes(100_000):
            spans = (span for span in traffic.without_roots(traffic.usual(runs * 17 // 2)))
            compare(f"{runs:,} open runs", self.per_span(spans))
        for size in self.sizes(100_000):
            compare(
                f"one run of {size:,} spans, over 20 s",
                self.per_span(traffic.as_one_run(traffic.usual(size)), pace=20 * 512 / size),
            )
        for tenants in (1000, 10_000):
            compare(f"{tenants:,} tenants", self.per_span(traffic.with_tenants(traffic.usual(count), tenants)))

    def growth(self):
        for size in self.sizes(1_000_000):
            spans, books = list(traffic.usual(size)), Books(self.folder())
            cost, memory = self.per_span(spans)
            show(f"ingest, {size:,} spans", f"{cost * len(spans) / 1e6:.1f} s of CPU, {memory} MiB")
            (file := books.folder / "otlp").write_bytes(b"".join(len(body).to_bytes(4) + body for body in traffic.batches(spans)))
            steps = {
                "import": ["import", file],
                "export": ["export"],
                "reprice": ["reprice", "--apply"],
                "reconcile": ["reconcile", file],
            }
            for name, arguments in steps.items():
                if name == "reprice":
                    books.configure(prices={"cards": [{"name": "deal", "discount_percent": 10}]})
                if name == "reconcile":
                    file.write_text("date,model,amount\n" + f"{datetime.now(UTC):%F},gpt-5,0.25\n" * (size // 10))
                seconds, _, memory = command(books, *arguments)
                show(f"{name}, {size:,} spans", f"{seconds:.1f} s, {memory} MiB")

    def importing(self):
        spans = list(traffic.usual(200_000 // self._shrink))
        for name, encode, content_type in (
            ("protobuf", as_protobuf, "application/x-protobuf"),
            ("JSON lines", as_json, "application/json"),
        ):
            bodies, books = list(traffic.batches(spans, encode)), Books(self.folder())
            with self.service() as service:
                before = cpu_seconds(process := psutil.Process(service.process.pid))
                for body in bodies:
                    service.request("http", "POST", "/v1/traces", body, {"Content-Type": content_type})
                resolved(service)
                received = cpu_seconds(process) - before
            (file := books.folder / "otlp").write_bytes(
                b"".join(body + b"\n" if encode is as_json else len(body).to_bytes(4) + body for body in bodies)
            )
            (nothing := books.folder / "nothing").write_text("{}")
            imported = command(books, "import", file)[1] - command(books, "import", nothing)[1]
            show(f"import of {name} against receiving it, each without its start", f"{imported / received:.2f}")

    @contextmanager
    def half_loaded(self, service):
        """Gives the list that each export's time is added to."""
        bodies = list(traffic.batches(traffic.usual(400_000 // self._shrink, seed=time.time_ns())))
        seconds_each = ingest(service, bodies[: len(bodies) // 8]) / (len(bodies) // 8)
        times, is_over = [], threading.Event()
        export = service.channel.unary_unary(GRPC_PATHS["traces"])

        def send():
            for body in paced(bodies[len(bodies) // 8 :], 2 * seconds_each):
                if not is_over.is_set():
                    times.append(lasting(lambda body=body: export(body)))
                else:
                    return

        with ThreadPoolExecutor(1) as pool:
            pool.submit(send)
            time.sleep(GRACE_S + 1)
            yield times
            is_over.set()

    def answers(self):
        for (calls, folder, _), series in zip(self.ledgers, self.sizes(50_000), strict=True):
            tenants = [f"t{number}" for number in range(series // 8)]
            with self.service(folder, metrics={"allow": {"tenant": tenants}}) as service:
                named = traffic.lone_calls(len(tenants), labels=lambda number: {"tenant.id": f"t{number - 1}"})
                ingest(service, list(traffic.batches(named)))
                with self.half_loaded(service) as times:
                    for _ in paced(range(3), 3):
                        service.get("/metrics")
                        service.get("/api/v1/report?by=tenant,agent,model&since=30d")
                show(f"an export at half rate, with {series:,} series and {calls:,} calls, p99", p99(times))

    def budgets(self):
        for calls, folder, run in self.ledgers:
            with self.service(folder) as service:
                connection = http.client.HTTPConnection("127.0.0.1", service.ports["web"])

                def ask(query, connection=connection):
                    connection.request("GET", f"/api/v1/budget?{query}")
                    reply = connection.getresponse()
                    reply.read()
                    return reply.status == 200

                show(
                    f"the first budget query for a tenant, {calls:,} calls",
                    f"{lasting(lambda: eventually(lambda: ask('tenant=tenant-1'), 900)):.1f} s",
                )
                for query in (f"trace_id={run}", "tenant=tenant-1"):
                    resolved(service)
                    time.sleep(GRACE_S)  # for runs that an earlier load left waiting
                    idle = [lasting(lambda query=query: ask(query)) for _ in range(2000)]
                    with self.half_loaded(service):
                        busy = [lasting(lambda query=query: ask(query)) for _ in paced(range(400), 0.02)]
                    show(f"a budget by {query.partition('=')[0]}, p99: idle, and at half rate", f"{p99(idle)}, {p99(busy)}")

    def reading(self):
        week = f"since={datetime.now(UTC) - timedelta(days=6):%F}&tz=Europe/Paris"
        named = "".join(f"&where=tenant=tenant-{number}" for number in range(5))
        first_view = [
            "about",
            f"report?{week}",
            f"report?{week}&by=tenant&top=100",
            f"runs?{week}",
            f"report?{week}&by=day",
            f"report?{week}&by=day,tenant{named}",
        ]
        for calls, folder, run in self.ledgers:
            service, start = self.service(folder), time.perf_counter()
            with service:
                show(f"{calls:,} calls: serve until ready", f"{time.perf_counter() - start:.2f} s")
                show(
                    "the page's first view, its requests one after another",
                    f"{sum(lasting(lambda path=path, service=service: service.api(path)) for path in first_view):.2f} s",
                )
                month = ["report", "--by", "tenant,agent,model", "--since", "30d"]
                for name, arguments in {
                    "a month's report by tenant, agent and model": month,
                    "explain": ["explain", run],
                    "status": ["status"],
                }.items():
                    show(name, f"{command(service, *arguments)[0]:.2f} s")
                show("a day's report by user", f"{command(service, 'report', '--by', 'user', '--since', '1d')[0]:.2f} s")

    def starting(self):
        for name, arguments in {
            "spantally --help": ["-m", "spantally_collector", "--help"],
            "import spantally": ["-c", "import spantally"],
        }.items():
            show(name, f"{statistics.median(timed(*arguments)[0] for _ in range(5)):.2f} s")
        with self.service() as service:
            before = cpu_seconds(process := psutil.Process(service.process.pid))
            time.sleep(20)
            show("idle", f"{(cpu_seconds(process) - before) / 20:.2%} of a core, {mebibytes(service)} MiB")

    def library(self):
        spantally.spend_of(as_protobuf(list(traffic.usual(500))))
        for size in self.sizes(50_000):
            provider, spans, open_spans = TracerProvider(), list(traffic.usual(size)), {}
            provider.add_span_processor(SimpleSpanProcessor(made := InMemorySpanExporter()))
            tracers = {span.scope: provider.get_tracer(span.scope) for span in spans}
            start = time.process_time()
            for span in reversed(spans):
                parent = set_span_in_context(open_spans[span.parent]) if span.parent else None
                open_spans[span.id] = tracers[span.scope].start_span(
                    span.name, parent, attributes=span.attributes, start_time=span.start
                )
            for span in spans:
                open_spans[span.id].end(span.end)
            creating, finished, tracker = time.process_time() - start, made.get_finished_spans(), spantally.Tracker()

            def track(finished=finished, tracker=tracker):
                for span in finished:
                    tracker.add_span(span)
                    if span.parent is None:
                        tracker.context(span.context.trace_id)

            spend = lasting(lambda finished=finished: spantally.spend_of(finished))
            show(
                f"{size:,} spans: spend_of and the tracker, against creating them",
                f"{spend / creating:.2f}, {lasting(track) / creating:.2f}",
            )

    def disk(self):
        for size in self.sizes(500_000):
            with self.service(runs={"grace": f"{GRACE_S}s", "remember": "5s"}) as service:
                ingest(service, list(traffic.batches(traffic.usual(size))))
                time.sleep(12)
                calls = service.metric("calls_total")
                service.run("backup", copy := self.folder())
            show(
                f"{calls:,.0f} calls with their records forgotten, without free pages",
                f"{(copy / 'spantally.db').stat().st_size / calls:.0f} bytes a call",
            )

    def fsync(self):
        for size, count in ((512, 100_000 // self._shrink), (1, 8000 // self._shrink)):
            spans = list(traffic.usual(count))
            bodies = list(traffic.batches(spans, size=size))
            for is_on in (False, True):
                with self.service(ledger={"fsync": is_on}) as service:
                    export = service.channel.unary_unary(GRPC_PATHS["traces"])
                    before = cpu_seconds(process := psutil.Process(service.process.pid))
                    answer = statistics.median(lasting(partial(export, body)) for body in bodies)
                    resolved(service)
                    cost = (cpu_seconds(process) - before) / len(spans)
                show(f"requests of {size}, with fsync {is_on}", f"{cost * 1e6:.0f} us a span, answered in {answer * 1000:.2f} ms")

    def fleet(self):
        bodies = list(traffic.batches(traffic.usual(200_000 // self._shrink)))
        with Postgres() as postgres:
            os.environ["SPANTALLY_POSTGRES_URL"] = postgres.url
            with self.service(ledger={"postgres": {}}) as service:
                before = cpu_seconds(process := psutil.Process(service.process.pid))
                ingest(service, bodies)
                eventually(lambda: service.metric("replica_backlog") == 0, 600)
                cost, calls = cpu_seconds(process) - before, service.metric("calls_total")
                show("an instance that copies to PostgreSQL", f"{cost / calls * 1e6:.0f} us a call, {mebibytes(service)} MiB")
                show("its data folder, with records", f"{service.metric('store_bytes') / calls:.0f} bytes a call")
                show(
                    f"the fleet's report over {calls:,.0f} calls",
                    f"{command(service, 'report', '--by', 'tenant,agent,model')[0]:.2f} s",
                )
            import psycopg

            with psycopg.connect(postgres.url) as connection:
                for table in ("calls", "runs"):
                    (size,) = connection.execute(f"SELECT pg_total_relation_size('spantally.{table}')").fetchone()
                    show(f"PostgreSQL's table {table}", f"{size / calls:.0f} bytes a call")


PARTS = (
    "starting",
    "library",
    "corpus",
    "reading",
    "shapes",
    "answers",
    "budgets",
    "growth",
    "importing",
    "disk",
    "fsync",
    "fleet",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shrink", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corners = Corners(Path(scratch), options.shrink)
        for part in options.only:
            print(part, flush=True)
            getattr(corners, part)()
