"""Records that are acknowledged and not yet resolved. Most runs arrive within one grace, and are then resolved only once.

They wait encoded, each run's together. As objects they would take ten times the memory, and be slow to reach again.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Final, final

from spantally.accounting.waiting_ids import WaitingIds
from spantally.compact_json import json_bytes
from spantally.encoding.names import Names
from spantally.encoding.records import EncodedRecords, RecordDecoder, encode_records
from spantally.model.record import Record

# Past this load, the oldest runs are resolved early. That costs a second look at them, never a wrong number.
MAX_LOAD: Final = 450_000
RUN_WEIGHT: Final = 3  # a run takes as much memory as this many records
# A run that is never quiet is resolved after this many graces.
MAX_GRACES: Final = 1.5


def stamp(records: list[Record], arrived: float) -> None:
    """The inbox and the journal rely on records arriving in order of this time."""
    for record in records:
        record.arrived = arrived


@final
class Inbox:
    def __init__(self, names: Names) -> None:
        self.runs: dict[bytes, EncodedRecords] = {}  # what the next step takes of each, in order of their oldest records
        self.size = 0
        self.views = 0  # and aggregates
        self.latest = 0.0  # when the newest record arrived
        self._later: dict[bytes, list[EncodedRecords]] = {}  # of the runs that have too many for one step
        self._ids = WaitingIds()
        self._names = names
        self._decoder = RecordDecoder(names)

    def add(self, record: Record, step_records: int) -> None:
        key = record.run
        waiting = self.runs.get(key)
        if waiting is None:
            waiting = EncodedRecords(key)
            self.runs[key] = waiting
        elif waiting.count >= step_records or (self._later and key in self._later):
            later = self._later.setdefault(key, [])
            if not later or later[-1].count >= step_records:
                later.append(EncodedRecords(key))
            waiting = later[-1]
        waiting.add(record, self._names)
        self.size += 1
        self.latest = record.arrived
        view = record.view
        if view is not None:
            self.views += 1
            for text in view.ids:
                self._ids.add(text, waiting.run, self.runs)

    def load(self) -> int:
        """The memory that it takes, in records."""
        return self.size + RUN_WEIGHT * len(self.runs)

    def decode(self, waiting: EncodedRecords) -> list[Record]:
        return self._decoder.decode(waiting.data(), waiting.run, waiting.labels.sets())

    def has_later(self, key: bytes) -> bool:
        """Whether a run has more records than one step takes."""
        return key in self._later

    def runs_with(self, id_digest: int, is_waiting: bool) -> list[bytes] | None:
        """`is_waiting` if the view that asks is in the inbox itself, so that one run alone can only be its own."""
        runs = self._ids.runs_with(id_digest, is_waiting)
        return None if runs is None else [key for key in runs if key in self.runs]

    def remove(self, taken: Collection[bytes]) -> None:
        """Drops what a step takes of these runs."""
        is_out_of_order = False
        for key in taken:
            waiting = self.runs.pop(key)
            self.size -= waiting.count
            self.views -= waiting.views
            later = self._later.get(key) if self._later else None
            if later is not None:
                self.runs[key] = later.pop(0)
                is_out_of_order = True
                if not later:
                    del self._later[key]
        if is_out_of_order:
            self.runs = dict(sorted(self.runs.items(), key=_oldest_first))
        self._ids.age(self.oldest(), self.latest)

    def rewrite(self, change: Callable[[list[Record]], list[Record]]) -> None:
        """`change` may give records other labels."""
        for key, waiting in self.runs.items():
            self.runs[key] = self._rewritten(waiting, change)
        for key, later in self._later.items():
            self._later[key] = [self._rewritten(waiting, change) for waiting in later]

    def _rewritten(self, waiting: EncodedRecords, change: Callable[[list[Record]], list[Record]]) -> EncodedRecords:
        changed = encode_records(change(self.decode(waiting)), waiting.run, self._names)
        changed.first_arrived, changed.last_arrived = waiting.first_arrived, waiting.last_arrived
        return changed

    def due(self, now: float, grace: float) -> list[bytes]:
        run_keys: list[bytes] = []
        surplus = self.load() - MAX_LOAD
        for key, waiting in self.runs.items():
            waited = now - waiting.first_arrived
            if surplus <= 0:
                if waited < grace:
                    break
                if now - waiting.last_arrived < grace and waited < grace * MAX_GRACES:
                    continue
            run_keys.append(key)
            surplus -= waiting.count + RUN_WEIGHT
        return run_keys

    def batch(self, run_keys: Iterator[bytes], most_records: int) -> list[bytes]:
        """Draws on `run_keys` until it has enough records for one step."""
        batch: list[bytes] = []
        for key in run_keys:
            waiting = self.runs.get(key)
            if waiting is not None:
                batch.append(key)
                most_records -= waiting.count
                if most_records <= 0:
                    break
        return batch

    def bearing_on(self, dimension: str, value: str, since: float) -> list[bytes]:
        """The runs whose records from `since` on could add spend to a value. One that names another value cannot."""
        name, pair = json_bytes(dimension) + b":", json_bytes({dimension: value})[1:-1]
        return [
            key
            for key, waiting in self.runs.items()
            if key in self._later or (waiting.last_arrived >= since and _may_have(waiting, name, pair))
        ]

    def oldest(self, but: Collection[bytes] = ()) -> float | None:
        for key, waiting in self.runs.items():
            if key not in but:
                return waiting.first_arrived
        return None


def _may_have(waiting: EncodedRecords, name: bytes, pair: bytes) -> bool:
    """Whether some record has this pair in its labels' JSON, or lacks the name there."""
    for place, text in enumerate(waiting.labels.texts):
        if place != waiting.origin_place and (pair in text or name not in text):
            return True
    return False


def _oldest_first(item: tuple[bytes, EncodedRecords]) -> float:
    return item[1].first_arrived
