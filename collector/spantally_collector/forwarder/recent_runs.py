"""The short runs that were resolved last. Most are forwarded just after, and so need not be read back.

Runs are forwarded in about the order in which they are resolved, so a full cache keeps its oldest and takes no more.
"""

from typing import Final, final

from spantally.accounting.engine import Outcome
from spantally.accounting.run import Run
from spantally.annotations.notes import Sent
from spantally_collector.store.tombstones import Erasures

MAX_CALLS: Final = 48_000  # with a run counting as one more


@final
class RecentRun:
    def __init__(self, run: Run, sent: Sent | None) -> None:
        self.run = Run(run.key, True)  # without its records
        self.run.calls, self.run.summary = run.calls, run.summary
        self.sent = sent  # None if it has to be read
        self.records = len(run.records)
        self.size = len(run.calls) + 1


@final
class RecentRuns:
    def __init__(self, erasures: Erasures) -> None:
        self._erasures = erasures
        self._young: dict[bytes, RecentRun] = {}
        self._old: dict[bytes, RecentRun] = {}
        self._size = 0
        self._last_part = 0
        self._tombstones = 0

    def keep(self, outcome: Outcome) -> None:
        """Takes each step of the service, once it is committed."""
        new_parts = outcome.changes.new_parts
        if new_parts:
            self.check(new_parts[0].id - 1, self._tombstones)
            self._last_part = new_parts[-1].id
        for run in outcome.workspace.runs.values():
            self.drop(run.key)
            # A span leaves only after it is in the ledger, so none of a new run has.
            if run.is_open and self._add(run, Sent(run.key) if run.is_new() else None) and self._tombstones:
                for call in run.calls.values():  # an erasure may be under way, and not have reached this run's parts
                    call.labels = self._erasures.labels(call.labels)

    def keep_read(self, run: Run, sent: Sent) -> None:
        """Takes a run that had to be read, since more of its spans may follow. Only a step is sure to know all erasures."""
        if not self._tombstones:
            self._add(run, None if sent.is_long else sent)

    def _add(self, run: Run, sent: Sent | None) -> bool:
        if run.summary.is_long or self._size >= MAX_CALLS:
            return False
        recent = self._young[run.key] = RecentRun(run, sent)
        self._size += recent.size
        return True

    def check(self, last_part: int, tombstones: int) -> None:
        """Starts afresh if anyone else has added to the log, or erased a name."""
        if last_part != self._last_part or tombstones != self._tombstones:
            self.clear()
            self._last_part, self._tombstones = last_part, tombstones

    def clear(self) -> None:
        self._young, self._old, self._size = {}, {}, 0

    def age(self) -> None:
        """Drops the runs that it already had at the last call."""
        self._size -= sum([recent.size for recent in self._old.values()])
        self._young, self._old = {}, self._young

    def get(self, key: bytes) -> RecentRun | None:
        return self._young.get(key) or self._old.get(key)

    def drop(self, key: bytes) -> None:
        recent = self._young.pop(key, None) or self._old.pop(key, None)
        if recent is not None:
            self._size -= recent.size

    def drop_if_done(self, sent: Sent) -> None:
        recent = self.get(sent.run)
        if recent is not None and (sent.is_long or len(sent.spans) >= recent.records):
            self.drop(sent.run)

    def may_need_summary(self, key: bytes) -> bool:
        """False if its root is known to be on its way, and will carry it."""
        recent = self.get(key)
        return recent is None or recent.sent is None or recent.sent.has_root or not recent.run.summary.root
