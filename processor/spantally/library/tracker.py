"""What each trace has spent so far, in process, for decisions that cannot wait for an exporter's batch."""

import secrets
from collections import OrderedDict
from datetime import UTC, datetime
from threading import Lock
from typing import Any, Final

from spantally.accounting.engine import Engine, Work
from spantally.accounting.memory_store import MemoryStore
from spantally.library.sdk_spans import request_of_turn
from spantally.library.settings import DEFAULT, Runtime, Settings
from spantally.library.spend import read_records
from spantally.library.usage_report import UsageReport
from spantally.model.budget_context import BudgetContext, Spent, trace_context
from spantally.model.record import Record

MAX_TRACES: Final = 10_000
# Spans are read in batches, or when someone asks.
MAX_UNREAD: Final = 64

Id = str | int | bytes


def _id(given: Id, size: int) -> bytes:
    try:
        found = given.to_bytes(size) if isinstance(given, int) else bytes.fromhex(given) if isinstance(given, str) else given
    except (ValueError, OverflowError):
        found = b""
    if len(found) != size:
        raise ValueError(f"an id is {2 * size} hex digits, {size} bytes or an integer of that size, not {given!r:.50}")
    return found


class _Trace:
    __slots__ = ("engine", "store", "unresolved")

    def __init__(self) -> None:
        self.unresolved: list[Record] = []
        self.store = MemoryStore()
        self.engine: Engine | None = None  # most traces are never asked about

    def resolve(self, key: bytes, runtime: Runtime) -> Engine:
        engine = self.engine = self.engine or runtime.new_engine(self.store)
        if self.unresolved:
            engine.add(self.unresolved)
            self.unresolved = []
            engine.step(Work([key], is_final=True), 0)
        while self.store.revisits:
            engine.step(Work(revisits=[self.store.revisits.pop()], is_final=True), 0)
        return engine


class Tracker:
    """Safe to share between threads. Past `most_traces`, the trace that was least recently fed or asked about is dropped."""

    def __init__(self, settings: Settings = DEFAULT, most_traces: int = MAX_TRACES) -> None:
        self._runtime, self._most_traces = settings.runtime, most_traces
        self._traces: OrderedDict[bytes, _Trace] = OrderedDict()
        self._unread: list[Any] = []
        self._lock = Lock()

    def add_span(self, span: Any) -> None:
        """Takes a finished SDK span."""
        with self._lock:
            self._unread.append(span)
            if len(self._unread) >= MAX_UNREAD:
                self._read()

    def add_usage(self, trace_id: Id, report: UsageReport, span_id: Id | None = None) -> None:
        """Takes one call's usage, from `read_usage`. With the same `span_id` again, it replaces the earlier figure."""
        now = datetime.now(UTC).timestamp()
        at, trace = round(now * 1e9), _id(trace_id, 16)
        own = secrets.token_bytes(8) if span_id is None else _id(span_id, 8)
        if not any(trace) or not any(own):
            raise ValueError("an id cannot be all zeros: is a span being recorded?")
        if report.covers == "session":
            raise ValueError("this report is a session's running total: pass one turn's growth, from since()")
        # A turn that is fed directly has no calls below it, so it is one itself.
        request = request_of_turn(trace, own, report.attributes() | {"gen_ai.operation.name": "chat"}, at)
        with self._lock, self._runtime.lock:
            self._read()
            self._keep(self._runtime.requests.read("traces", request, False, now).records)

    def context(self, trace_id: Id, span_id: Id | None = None) -> BudgetContext:
        """The same keys as GET /api/v1/budget."""
        key, turn = _id(trace_id, 16), None if span_id is None else _id(span_id, 8)
        with self._lock, self._runtime.lock:
            self._read()
            if (trace := self._traces.get(key)) is None:
                return trace_context(Spent())
            self._traces.move_to_end(key)
            workspace = trace.resolve(key, self._runtime).workspace()
            run = workspace.run(key)
            return trace_context(Spent.of_run(workspace.totals(run)), workspace.call_of(run, turn) if turn else None, seen=True)

    def end_trace(self, trace_id: Id) -> None:
        """Frees a trace's memory early."""
        with self._lock:
            self._read()
            self._traces.pop(_id(trace_id, 16), None)

    def _read(self) -> None:
        if self._unread:
            spans, self._unread = self._unread, []
            with self._runtime.lock:
                self._keep(read_records(spans, self._runtime, datetime.now(UTC).timestamp()))

    def _keep(self, records: list[Record]) -> None:
        traces = self._traces
        for record in records:
            if record.run in traces:
                traces.move_to_end(record.run)
            else:
                traces[record.run] = _Trace()
            traces[record.run].unresolved.append(record)
        while len(traces) > self._most_traces:
            traces.popitem(last=False)
