"""Finds parts by the keys of spantally/model/keys.py. Every method works inside its caller's transaction.

The keys of runs, response ids and threads are scattered, so each would dirty a page of the table `keys` for itself. They are
appended to `key_batches` instead, a row for each step, and are merged into `keys` when many have gathered. Whoever asks looks in
both. A merge takes several steps, and starts afresh after a restart.
"""

from collections.abc import Collection
from typing import Final, final

from librt.strings import BytesWriter, write_i64_le

from spantally.model import keys
from spantally_collector.store.recent_keys import SLICES, RecentKeys
from spantally_collector.store.tables import Tables

# Either starts a merge.
MAX_RECENT_KEYS: Final = 128_000
MAX_BATCHES: Final = 2000

_INSERT: Final = "INSERT INTO keys VALUES {} ON CONFLICT DO NOTHING"
_DAYS: Final = f"""
    WITH RECURSIVE used (key) AS (
        SELECT (SELECT min(key) FROM keys WHERE key >= ?)
        UNION ALL
        SELECT (SELECT min(key) FROM keys WHERE key > (used.key | {keys.LOW_MASK})) FROM used WHERE used.key <= ?
    )
    SELECT key FROM used WHERE key <= ?
"""


def _is_batched(key: int) -> bool:
    kind = key >> keys.KIND_SHIFT
    return kind == keys.RUN or kind == keys.RESPONSE or kind == keys.THREAD


@final
class _Merge:
    def __init__(self, recent: RecentKeys) -> None:
        self.last_batch = recent.batches[-1]
        self.count = len(recent)
        self.next_slice = 0


@final
class KeyIndex:
    def __init__(self, tables: Tables, max_recent: int = MAX_RECENT_KEYS) -> None:
        self._tables = tables
        self._max_recent = max_recent
        self._cached = RecentKeys()
        self._merge: _Merge | None = None

    def clear(self) -> None:
        self._cached, self._merge = RecentKeys(), None

    def _recent(self) -> RecentKeys:
        """Another process may have added batches, or merged them."""
        ends = "SELECT (SELECT min(part) FROM key_batches), (SELECT max(part) FROM key_batches)"
        first, last = self._tables.execute(ends).fetchone()
        if self._cached.batches and self._cached.batches[0] != first:
            self.clear()
        known = self._cached.batches[-1] if self._cached.batches else 0
        if last is not None and last > known:
            query = "SELECT part, pairs FROM key_batches WHERE part > ? ORDER BY part"
            for number, pairs in self._tables.execute(query, (known,)).fetchall():
                self._cached.add_batch(number, pairs)
        return self._cached

    def find(self, wanted: Collection[int], most: int = 0) -> dict[int, list[int]]:
        """The batches come first, since a merge moves keys from them to the table."""
        recent = self._recent()
        found: dict[int, list[int]] = {}
        low, high = keys.last_key(keys.DEPENDENT), 0
        for key in wanted:
            low, high = min(low, key), max(high, key)
            parts = recent.parts_of(key, most)
            if parts is not None:
                found[key] = parts
        if len(wanted) == 1 or (low <= high and self.nearest(low, high) is not None):
            for key, part in self._merged(wanted, most):
                found.setdefault(key, []).append(part)
        return {key: parts if len(parts) == 1 else sorted(set(parts))[-most:] for key, parts in found.items()}

    def _merged(self, wanted: Collection[int], most: int) -> list[tuple[int, int]]:
        query = "SELECT keys.key, part FROM {} AS wanted CROSS JOIN keys WHERE keys.key = wanted.value"
        limit = len(wanted) + 4 * most
        rows: list[tuple[int, int]] = self._tables.with_numbers(f"{query} LIMIT {limit}" if most else query, wanted).fetchall()
        if most and len(rows) == limit:  # some key may have very many
            query = "SELECT key, part FROM keys WHERE key = ? ORDER BY part DESC LIMIT ?"
            rows = [row for key in set(wanted) for row in self._tables.execute(query, (key, most)).fetchall()]
        return rows

    def parts_between(self, first: int, last: int) -> set[int]:
        parts = set(self._recent().parts_between(first, last))
        rows = self._tables.execute("SELECT part FROM keys WHERE key BETWEEN ? AND ?", (first, last)).fetchall()
        return parts.union([part for (part,) in rows])

    def nearest(self, start: int, end: int) -> int | None:
        """Of the keys in the table, which has all of those kinds that are never batched."""
        query = f"SELECT key FROM keys WHERE key BETWEEN ? AND ? ORDER BY key {'ASC' if start <= end else 'DESC'} LIMIT 1"
        found = self._tables.execute(query, sorted((start, end))).fetchone()
        return int(found[0]) if found else None

    def days(self, kind: int) -> list[int]:
        recent = self._recent().days(kind)
        rows = self._tables.execute(_DAYS, (keys.first_key(kind), keys.last_key(kind), keys.last_key(kind))).fetchall()
        return sorted({*recent, *[key >> keys.HIGH_SHIFT & keys.HIGH_MASK for (key,) in rows]})

    def add(self, pairs: list[int], last_new_part: int | None) -> None:
        """Takes each key followed by its part. A batch goes by the id of its step's last new part, and needs one."""
        batch = BytesWriter()
        direct: list[int] = []
        for at in range(0, len(pairs), 2):
            if last_new_part is not None and _is_batched(pairs[at]):
                write_i64_le(batch, pairs[at])
                write_i64_le(batch, pairs[at + 1])
            else:
                direct.append(pairs[at])
                direct.append(pairs[at + 1])
        self._tables.insert_flat(_INSERT, 2, direct)
        if len(batch):
            self._tables.execute("INSERT INTO key_batches VALUES (?, ?)", (last_new_part, batch.getvalue()))
            recent = self._recent()
            if len(recent) >= self._max_recent or len(recent.batches) >= MAX_BATCHES:
                self._merge_slice(recent)

    def merge_up_to(self, part: int) -> None:
        """Before parts are deleted: the keys of this one, and of all before it, are in the table afterwards."""
        recent = self._recent()
        while recent.batches and recent.first_part <= part:
            self._merge_slice(recent)
            recent = self._recent()

    def _merge_slice(self, recent: RecentKeys) -> None:
        merge = self._merge = self._merge or _Merge(recent)
        self._tables.insert_flat(_INSERT, 2, recent.slice(merge.next_slice, merge.count))
        merge.next_slice += 1
        if merge.next_slice == SLICES:
            self._tables.execute("DELETE FROM key_batches WHERE part <= ?", (merge.last_batch,))
            self.clear()
