"""The calls of the short runs that were resolved last. Most are forwarded just after, and so need not be read back."""

from typing import Final, final

from spantally.accounting.engine import Outcome
from spantally.accounting.run import Run
from spantally_collector.store.tombstones import Erasures

MAX_CALLS: Final = 12_000  # in each of two generations, with a run counting as one more


@final
class RecentRuns:
    def __init__(self, erasures: Erasures) -> None:
        self._erasures = erasures
        self._young: dict[bytes, Run] = {}
        self._old: dict[bytes, Run] = {}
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
            self._old.pop(run.key, None)
            if run.is_open and not run.summary.is_long:
                without_records = Run(run.key, True)
                without_records.calls, without_records.summary = run.calls, run.summary
                self._young[run.key] = without_records
                self._calls += len(run.calls) + 1
                if self._tombstones:  # one may be under way, and not have reached this run's parts
                    for call in run.calls.values():
                        call.labels = self._erasures.labels(call.labels)
            else:
                self._young.pop(run.key, None)

    def check(self, last_part: int, tombstones: int) -> None:
        """Starts afresh if anyone else has added to the log, or erased a name."""
        if last_part != self._last_part or tombstones != self._tombstones:
            self._young, self._old, self._calls = {}, {}, 0
            self._last_part, self._tombstones = last_part, tombstones

    def age(self) -> None:
        self._young, self._old, self._calls = {}, self._young, 0

    def get(self, key: bytes) -> Run | None:
        return self._young.get(key) or self._old.get(key)
