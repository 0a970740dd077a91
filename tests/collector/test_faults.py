"""Kills, a full disk and a jumping clock, under load from real exporters. The totals must equal what was acknowledged."""

import os
import random
import subprocess
import threading
import time
from email.utils import parsedate_to_datetime
from pathlib import Path

import psutil
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from spantally_collector.server.service import steady_clock
from spantally_collector.store.database import Database
from support.outside import Listener, Service, eventually
from support.parts import missing

KILLS = int(os.environ.get("SPANTALLY_TEST_KILLS", 4))


class Load:
    """Each batch is sent until it is acknowledged, as a Collector with a queue would."""

    def __init__(self, service):
        self.acknowledged, self.refusals, self._is_stopping = [], 0, False
        quick = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 100)]
        exporters = (
            GrpcExporter(f"http://127.0.0.1:{service.ports['grpc']}", timeout=0.7, channel_options=tuple(quick)),
            HttpExporter(f"http://127.0.0.1:{service.ports['http']}/v1/traces", timeout=0.7),
        )
        self._threads = [threading.Thread(target=self._send, args=(exporter,), daemon=True) for exporter in exporters]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._is_stopping = True
        for thread in self._threads:
            thread.join(60)

    def _send(self, exporter):
        provider, pick = TracerProvider(), random.Random(type(exporter).__module__)
        provider.add_span_processor(SimpleSpanProcessor(made := InMemorySpanExporter()))
        while not self._is_stopping:
            made.clear()
            sizes = [pick.randint(1, 10**5) for _ in range(10)]
            for size in sizes:
                usage = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": size}
                with (
                    provider.get_tracer("app").start_as_current_span("run"),
                    provider.get_tracer("sdk").start_as_current_span("chat", attributes=usage),
                ):
                    pass
            for half in (made.get_finished_spans()[::2], made.get_finished_spans()[1::2]):
                while exporter.export(half) is not SpanExportResult.SUCCESS:
                    self.refusals += 1
                    time.sleep(0.05)
            self.acknowledged += sizes
            time.sleep(0.01)


def assert_nothing_lost_or_twice(service, load):
    expected = (len(load.acknowledged), sum(load.acknowledged))
    assert (service.settled("calls_total"), service.metric("input_tokens_total")) == expected
    (row,) = service.json("report")
    assert (row["calls"], row["input_tokens"]) == expected and expected[0] > 20


def test_kills_at_random_moments_with_a_dead_backend_and_changing_configs(tmp_path):
    pick = random.Random(KILLS)
    with Service(tmp_path, forward={"endpoint": Listener(lambda _: 503).url, "outbox_bytes": "1MB"}) as service:
        with Load(service) as load:
            for number in range(KILLS):
                time.sleep(pick.uniform(0.05, 1.2))
                service.reconfigure(metrics={"zero_for": "0s", "allow": {"service": [f"s{number}"]} if number % 2 else {}})
                service.crash_and_restart()
        assert_nothing_lost_or_twice(service, load)


@pytest.mark.skipif(not psutil.LINUX, reason="limits another process's file size, which needs Linux")
def test_failing_writes_get_a_retryable_answer_and_loses_nothing(tmp_path):
    with Service(tmp_path) as service:
        process = psutil.Process(service.process.pid)
        with Load(service) as load:
            eventually(lambda: len(load.acknowledged) > 50)
            process.rlimit(psutil.RLIMIT_FSIZE, (4096, psutil.RLIM_INFINITY))
            eventually(lambda: load.refusals > 3 and service.metric("problems_total", cause="store_failed"))
            reply = service.request("http", "POST", "/v1/traces", '{"resourceSpans": []}', {"Content-Type": "application/json"})
            assert reply.status == 200 and service.metric("refused_requests_total", cause="request_deferred") > 0
            process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
        assert_nothing_lost_or_twice(service, load)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "data").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "spantally-test", disk], capture_output=True).returncode:
        missing("mounting a small disk needs root, on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_loses_nothing_even_with_a_kill(tmp_path, small_disk):
    def is_refusing():
        return service.metric("refused_requests_total", cause="request_deferred") > 0

    with Service(tmp_path, forward={"endpoint": Listener().url}) as service:
        with Load(service) as load:
            eventually(lambda: service.metric("calls_total") > 50)
            with pytest.raises(OSError, match="No space left"):
                (small_disk / "filler").write_bytes(bytes(64 << 20))
            eventually(is_refusing)
            service.crash_and_restart()
            eventually(is_refusing)
            assert service.metric("calls_total") > 0 and service.api("report")
            (small_disk / "filler").unlink()
            before = len(load.acknowledged)
            eventually(lambda: len(load.acknowledged) > before + 50)
        assert_nothing_lost_or_twice(service, load)


def test_a_clock_that_jumps_both_ways_with_restarts_between(tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None) or missing("libfaketime is not installed")
    offset, service = tmp_path / "offset", Service(tmp_path)
    settings = [f"FAKETIME_TIMESTAMP_FILE={offset}", "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
    service.argv = ["env", f"LD_PRELOAD={library}", *settings, *service.argv]
    offset.write_text("+0")
    with service:
        with Load(service) as load:
            for days, restarts in ((3, False), (-3, False), (-400, True), (400, True), (0, True)):
                (tmp_path / "next").write_text(f"{days:+}d")
                (tmp_path / "next").replace(offset)
                if restarts:
                    service.crash_and_restart()
                shown = parsedate_to_datetime(service.request("web", "GET", "/healthz").headers["Date"]).timestamp()
                assert round((shown - time.time()) / 86400) == days
                before = service.metric("calls_total")
                eventually(lambda before=before: service.metric("calls_total") > before + 30)
        assert_nothing_lost_or_twice(service, load)


@pytest.mark.parametrize("jump", [-86400, 86400])
def test_waits_do_not_follow_a_jump_of_the_wall_clock(tmp_path, monkeypatch, jump):
    with Database(tmp_path, "create") as database:
        clock = steady_clock(database)
        before, wall = clock(), time.time
        database.put("clock", before)
        monkeypatch.setattr(time, "time", lambda: wall() + jump)
        assert 0 <= clock() - before < 3600
        assert steady_clock(database)() >= before
