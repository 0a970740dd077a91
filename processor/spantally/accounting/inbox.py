"""Records that are acknowledged and not yet resolved. Most runs arrive within one grace, and are then visited only once."""

from collections.abc import Container, Iterable, Mapping
from typing import Final

from spantally.model.record import Record

# Past this, the oldest runs are visited early. That costs a second visit, never a wrong number.
MOST_RECORDS: Final = 200_000
# A run that is never quiet is visited after this many graces.
PATIENCE: Final = 1.5
# A visit costs as much as the whole run, so a large run waits this long for each record that it has, or until it has grown.
SECONDS_PER_RECORD: Final = 5e-4
GROWTH: Final = 3
LARGEST_STEP: Final = 60_000
LARGE_RUN: Final = 5000
MOST_LARGE_RUNS: Final = 10_000
LATEST: Final = 2000  # the records that are searched for a root, which ends last
MOST_TIED_RECORDS: Final = 5000


class Inbox:
    def __init__(self) -> None:
        self.runs: dict[bytes, list[Record]] = {}  # in order of their oldest records
        self.size = 0
        self.latest = 0.0  # when the newest record arrived
        self.has_shrunk = False
        self._large: dict[bytes, int] = {}

    def add(self, records: list[Record]) -> None:
        runs = self.runs
        for record in records:
            if (known := runs.get(record.run)) is None:
                runs[record.run] = [record]
            else:
                # Equal ids share their memory.
                record.run = known[-1].run
                if record.parent == known[-1].parent:
                    record.parent = known[-1].parent
                known.append(record)
        self.size += len(records)
        self.latest = records[-1].arrived if records else self.latest

    def due(self, now: float, grace: float) -> list[bytes]:
        keys, surplus = [], self.size - MOST_RECORDS
        for key, records in self.runs.items():
            waited = now - records[0].arrived
            if surplus <= 0 and len(records) < LARGEST_STEP:
                if waited < grace:
                    break
                is_quiet = now - records[-1].arrived >= grace
                if not is_quiet and waited < grace * PATIENCE:
                    continue
                if (stored := self._large.get(key)) and self._can_wait(records, stored, waited, is_quiet):
                    continue
            keys.append(key)
            surplus -= len(records)
        return keys

    @staticmethod
    def _can_wait(records: list[Record], stored: int, waited: float, is_quiet: bool) -> bool:
        return (
            len(records) < min(stored * GROWTH, LARGEST_STEP)
            and waited < stored * SECONDS_PER_RECORD
            and not (is_quiet and any(not record.parent for record in records[-LATEST:]))
        )

    def peek(self, keys: Iterable[bytes], most_records: int, ties: Mapping[bytes, set[bytes]] = {}) -> dict[bytes, list[Record]]:
        """Draws on `keys` until it has enough records for one transaction. A run brings the waiting runs that it is tied to."""
        batch: dict[bytes, list[Record]] = {}
        for first in keys:
            queue = [first]
            for key in queue:
                if key not in batch and (key is first or most_records > -MOST_TIED_RECORDS):
                    records = batch[key] = self.runs.get(key, [])
                    most_records -= len(records) or 8
                    if key in ties:
                        queue += [other for other in ties[key] if self.is_behind(other, 0)]
            if most_records <= 0:
                break
        return batch

    def remove(self, keys: Iterable[bytes]) -> None:
        pop = self.runs.pop
        self.size -= sum([len(pop(key, ())) for key in keys])
        self.has_shrunk = True

    def is_behind(self, key: bytes, arrived: float) -> bool:
        """Whether the ledger lacks some of a run's records. Of a large run, only those up to `arrived` are worth a visit."""
        return key in self.runs and (key not in self._large or self.runs[key][0].arrived <= arrived)

    def bearing_on(self, dimension: str, value: str, since: float) -> list[bytes]:
        """The runs whose records from `since` on could add spend to a value. One that names another value cannot."""
        return [
            key
            for key, records in self.runs.items()
            if records[-1].arrived >= since and any(record.labels.get(dimension, value) == value for record in records)
        ]

    def note_size(self, key: bytes, records: int) -> None:
        if len(self._large) >= MOST_LARGE_RUNS:
            self._large.clear()
        self._large[key] = records

    def oldest(self, but: Container[bytes] = ()) -> float | None:
        return next((records[0].arrived for key, records in self.runs.items() if key not in but), None)
