"""Reads the tables of a data folder in format 1, under the names that the migration has given them."""

from collections.abc import Iterator
from typing import Any, Final

import msgspec
import zstandard
from msgspec import Struct, msgpack

from spantally.accounting.inbox import stamp
from spantally.cache import Memo
from spantally.model.call import Call
from spantally.model.money import NANOS
from spantally.model.record import Labels, Record
from spantally.model.route import Claim, Terms
from spantally.model.sums import Sums, sums_from
from spantally_collector.query.periods import HOUR
from spantally_collector.store.database import Database
from spantally_collector.store.migrations.format1 import restating
from spantally_collector.store.migrations.format1.structs import (
    RUN_BYTES,
    Amounts,
    Link,
    OldCall,
    OldContext,
    OldRecord,
    OldRun,
    OldUsage,
    OldView,
    call_of,
    records_of,
    split_ids,
    view_of,
)
from spantally_collector.store.retention import TOTALLED

MAX_GROUPS_HELD: Final = 20_000
ROWS_AT_ONCE: Final = 2000
_WITH_RECORDS: Final = "old_runs AS runs LEFT JOIN old_records ON old_records.id = runs.records AND run = runs.id"
_LESS: Final = ", ".join(f"{name} = {name} - ?" for name in TOTALLED)
_SUBTRACT: Final = f"UPDATE old_rollups SET {_LESS} WHERE hours = 1 AND start = ? AND group_id = ?"


class Row(Struct, array_like=True, gc=False):
    views: str
    at: int
    group: int
    own_labels: int
    cost: int
    series: int | None
    usage: OldUsage | None = None
    requests: int = 1
    claim: Claim | None = None
    ours: int | None = None
    counted: Amounts | None = None


class Group(Struct, gc=False):
    labels: Labels
    terms: Terms
    emitters: str
    failed: bool
    sampled: bool


class State(Struct, array_like=True, gc=False):
    pending: dict[str, Amounts] = {}
    links: list[Link] = []
    undecided: tuple[bytes, ...] = ()
    credit: dict[str, Amounts] = {}
    context: OldContext | None = None
    accounted: tuple[bytes, ...] = ()


class FolderReader:
    def __init__(self, database: Database) -> None:
        self._execute = database.execute
        self._calls_kept_since: int = database.get("calls_kept_since") or 0
        self._groups = Memo(self._load_group, MAX_GROUPS_HELD)
        self._decompress = zstandard.ZstdDecompressor().decompress
        self._decode_records = msgpack.Decoder(list[OldRecord]).decode
        self._decode_state = msgpack.Decoder(State).decode
        self._decode_rows = msgspec.json.Decoder(list[Row]).decode

    def _load_group(self, number: int) -> Group:
        query = "SELECT labels, terms, emitter, failed, sampled FROM old_groups WHERE id = ?"
        labels, terms, emitters, failed, sampled = self._execute(query, (number,)).fetchone()
        return Group(msgspec.json.decode(labels), msgspec.json.decode(terms, type=Terms), emitters, bool(failed), bool(sampled))

    def _records(self, blob: bytes) -> list[OldRecord]:
        return self._decode_records(self._decompress(blob) if blob.startswith(zstandard.FRAME_HEADER) else blob)

    def is_remembered(self, tag: bytes) -> bool:
        query = f"SELECT 1 FROM {_WITH_RECORDS} WHERE key = ? AND part = ? AND old_records.id IS NOT NULL"
        return bool(self._execute(query, (tag[:RUN_BYTES], int.from_bytes(tag[RUN_BYTES:]))).fetchone())

    def runs(self, are_unsent: bool) -> Iterator[OldRun]:
        """Those that PostgreSQL had yet to hear of, or the others."""
        query = f"""SELECT key, calls, labels, data, state, ended, closed, last_at, due, seen FROM {_WITH_RECORDS}
                    WHERE EXISTS (SELECT 1 FROM old_changes WHERE old_changes.run = runs.id) = ? ORDER BY runs.id"""
        for key, rows, labels, data, encoded, ended, closed, last_at, due, seen in self._execute(query, (are_unsent,)):
            state = State() if encoded is None else self._decode_state(encoded)
            records = None if data is None else self._records(data)
            yield OldRun(
                key, self._calls(key, rows, labels), records, state.links, ended, bool(closed), last_at or 0, due, seen,
                state.accounted, state.credit, state.context,
            )  # fmt: skip

    def _calls(self, key: bytes, rows: str, own_labels: str) -> list[OldCall]:
        owns, label_sets, calls = msgspec.json.decode(own_labels), dict[tuple[int, int], Labels](), []
        for row in self._decode_rows(rows):
            group = self._groups[row.group]
            labels = label_sets.setdefault((row.group, row.own_labels), group.labels | owns[row.own_labels])
            call = OldCall(
                key, split_ids(bytes.fromhex(row.views)), row.at, labels, group.emitters, row.usage, group.failed, group.sampled,
                row.claim, row.cost, row.ours, group.terms, row.requests, row.series, row.counted,
            )  # fmt: skip
            calls.append(call)
            if row.at < self._calls_kept_since:  # the rollups are to be left with what retention took
                sums = call_of(call).sums()
                units, sums.cost = divmod(sums.cost, NANOS)
                self._execute(_SUBTRACT, (*sums.values(), units, row.at // HOUR, row.group))
        return calls

    def _pages(self, query: str, *values: object) -> Iterator[list[Any]]:
        cursor = self._execute(query, values)
        while rows := cursor.fetchmany(ROWS_AT_ONCE):
            yield rows

    def running_totals(self) -> Iterator[list[Record]]:
        for rows in self._pages("SELECT run, series, end_at, total FROM old_running_totals"):
            yield [
                restating.running_total(run, series, at, view_of(msgpack.decode(total, type=OldView)))
                for run, series, at, total in rows
            ]

    def reduced(self) -> Iterator[list[tuple[Call, Sums]]]:
        """The totals of the calls that retention took. Call it once all the runs have been read."""
        query = f"SELECT start, group_id, {', '.join(TOTALLED)} FROM old_rollups WHERE hours = 1 AND start < ?"
        for rows in self._pages(query, self._calls_kept_since // HOUR):
            totals = []
            for hour, number, *values, units in rows:
                group, sums = self._groups[number], sums_from(values)
                sums.cost += units * NANOS
                if not sums.is_zero():
                    call = Call(
                        b"", [], hour * HOUR, group.labels, group.emitters, None, group.failed, group.sampled, None, 0, None,
                        group.terms,
                    )  # fmt: skip
                    totals.append((call, sums))
            yield totals

    def journal(self) -> Iterator[list[Record]]:
        for arrived, blob in self._execute("SELECT arrived, records FROM old_journal ORDER BY id"):
            records = records_of(self._records(blob))
            stamp(records, arrived)
            yield records
