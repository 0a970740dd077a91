"""Where runs are kept between visits."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from typing import Protocol

from spantally.model.record import View
from spantally.model.run import Change, Run


class Shelf(Protocol):
    def latest(self, keys: Collection[bytes]) -> dict[bytes, Run]:
        """The last part of each of these runs that it has."""

    def note_total(self, series: bytes, end: int, run: bytes, total: View) -> bytes | None:
        """Keeps a session's running total. If that is news, returns the key of the run with the next one."""

    def total_before(self, series: bytes, end: int) -> View | None: ...

    def save(self, changes: list[Change], now: float) -> None: ...


class MemoryShelf:
    def __init__(self) -> None:
        self.runs: dict[bytes, Run] = {}
        self.sealed: list[Run] = []
        self.totals: dict[bytes, list[tuple[int, bytes, View]]] = {}

    def latest(self, keys: Collection[bytes]) -> dict[bytes, Run]:
        return {key: self.runs[key] for key in keys if key in self.runs}

    def note_total(self, series: bytes, end: int, run: bytes, total: View) -> bytes | None:
        totals = self.totals.setdefault(series, [])
        place = bisect_left(totals, end, key=lambda entry: entry[0])
        if place < len(totals) and totals[place][0] == end:
            return None
        totals.insert(place, (end, run, total))
        return totals[place + 1][1] if place + 1 < len(totals) else None

    def total_before(self, series: bytes, end: int) -> View | None:
        totals = self.totals.get(series, [])
        place = bisect_left(totals, end, key=lambda entry: entry[0])
        return totals[place - 1][2] if place else None

    def save(self, changes: list[Change], now: float) -> None:
        for change in changes:
            run = change.run
            if (known := self.runs.get(run.key)) is not None and known.part < run.part:
                self.sealed.append(known)
            self.runs[run.key] = run

    def all_runs(self) -> Iterable[Run]:
        return (*self.sealed, *self.runs.values())
