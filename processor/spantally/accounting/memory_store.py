"""A store in memory, for the library."""

from collections.abc import Collection

from spantally.accounting.store import Changes
from spantally.encoding.names import MemoryNames
from spantally.model.keys import HIGH_MASK, HIGH_SHIFT, KIND_SHIFT
from spantally.model.part import Part, Revisit
from spantally.model.run_summary import RunSummary


class MemoryStore:
    def __init__(self) -> None:
        self.dictionary = MemoryNames()
        self.log: dict[int, Part] = {}
        self.revisits: list[Revisit] = []
        self._keys: dict[int, dict[int, list[int]]] = {}  # by kind
        self._summaries: dict[bytes, RunSummary] = {}
        self._slots: dict[int, list[tuple[int, int, bytes]]] = {}

    def last_part(self) -> int:
        return len(self.log)

    def parts(self, ids: Collection[int]) -> list[Part]:
        return [self.log[number] for number in ids]

    def find(self, keys: Collection[int], most: int = 0) -> dict[int, list[int]]:
        return {key: found[-most:] for key in keys if (found := self._keys.get(key >> KIND_SHIFT, {}).get(key))}

    def nearest_key(self, start: int, end: int) -> int | None:
        between = [key for key in self._keys.get(start >> KIND_SHIFT, ()) if min(start, end) <= key <= max(start, end)]
        return min(between, key=lambda key: abs(key - start), default=None)

    def days(self, kind: int) -> list[int]:
        return list({key >> HIGH_SHIFT & HIGH_MASK for key in self._keys.get(kind, ())})

    def summaries(self, runs: Collection[bytes]) -> dict[bytes, RunSummary]:
        return {run: self._summaries[run] for run in runs if run in self._summaries}

    def slots(self, after: dict[int, int]) -> list[tuple[int, int, bytes]]:
        return [row for slot, last in after.items() if last < len(self.log) for row in self._slots.get(slot, ()) if row[1] > last]

    def revision(self, digest: str) -> str | None:
        return None  # its settings never change

    def reduced_days(self) -> Collection[int]:
        return ()

    def save(self, changes: Changes) -> None:
        self.log.update((part.id, part) for part in changes.new_parts)
        for part in changes.changed_parts:
            part.has_changed = False
        for key, number in zip(changes.keys[::2], changes.keys[1::2], strict=True):
            known = self._keys.setdefault(key >> KIND_SHIFT, {}).setdefault(key, [])
            if number not in known[-1:]:
                known.append(number)
        for slot, views in changes.slots.items():
            self._slots.setdefault(slot, []).append((slot, len(self.log), views))
        self._summaries.update(changes.summaries)
        self.revisits += changes.revisits
