"""Records that are acknowledged and not yet resolved. Most runs arrive within one grace, and are then resolved only once."""

from collections.abc import Iterator
from typing import Final, final

from spantally.model.record import Record

# Past this, the oldest runs are resolved early. That costs a second look at them, never a wrong number.
MAX_INBOX_RECORDS: Final = 120_000
# A run that is never quiet is resolved after this many graces.
MAX_GRACES: Final = 1.5
MAX_RUNS_OF_AN_ID: Final = 8


def stamp(records: list[Record], arrived: float) -> None:
    """The inbox and the journal rely on records arriving in order of this time."""
    for record in records:
        record.arrived = arrived


@final
class Inbox:
    def __init__(self) -> None:
        self.runs: dict[bytes, list[Record]] = {}  # in order of their oldest records
        self.size = 0
        self.views = 0  # and aggregates
        self.latest = 0.0  # when the newest record arrived
        self._by_id: dict[str, bytes] = {}  # the provider's ids, and the first run that has each
        self._shared_ids: dict[str, list[bytes]] = {}  # those that several runs have

    def add(self, record: Record) -> None:
        known = self.runs.get(record.run)
        if known is None:
            self.runs[record.run] = [record]
        else:
            # Equal ids share their memory.
            last = known[-1]
            record.run = last.run
            if record.parent == last.parent:
                record.parent = last.parent
            known.append(record)
        self.size += 1
        self.latest = record.arrived
        view = record.view
        if view is not None:
            self.views += 1
            for text in view.ids:
                first = self._by_id.setdefault(text, record.run)
                if first != record.run:
                    runs = self._shared_ids.setdefault(text, [first])
                    if record.run not in runs and len(runs) < MAX_RUNS_OF_AN_ID:
                        runs.append(record.run)

    def runs_with(self, response_id: str, is_waiting: bool) -> list[bytes] | None:
        """`is_waiting` if the view that asks is in the inbox itself, so that one run alone can only be its own."""
        runs = self._shared_ids.get(response_id) if self._shared_ids else None
        if runs is None and not is_waiting and response_id in self._by_id:
            return [self._by_id[response_id]]
        return runs

    def remove(self, taken: dict[bytes, int]) -> None:
        """Takes how many records to drop from the front of each run."""
        is_out_of_order = False
        for key, count in taken.items():
            records = self.runs[key]
            for place in range(count):
                view = records[place].view
                if view is not None:
                    self.views -= 1
                    for text in view.ids:
                        self._by_id.pop(text, None)
                        if self._shared_ids:
                            self._shared_ids.pop(text, None)
            self.size -= count
            if count == len(records):
                del self.runs[key]
            else:
                del records[:count]
                is_out_of_order = True
        if is_out_of_order:
            self.runs = dict(sorted(self.runs.items(), key=_oldest_first))

    def due(self, now: float, grace: float) -> list[bytes]:
        run_keys: list[bytes] = []
        surplus = self.size - MAX_INBOX_RECORDS
        for key, records in self.runs.items():
            waited = now - records[0].arrived
            if surplus <= 0:
                if waited < grace:
                    break
                if now - records[-1].arrived < grace and waited < grace * MAX_GRACES:
                    continue
            run_keys.append(key)
            surplus -= len(records)
        return run_keys

    def batch(self, run_keys: Iterator[bytes], most_records: int) -> list[bytes]:
        """Draws on `run_keys` until it has enough records for one step."""
        batch: list[bytes] = []
        for key in run_keys:
            records = self.runs.get(key)
            if records is not None:
                batch.append(key)
                most_records -= len(records)
                if most_records <= 0:
                    break
        return batch

    def bearing_on(self, dimension: str, value: str, since: float) -> list[bytes]:
        """The runs whose records from `since` on could add spend to a value. One that names another value cannot."""
        return [
            key
            for key, records in self.runs.items()
            if records[-1].arrived >= since and any(record.labels.get(dimension, value) == value for record in records)
        ]

    def oldest(self, but: dict[bytes, int] | None = None) -> float | None:
        for key, records in self.runs.items():
            if but is None or key not in but:
                return records[0].arrived
        return None


def _oldest_first(item: tuple[bytes, list[Record]]) -> float:
    return item[1][0].arrived
