#!/usr/bin/env python3
"""Sends input past ordinary use to a service that is killed beyond 512 MiB or five minutes, and checks what it counted.

It takes about ten minutes. `--only` picks trials, and `--shrink` divides the sizes.
"""

import argparse
import gzip
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import grpc
import psutil
from compare import SENDERS, cpu_seconds, peak_bytes, send_grpc  # it puts `support` on the path

# isort: split
import traffic
from workload import as_protobuf

from spantally.otlp.encode import field
from spantally.otlp.signals import GRPC_PATHS
from spantally_collector.store.database import Database
from support.outside import Service, eventually

MAX_BYTES = 512 << 20
MAX_SECONDS = 300
ONE_TRACE = b"\1" * 16
EXPORT = GRPC_PATHS["traces"]
PROTOBUF, JSON = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/json"}
WAITS = {"grace": "2s", "remote_wait": "4s", "max_wait": "4s"}


@contextmanager
def capped(name, **settings):
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), **{"runs": WAITS, **settings}) as service:
        process, start, is_over = psutil.Process(service.process.pid), time.monotonic(), threading.Event()

        def watch():
            while not is_over.wait(0.01) and process.memory_info().rss < MAX_BYTES and time.monotonic() < start + MAX_SECONDS:
                pass
            if not is_over.is_set():
                print(f"  {name}: killed at its cap", flush=True)
                process.kill()

        threading.Thread(target=watch, daemon=True).start()
        before = cpu_seconds(process)
        try:
            yield service
            print(f"  {name:58} {cpu_seconds(process) - before:6.1f} s of CPU {peak_bytes(process) >> 20:4} MiB", flush=True)
        finally:
            is_over.set()


def send(service, bodies):
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(lambda first: send_grpc(service.ports, bodies[first::SENDERS]), range(SENDERS)))


def reported(service):
    eventually(lambda: service.metric("inbox_records") == 0, MAX_SECONDS)
    return sum(row["input_tokens"] for row in service.api("report"))


def counts_all(name, spans, **settings):
    expected = 0

    def tallied():
        nonlocal expected
        for span in spans:
            if span.attributes.get("gen_ai.operation.name") == "chat":
                expected += span.attributes["gen_ai.usage.input_tokens"]
            yield span

    bodies = list(traffic.batches(tallied()))
    with capped(name, **settings) as service:
        send(service, bodies)
        assert reported(service) == expected


def one_trace(million):
    counts_all(f"{million:,} calls in one trace", traffic.lone_calls(million, trace=ONE_TRACE))


def chain(million):
    counts_all(f"a chain {million // 10:,} deep", traffic.lone_calls(million // 10, trace=ONE_TRACE, is_chain=True))


def cycles(million):
    size = million // 10
    for length in (2, size):
        spans = traffic.lone_calls(size, trace=ONE_TRACE, is_chain=True)
        closed = (span if at % length else span._replace(parent=(at + length).to_bytes(8)) for at, span in enumerate(spans))
        counts_all(f"{size:,} spans in cycles of {length:,}", closed)


def session(million):
    counts_all(f"{million:,} runs in one session", traffic.lone_calls(million, labels=lambda _: {"session.id": "s"}))


def tenants(million):
    counts_all(f"{million:,} tenants", traffic.lone_calls(million, labels=lambda number: {"tenant.id": f"t{number}"}))


def open_runs(million):
    spans = traffic.without_roots(traffic.usual(million * 17 // 20))
    counts_all(f"{million // 10:,} open runs", spans, runs={"grace": "2s"}, metrics={"allow": {"task_class": ["never sent"]}})


def long_labels(million):
    spans = list(traffic.lone_calls(million // 1000, labels=lambda number: {"tenant.id": f"{'x' * 2**20}{number}"}))
    with capped(f"{len(spans):,} tenants with names of a megabyte") as service:
        send(service, list(traffic.batches(spans, size=16)))
        assert reported(service) and len(service.api("report?by=tenant")) == len(spans)


def overflow(million):
    def send_all(count, cost):
        usage = {"gen_ai.usage.input_tokens": count, "gen_ai.usage.output_tokens": count, "gen_ai.usage.cost": cost}
        spans = traffic.lone_calls(size, labels=lambda _: usage)
        send(service, list(traffic.batches(span._replace(trace=count.to_bytes(8) + span.id) for span in spans)))

    size = million // 10
    with capped(f"{size:,} calls at the largest count and cost, and past them") as service:
        send_all(10**9, 10**7)
        send_all(2**63 - 1, "1e308")
        assert reported(service) == service.settled("input_tokens_total") == size * 10**9
        assert sum(float(row["cost"]) for row in service.api("report")) == size * 10**7


def requests(_):
    large = as_protobuf(list(traffic.lone_calls(1, labels=lambda _: {"input.value": "x" * (63 << 20)})))
    bomb = gzip.compress(bytes(1 << 30), 1)

    def over_grpc(body, **options):
        try:
            return service.channel.unary_unary(EXPORT)(body, **options) or "OK"
        except grpc.RpcError as error:
            return error.code().name

    def over_http(body, headers):
        return service.request("http", "POST", "/v1/traces", body, headers).status

    with capped("the largest requests, 16 at once; gzip bombs; deep JSON") as service, ThreadPoolExecutor(16) as pool:
        assert {"OK"} <= {*pool.map(over_grpc, [large] * 16), over_grpc(large)} <= {"OK", "UNAVAILABLE"}
        assert {200} <= {*pool.map(over_http, [large] * 16, [PROTOBUF] * 16), over_http(large, PROTOBUF)} <= {200, 503}
        assert set(pool.map(over_http, [bomb] * 16, [PROTOBUF | {"Content-Encoding": "gzip"}] * 16)) == {413}
        assert over_grpc(bytes(1 << 30)) == over_grpc(bytes(1 << 30), compression=grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
        assert over_http(b'{"x":' + b"[" * (60 << 20), JSON) == 400
        assert reported(service) > 0


def small_spans(million):
    """The most records that a request can hold. Another sender goes on meanwhile."""
    count, other = million * 3 // 2, as_protobuf(list(traffic.lone_calls(1)))
    spans = (
        field(2, field(1, ONE_TRACE[:8] + (n // 5).to_bytes(8)) + field(2, (n + 1).to_bytes(8)) + field(5, b"GET /"))
        for n in range(count)
    )
    bodies = {200: field(1, field(2, b"".join(spans))), 400: field(1, field(2, field(2, b"") * (30 * million)))}
    with (
        capped(f"one request of {count:,} spans, and one of 20 times as many empty ones") as service,
        ThreadPoolExecutor() as pool,
    ):
        longest = 0
        for status, body in bodies.items():
            answer = pool.submit(service.request, "http", "POST", "/v1/traces", body, PROTOBUF)
            while not answer.done():
                start = time.monotonic()
                send_grpc(service.ports, [other])
                longest = max(longest, time.monotonic() - start)
                time.sleep(0.1)
            assert answer.result().status == status
    print(f"    another sender's longest wait: {longest:.2f} s")


def connections(_):
    """More than the limit on each port: some silent, and some that stop within their request."""
    openings = {
        "http": b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{",
        "grpc": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0",
    }
    limits = {"request_timeout": "5s", "idle_timeout": "5s"}
    with capped("4,500 slow or idle connections on each OTLP port", limits=limits) as service, ExitStack() as held:
        for port, opening in openings.items():
            for number in range(4500):
                with suppress(OSError):
                    connection = held.enter_context(socket.create_connection(("127.0.0.1", service.ports[port]), 10))
                    connection.sendall(opening if number % 2 else b"")
        process = psutil.Process(service.process.pid)
        eventually(lambda: process.num_fds() < 100, 60)
        send(service, list(traffic.batches(traffic.lone_calls(10))))
        assert reported(service) > 0


def steady(million):
    """Ten thousand spans a second, with caps that they pass."""
    bodies, sizes = list(traffic.batches(traffic.usual(million * 3 // 2))), []
    with capped(f"{len(bodies) * 512 // 10_000} s of steady load", runs={"remember_bytes": "16MiB"}) as service:
        export, start = service.channel.unary_unary(EXPORT), time.monotonic()
        for number, body in enumerate(bodies, 1):
            time.sleep(max(0, start + number * 0.0512 - time.monotonic()))
            export(body)
            if number % (len(bodies) // 6) == 0:
                sizes.append(peak_bytes(psutil.Process(service.process.pid)) >> 20)
        with Database(service.data) as database:
            (kept,) = database.execute("SELECT total(idle_bytes) FROM parts").fetchone()
    print(f"    the peak after each sixth: {sizes} MiB; idle records kept under a cap of 16 MiB: {kept / 2**20:.0f} MiB")


TRIALS = {
    trial.__name__: trial
    for trial in (
        requests,
        small_spans,
        connections,
        long_labels,
        overflow,
        chain,
        cycles,
        one_trace,
        session,
        tenants,
        open_runs,
        steady,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--shrink", type=int, default=1)
    options = parser.parse_args()
    for name in options.only:
        TRIALS[name](1_000_000 // options.shrink)
