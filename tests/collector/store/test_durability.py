"""Acknowledged means on the disk, and the loop does not wait for a slow one."""

import asyncio
import errno
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from spantally.problems import Problems
from spantally_collector.errors import Overloaded
from spantally_collector.store.database import LOG_BYTES, Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.group_commit import GroupCommit
from support.harness import to_protobuf
from support.outside import Listener, Service
from support.parts import program
from support.telemetry import call

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="watches fdatasync, which is how Linux flushes")


class Store:
    """Stores words, on a disk whose flushes the test holds back or fails."""

    def __init__(self, database):
        self.database, self.disk = database, Disk(database)
        self.commits = GroupCommit(self.commit, self.disk, Problems())
        self.groups, self.may_flush, self.is_failing = [], threading.Event(), False
        self.may_flush.set()

    def commit(self, words):
        with self.database.transaction():
            for word in words:
                self.database.put(word.lower(), 1)
        self.groups.append(words)

    def flush(self, _):
        assert self.may_flush.wait(30)
        if self.is_failing:
            raise OSError(errno.EIO, "Input/output error")


@pytest.fixture
def store(tmp_path, monkeypatch):
    with Database(tmp_path, "create") as database:
        made = Store(database)
        monkeypatch.setattr(os, "fdatasync", made.flush)
        with made.disk.running(fsync=True):
            yield made


def test_requests_that_come_during_a_flush_share_the_next(store):
    async def scenario():
        store.may_flush.clear()
        answers = []
        for word in "abc":
            answers.append(store.commits.submit(word))
            await asyncio.sleep(0.02)
        assert not any(answer.done() for answer in answers)
        answers.pop(1).cancel()
        store.may_flush.set()
        await asyncio.gather(*answers)

    asyncio.run(scenario())
    assert store.groups == [["a"], ["b", "c"]]


def test_a_group_waits_for_the_senders_of_the_last_one_and_a_lone_sender_for_nobody(store):
    async def scenario():
        store.commits.max_wait = 3600
        await store.commits.submit("a")
        await asyncio.gather(store.commits.submit("b"), store.commits.submit("c"))
        early = store.commits.submit("d")
        await asyncio.sleep(0.02)
        await asyncio.gather(early, store.commits.submit("e"))
        store.commits.max_wait = 0.01
        await store.commits.submit("f")

    asyncio.run(asyncio.wait_for(scenario(), 30))
    assert store.groups == [["a"], ["b", "c"], ["d", "e"], ["f"]]


def test_a_fault_with_one_request_costs_only_that_one(store):
    async def scenario():
        return await asyncio.gather(*map(store.commits.submit, ["a", None, "c"]), return_exceptions=True)

    first, second, third = asyncio.run(scenario())
    assert (first, type(second), third, store.groups) == (None, AttributeError, None, [["a"], ["c"]])


def test_the_loop_flushes_only_until_the_disk_turns_slow(store, monkeypatch):
    on_the_loop, is_slow = [], threading.Event()

    def flush(_):
        on_the_loop.append(threading.current_thread() is threading.main_thread())
        if is_slow.is_set():
            time.sleep(0.005)

    async def scenario():
        while not any(on_the_loop):
            await store.commits.submit("quick")
        is_slow.set()
        for _ in range(4):
            await store.commits.submit("slow")

    monkeypatch.setattr(os, "fdatasync", flush)
    asyncio.run(asyncio.wait_for(scenario(), 30))
    assert not any(on_the_loop[-3:])


def test_a_large_request_is_committed_at_once_and_answered_only_after_the_flush(store):
    async def scenario():
        store.may_flush.clear()
        answers = [store.commits.submit("a"), store.commits.submit("b", is_large=True), store.commits.submit(None, is_large=True)]
        assert store.groups == [["b"]]
        await asyncio.sleep(0.02)
        assert not any(answer.done() for answer in answers)
        store.may_flush.set()
        return await asyncio.gather(*answers, return_exceptions=True)

    first, second, third = asyncio.run(scenario())
    assert (first, second, type(third), store.groups) == (None, None, AttributeError, [["b"], ["a"]])


def test_after_a_failed_flush_nothing_is_acknowledged_until_the_log_is_written_anew(store):
    async def scenario():
        for word, store.is_failing in (("a", True), ("b", False)):
            with pytest.raises(Overloaded, match="Input/output error"):
                await store.commits.submit(word)
        await store.disk.checkpoint_if_due()
        await store.commits.submit("c")

    asyncio.run(scenario())
    assert store.database.get("c") == 1


def traced(service, *options):
    trace = service.data.parent / "trace"
    service.argv = [program("strace"), "-f", "--seccomp-bpf", "-y", "-o", str(trace), *options, *service.argv]
    return trace


def test_no_answer_leaves_before_its_flush(tmp_path):
    """Each flush is slowed, so that an answer that did not wait for it would be seen to come first."""
    service = Service(tmp_path, runs={"grace": "1h"})
    watched = ["-e", "trace=pwrite64,fdatasync,write,writev,sendto,sendmsg", "-e", "inject=fdatasync:delay_enter=30ms"]
    trace = traced(service, *watched, "-s", "9000")
    with service:
        for number, transport in enumerate(["grpc", "http/protobuf"] * 3):
            service.send(call("a", None, 100, {"user.id": f"user-{number}"}, trace=number), transport=transport)
    steps = {
        "w": r"pwrite64\(\d+<[^>]*-wal>",
        "(": r"fdatasync\(\d+<[^>]*-wal>",
        ")": r"fdatasync.*= 0",
        # HTTP's answer, or a frame with gRPC's empty message
        "A": r"socket:.*(HTTP/1.1 200.*x-protobuf|\\0\\0\\5\\0\\0\\0\\0\\0\\\d+\\0\\0\\0\\0\\0)",
    }
    seen = "".join(step for line in trace.read_text().splitlines() for step, form in steps.items() if re.search(form, line))
    before_each_answer = seen.split("A")[:-1]
    assert len(before_each_answer) == 6 and all(re.search(r"w\(w*\)w*$", part) for part in before_each_answer), seen


def test_under_constant_writes_the_log_stays_small_and_the_loop_never_flushes_a_slow_disk(tmp_path):
    service = Service(tmp_path, runs={"grace": "1h"}, forward={"endpoint": Listener().url}, redaction={"enabled": False})
    trace = traced(service, "-e", "trace=fsync,fdatasync", "-e", "inject=fdatasync:delay_enter=1ms")
    body = to_protobuf(call("a", None, 100, {"input.value": "x" * (1 << 18)}))

    def send(_):
        assert service.request("http", "POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"}).status == 200
        return (service.data / "spantally.db-wal").stat().st_size

    with service, ThreadPoolExecutor(4) as senders:
        (loop,) = psutil.Process(service.process.pid).children()
        at_start = len(trace.read_text().splitlines())
        sizes = list(senders.map(send, range(10 * LOG_BYTES // len(body))))
        flushers = {int(line.split()[0]) for line in trace.read_text().splitlines()[at_start:]}
    assert max(sizes) < 4 * LOG_BYTES
    assert flushers and loop.pid not in flushers
