"""The ledger in a database: the accounting's store, and the log that everything else follows.

Every method works inside its caller's transaction.
"""

from collections.abc import Collection
from typing import Final

from spantally.accounting.store import Changes
from spantally.encoding.records import RecordDecoder
from spantally.model import keys
from spantally.model.part import Part, Revisit
from spantally.model.run_summary import RunSummary
from spantally.model.sums import Sums, add_by_currency
from spantally_collector.store.dictionary import Dictionary
from spantally_collector.store.key_index import KeyIndex
from spantally_collector.store.part_codec import COLUMNS, WIDTH, decode_part, encode_parts
from spantally_collector.store.shared_rows import SharedRows
from spantally_collector.store.summary_codec import decode_summary, decode_sums, encode_summary, encode_sums
from spantally_collector.store.tables import Tables

# In SQLite, a piece of an empty blob is NULL.
_WITHOUT_RECORDS: Final = COLUMNS.replace(", records", ", coalesce(substr(records, 1, 0), records)")
_REWRITTEN: Final = ("due", "first_at", "last_at", "marks", "counting", "labels", "entries", "records")
_REWRITE: Final = (
    f"INSERT INTO parts ({COLUMNS}) VALUES {{}} "
    f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _REWRITTEN)}"
)


class Ledger:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.dictionary = Dictionary(SharedRows(tables))
        self.keys = KeyIndex(tables)
        self._decoder = RecordDecoder(self.dictionary)
        self._stored_revisions: set[str] = set()
        tables.on_rollback += [self.dictionary.clear, self.keys.clear, self._stored_revisions.clear]

    def last_part(self) -> int:
        return int(self.tables.get("last_part") or 0)

    def parts(self, ids: Collection[int], with_records: bool = True) -> list[Part]:
        columns = COLUMNS if with_records else _WITHOUT_RECORDS
        rows = self.tables.with_numbers(f"SELECT {columns} FROM parts WHERE id IN (SELECT value FROM {{}}) ORDER BY id", ids)
        return [decode_part(row, self._decoder, self.dictionary) for row in rows.fetchall()]

    def parts_after(self, cursor: int, most_bytes: int, only_with_entries: bool = False) -> tuple[list[Part], int]:
        """The log from a position on, and the position that this reaches. With `only_with_entries`, records are left out."""
        end = self.last_part()
        columns = _WITHOUT_RECORDS if only_with_entries else COLUMNS
        wanted = "AND marks <> ''" if only_with_entries else ""
        query = f"SELECT {columns} FROM parts WHERE id > ? AND id <= ? {wanted} ORDER BY id LIMIT 64"
        parts: list[Part] = []
        while rows := self.tables.execute(query, (cursor, end)).fetchall():
            for row in rows:
                parts.append(decode_part(row, self._decoder, self.dictionary))
                cursor = row[0]
                most_bytes -= sum(map(len, row[-3:]))
                if most_bytes <= 0:
                    return parts, cursor
        return parts, max(cursor, end)

    def parts_between(
        self, since: int, until: int, cursor: int, end: int, most_entries: int, only_current: bool = True
    ) -> tuple[list[int], int]:
        """The next parts after `cursor`, up to `end`, that may have calls in these times, and the position that they reach."""
        end = min(end, cursor + 20 * most_entries)
        query = """SELECT id, length(marks) FROM parts
                   WHERE id > ? AND id <= ? AND last_at >= ? AND first_at < ? AND marks LIKE ? ORDER BY id LIMIT ?"""
        ids: list[int] = []
        marks = "%1%" if only_current else "_%"
        for number, entries in self.tables.execute(query, (cursor, end, since, until, marks, most_entries)).fetchall():
            ids.append(number)
            if (most_entries := most_entries - entries) <= 0:
                return ids, number
        return ids, end

    def cursor(self, follower: str) -> int | None:
        """How far a follower has read the log. Nothing past any cursor is forgotten or expires."""
        found: int | None = (self.tables.get("cursors") or {}).get(follower)
        return found

    def move_cursor(self, follower: str, position: int | None) -> None:
        """None for a follower that is no longer configured."""
        cursors = {**(self.tables.get("cursors") or {}), follower: position}
        self.tables.put("cursors", {name: found for name, found in cursors.items() if found is not None})

    def followed_up_to(self) -> int:
        return int(min([self.last_part(), *(self.tables.get("cursors") or {}).values()]))

    def find(self, wanted: Collection[int], most: int = 0) -> dict[int, list[int]]:
        return self.keys.find(wanted, most)

    def nearest_key(self, start: int, end: int) -> int | None:
        return self.keys.nearest(start, end)

    def days(self, kind: int) -> list[int]:
        return self.keys.days(kind)

    def summaries(self, runs: Collection[bytes]) -> dict[bytes, RunSummary]:
        rows = self.tables.select_in("SELECT run, summary FROM summaries WHERE run IN ({})", runs)
        return {run: decode_summary(summary) for run, summary in rows}

    def slots(self, after: dict[int, int]) -> list[tuple[int, int, bytes]]:
        rows: list[tuple[int, int, bytes]] = []
        by_last: dict[int, list[int]] = {}
        for slot, last in after.items():
            by_last.setdefault(last, []).append(slot)
        for last, slots in by_last.items():
            query = "SELECT slot, part, views FROM slots WHERE slot IN (SELECT value FROM {}) AND part > ?"
            rows += self.tables.with_numbers(query, slots, (last,)).fetchall()
        return rows

    def revision(self, digest: str) -> str | None:
        found = self.tables.execute("SELECT settings FROM revisions WHERE digest = ?", (digest,)).fetchone()
        return str(found[0]) if found else None

    def reduced_days(self) -> Collection[int]:
        return set(self.tables.get("reduced_days") or ())

    def due(self, now: float, most_entries: int) -> list[int]:
        """Some of the parts in which a wait is over."""
        query = "SELECT id, length(marks) FROM parts WHERE due > 0 AND due <= ? ORDER BY due LIMIT ?"
        ids: list[int] = []
        for number, entries in self.tables.execute(query, (now, most_entries // 4)).fetchall():
            ids.append(number)
            if (most_entries := most_entries - entries) <= 0:
                break
        return ids

    def revisits(self, after: int, most: int) -> list[Revisit]:
        query = "SELECT run, part, parent, since, id FROM revisits WHERE id > ? ORDER BY id LIMIT ?"
        return [Revisit(*row) for row in self.tables.execute(query, (after, most)).fetchall()]

    def postpone(self, parts: list[int], due: float) -> None:
        for number in parts:
            self.tables.execute("UPDATE parts SET due = ? WHERE id = ?", (due, number))

    def shorten_waits(self, latest: float) -> None:
        self.tables.execute("UPDATE parts SET due = ? WHERE due > 0 AND due > ?", (latest, latest))

    def gauge(self, name: str) -> dict[str, Sums]:
        """`pending` or `excess`, by currency."""
        return decode_sums(self.tables.get(name))

    def count_idle_bytes(self, more: int) -> None:
        if more:
            self.tables.put("idle_bytes", (self.tables.get("idle_bytes") or 0) + more)

    def save(self, changes: Changes) -> None:
        tables = self.tables
        if changes.new_parts:
            last = changes.new_parts[-1].id
            values, idle_bytes = encode_parts(changes.new_parts, changes.encoded, self.dictionary)
            tables.insert_flat(f"INSERT INTO parts ({COLUMNS}) VALUES {{}}", WIDTH, values)
            tables.put("last_part", last)
            self.count_idle_bytes(idle_bytes)
            slots = [value for slot, views in changes.slots.items() for value in (slot, last, views)]
            tables.insert_flat("INSERT INTO slots (slot, part, views) VALUES {}", 3, slots)
            self.save_revisions(changes.revisions)
        self.keys.add(changes.keys, changes.new_parts[-1].id if changes.new_parts else None)
        if changes.changed_parts:
            self._rewrite(changes.changed_parts)
        summaries = [value for run, summary in changes.summaries.items() for value in (run, encode_summary(summary))]
        tables.insert_flat(
            "INSERT INTO summaries VALUES {} ON CONFLICT (run) DO UPDATE SET summary = excluded.summary", 2, summaries
        )
        for run, due in changes.hastened.items():
            of_run = "SELECT part FROM keys WHERE key = ?"
            tables.execute(
                f"UPDATE parts SET due = ? WHERE due > ? AND id IN ({of_run})", (due, due, keys.run_key(keys.LONG_RUN, run))
            )
        if changes.finished_revisits:
            tables.with_numbers("DELETE FROM revisits WHERE id IN (SELECT value FROM {})", changes.finished_revisits)
        revisits = [value for one in changes.revisits for value in (one.run, one.part, one.parent, one.since)]
        tables.insert_flat("INSERT INTO revisits (run, part, parent, since) VALUES {}", 4, revisits)
        self._move_gauge("pending", changes.pending)
        self._move_gauge("excess", changes.excess)

    def save_revisions(self, texts: dict[str, str]) -> None:
        for digest in texts.keys() - self._stored_revisions:
            self.tables.execute("INSERT INTO revisions VALUES (?, ?) ON CONFLICT DO NOTHING", (digest, texts[digest]))
            self._stored_revisions.add(digest)

    def _rewrite(self, parts: list[Part]) -> None:
        kept = [part for part in parts if part.records or part.entries]
        self.tables.insert_flat(_REWRITE, WIDTH, encode_parts(kept, {}, self.dictionary)[0])
        self.delete([(part.id, part.run) for part in parts if not (part.records or part.entries)])

    def delete(self, parts: list[tuple[int, bytes]]) -> None:
        """Takes each part's id and run. Its other keys lead nowhere from then on, until retention sweeps them."""
        if not parts:
            return
        ids = [number for number, _ in parts]
        self.keys.merge_up_to(max(ids))
        rows = self.tables.with_numbers("DELETE FROM parts WHERE id IN (SELECT value FROM {}) RETURNING idle_bytes", ids)
        self.count_idle_bytes(-sum(size for (size,) in rows.fetchall()))
        runs = {run for _, run in parts}
        # A long run's first keys are how its summary is found.
        runs -= {run for (run,) in self.tables.select_in("SELECT run FROM summaries WHERE run IN ({})", runs)}
        is_gone = "NOT EXISTS (SELECT 1 FROM parts WHERE parts.id = keys.part)"
        query = f"DELETE FROM keys WHERE key IN (SELECT value FROM {{}}) AND {is_gone}"
        self.tables.with_numbers(query, [keys.run_key(keys.RUN, run) for run in runs])

    def _move_gauge(self, name: str, moves: dict[str, Sums]) -> None:
        if any(not sums.is_zero() for sums in moves.values()):
            gauge = self.gauge(name)
            for currency, sums in moves.items():
                add_by_currency(gauge, currency, sums)
            self.tables.put(name, encode_sums(gauge))
