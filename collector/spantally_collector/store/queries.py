"""A ledger as reports see it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Final

from spantally.model.call import Call
from spantally.model.times import DAY
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter, Group, Ranking, Slice
from spantally_collector.store.columnar import slicing
from spantally_collector.store.columnar.duck import Duck, QueryFailed
from spantally_collector.store.columnar.folder import Folder
from spantally_collector.store.columnar.manifest import Manifest, check, read_manifest
from spantally_collector.store.columnar.snapshot import Snapshot
from spantally_collector.store.columnar.writing import update
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.run_log import read_parts

WRITER_SECONDS: Final = 10  # a writer keeps readers out only while it renames files
POSITIONS_AT_ONCE: Final = 10_000


class LedgerSource:
    """It starts DuckDB only when a question needs it. For further queries, see columnar/snapshot.py."""

    def __init__(self, ledger: Ledger, folder: Path, manifest: Manifest, dimensions: Collection[str], stack: ExitStack) -> None:
        self.ledger = ledger
        self.calls_kept_since: int = ledger.tables.get("calls_kept_since") or 0
        self._folder, self._manifest, self._dimensions, self._stack = folder, manifest, dimensions, stack

    @cached_property
    def snapshot(self) -> Snapshot:
        duck = self._stack.enter_context(closing(Duck()))
        return Snapshot(duck, self.ledger, self._folder, check(self._folder, self._manifest, self.ledger), self._dimensions)

    def slices(self, by: Sequence[str], where: Sequence[Filter], period: Period) -> Iterator[Slice]:
        return slicing.slices(self.snapshot, by, where, period)

    def changes(
        self, by: Sequence[str], where: Sequence[Filter], period: Period, after: int, up_to: int | None = None
    ) -> Iterator[tuple[str, Slice]]:
        up_to = self.ledger.last_part() if up_to is None else up_to
        return slicing.changes(self.snapshot, by, where, period, after, up_to) if after < up_to else iter(())

    def groups(self, ranking: Ranking) -> Iterator[Group]:
        return slicing.Ranker(self.snapshot, ranking).groups()

    def leaders(self, ranking: Ranking, count: int) -> list[tuple[str, ...]]:
        return slicing.Ranker(self.snapshot, ranking).leaders(count)[0]

    def values(self, dimension: str, where: Sequence[Filter], period: Period, limit: int) -> list[str]:
        return slicing.values_of(self.snapshot, dimension, where, period, limit)

    def first_call(self, since: int) -> int | None:
        for day in self.snapshot.days(Period(since)):
            entries = self.snapshot.entries(period=Period(max(since, day * DAY), (day + 1) * DAY))
            ((first,),) = self.snapshot.duck.run(f"SELECT epoch_us(min(called_at)) FROM {entries}")
            if first is not None:
                return int(first) * 1000
        return None

    def calls(self, where: Sequence[Filter], period: Period) -> Iterator[Call]:
        query = f"SELECT DISTINCT position FROM {self.snapshot.entries(where, period)} WHERE sign = 1 ORDER BY position"
        found = self.snapshot.duck.stream(query)
        while positions := [position for (position,) in islice(found, POSITIONS_AT_ONCE)]:
            for call in (call for part in read_parts(self.ledger, positions) for call in part.entries):
                is_wanted = call.is_current and call.is_spend() and period.since <= call.at < period.until
                if is_wanted and all(test.holds(call) for test in where):
                    yield call


@contextmanager
def reading(ledger: Ledger, folder: Folder, dimensions: Collection[str], max_backlog: int | None = 0) -> Iterator[LedgerSource]:
    """One unchanging view. The day files are first brought up to date if they lack more parts than `max_backlog`, if it is given.

    Call it outside a transaction.
    """
    if max_backlog is not None:
        with suppress(OSError, QueryFailed):  # as on a full disk: what the files lack is read from the log
            update(folder, ledger, max_backlog)
    with ExitStack() as stack:
        with ExitStack() as lock:
            manifest = read_manifest(folder.path) if lock.enter_context(folder.reading(WRITER_SECONDS)) else Manifest()
            if manifest.days:
                stack.push(lock.pop_all())
        stack.enter_context(ledger.tables.transaction("DEFERRED"))
        yield LedgerSource(ledger, folder.path, manifest, dimensions, stack)
