"""The short runs that were resolved last. Most are forwarded just after, and so need not be read back."""

from typing import Final, final

from spantally.accounting.engine import Outcome
from spantally.accounting.run import Run
from spantally.annotations.notes import Sent
from spantally_collector.store.tombstones import Erasures

MAX_CALLS: Final = 16_000  # in each of two generations, with a run counting as one more


@final
class RecentRun:
    def __init__(self, run: Run, sent: Sent | None) -> None:
        self.run = Run(run.key, True)  # without its records
        self.run.calls, self.run.summary = run.calls, run.summary
        self.sent = sent  # None if it has to be read


@final
class RecentRuns:
    def __init__(self, erasures: Erasures) -> None:
        self._erasures = erasures
        self._young: dict[bytes, RecentRun] = {}
        self._old: dict[bytes, RecentRun] = {}
        self._calls = 0
        self._last_part = 0
        self._tombstones = 0

    def keep(self, outcome: Outcome) -> None:
        """Takes each step of the service, once it is committed."""
        new_parts = outcome.changes.new_parts
        if new_parts:
            self.check(new_parts[0].id - 1, self._tombstones)
            self._last_part = new_parts[-1].id
        if self._calls > MAX_CALLS:
            self.age()
        for run in outcome.workspace.runs.values():
            self.drop(run.key)
            if run.is_open and not run.summary.is_long:
                # A span leaves only after it is in the ledger, so none of a new run has.
                self._young[run.key] = RecentRun(run, Sent(run.key) if run.is_new() else None)
                self._calls += len(run.calls) + 1
                if self._tombstones:  # an erasure may be under way, and not have reached this run's parts
                    for call in run.calls.values():
                        call.labels = self._erasures.labels(call.labels)

    def check(self, last_part: int, tombstones: int) -> None:
        """Starts afresh if anyone else has added to the log, or erased a name."""
        if last_part != self._last_part or tombstones != self._tombstones:
            self.clear()
            self._last_part, self._tombstones = last_part, tombstones

    def clear(self) -> None:
        self._young, self._old, self._calls = {}, {}, 0

    def age(self) -> None:
        self._young, self._old, self._calls = {}, self._young, 0

    def get(self, key: bytes) -> RecentRun | None:
        return self._young.get(key) or self._old.get(key)

    def drop(self, key: bytes) -> None:
        if self._young.pop(key, None) is None:
            self._old.pop(key, None)

    def may_need_summary(self, key: bytes) -> bool:
        """False if its root is known to be on its way, and will carry it."""
        recent = self.get(key)
        return recent is None or recent.sent is None or recent.sent.has_root or not recent.run.summary.root
