"""The runs on disk, with their calls, records and rollups. Every write goes through `save`, inside the caller's transaction."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from operator import neg, sub
from typing import Any, Final

from msgspec import Struct, msgpack, structs

from spantally.accounting.counters import total
from spantally.accounting.inbox import LARGE_RUN
from spantally.accounting.settlement import add_to, excess
from spantally.model.call import NOTHING, Amounts, Call
from spantally.model.money import NANOS
from spantally.model.record import Context, Record, View
from spantally.model.run import Change, Link, Run
from spantally.model.totals import SUMS, sums_of
from spantally_collector.store import top_runs
from spantally_collector.store.blobs import Blobs, encode
from spantally_collector.store.budget_totals import Spend
from spantally_collector.store.database import Database
from spantally_collector.store.rows import Packer, Row, to_json

HOUR: Final = 3600 * 10**9
DECODED_RUNS: Final = 2
FORGET_AT_ONCE: Final = 2000
ROLLED_UP: Final = (*(name if name != "cost" else "cost_nanos" for name in SUMS), "cost_units")

RUN_COLUMNS: Final = "runs.id, key, part, ended, closed, due, calls, labels, seen, state"
WITH_RECORDS: Final = f"SELECT {RUN_COLUMNS}, data FROM runs LEFT JOIN records ON records.id = runs.records AND run = runs.id"
_ROLL_UP: Final = (
    "INSERT INTO rollups VALUES {} "
    f"ON CONFLICT DO UPDATE SET {', '.join(f'{name} = {name} + excluded.{name}' for name in ROLLED_UP)}"
)
_PACKED: Final = ("first_at", "last_at", "calls", "labels", "state")
_CHANGING: Final = ("ended", "closed", "due", "records", "seen", *_PACKED)
_SAVE_RUN: Final = (
    f"INSERT INTO runs (id, key, part, {', '.join(_CHANGING)}) VALUES {{}} "
    f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _CHANGING)}"
)


class State(Struct, array_like=True, omit_defaults=True, gc=False):
    """What few runs have."""

    pending: dict[str, Amounts] = {}
    links: list[Link] = []
    undecided: tuple[bytes, ...] = ()
    credit: dict[str, Amounts] = {}
    context: Context | None = None
    accounted: tuple[bytes, ...] = ()


_STATE: Final = msgpack.Decoder(State)


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.packer = Packer(database)
        self.blobs = Blobs()
        self.spend = Spend(database)
        # The latest large runs, by their row and size. Decoding them is slow, and triples their size in memory.
        self._decoded: dict[tuple[int, int], list[Record]] = {}
        database.on_rollback.append(self.forget_decoded)
        # Each is given what was saved, in the same transaction.
        self.listeners: list[Callable[[list[Change]], None]] = []

    def forget_decoded(self) -> None:
        self._decoded.clear()

    def latest(self, keys: Collection[bytes]) -> dict[bytes, Run]:
        is_last = "part = (SELECT max(part) FROM runs AS parts WHERE parts.key = runs.key)"
        runs = list(map(self.run_of, self.database.select_in(f"{WITH_RECORDS} WHERE key IN ({{}}) AND {is_last}", keys)))
        for run in runs:
            if run.part:
                query = "SELECT seen, iif(calls = '[]', 0, last_at) FROM runs WHERE key = ? AND part < ?"
                earlier = self.database.execute(query, (run.key, run.part)).fetchall()
                run.earlier, run.earlier_until = b"".join(seen for seen, _ in earlier), max((at for _, at in earlier), default=0)
        return {run.key: run for run in runs}

    def parts(self, key: bytes, with_records: bool = True) -> list[Run]:
        query = WITH_RECORDS if with_records else f"SELECT {RUN_COLUMNS}, NULL FROM runs"
        return [self.run_of(row) for row in self.database.execute(f"{query} WHERE key = ? ORDER BY part", (key,))]

    def run_of(self, row: tuple[Any, ...]) -> Run:
        number, key, part, ended, closed, due, calls, labels, seen, state, data = row
        run = Run(key, part, number, seen=seen, ended=ended, closed=bool(closed), due=due, sealed=data is None)
        run.calls = self.packer.unpack(key, calls, labels)
        if data is not None:
            run.records = self._decoded.pop((number, len(data)), []) or self.blobs.unpack(data)
        if state is not None:
            run = structs.replace(run, **structs.asdict(_STATE.decode(state)))
        return run

    def after(self, row: int, since: int, most: int) -> list[Run]:
        """The next runs that have calls from `since` on, without their records."""
        query = f"SELECT {RUN_COLUMNS}, NULL FROM runs NOT INDEXED WHERE id > ? AND last_at >= ? ORDER BY id LIMIT ?"
        return list(map(self.run_of, self.database.execute(query, (row, since, most))))

    def due(self, now: float, most: int) -> list[bytes]:
        return [key for (key,) in self.database.execute("SELECT key FROM runs WHERE due <= ? ORDER BY due LIMIT ?", (now, most))]

    def recent(self, since: float, most_bytes: int) -> Iterator[Run]:
        """The runs with calls that were visited last, newest first."""
        query = f"SELECT visited, {RUN_COLUMNS}, data FROM records CROSS JOIN runs ON runs.id = run ORDER BY records.id DESC"
        for visited, *row in self.database.execute(query):
            most_bytes -= len(row[-1])
            if visited < since or most_bytes < 0:
                return
            if row[8]:
                yield self.run_of(tuple(row))

    def note_total(self, series: bytes, end: int, run: bytes, total: View) -> bytes | None:
        execute = self.database.execute
        if not execute("INSERT OR IGNORE INTO running_totals VALUES (?, ?, ?, ?)", (series, end, run, encode(total))).rowcount:
            return None
        later = execute(
            "SELECT run FROM running_totals WHERE series = ? AND end_at > ? ORDER BY end_at", (series, end)
        ).fetchone()
        return later[0] if later else None

    def total_before(self, series: bytes, end: int) -> View | None:
        query = "SELECT total FROM running_totals WHERE series = ? AND end_at < ? ORDER BY end_at DESC"
        found = self.database.execute(query, (series, end)).fetchone()
        return msgpack.decode(found[0], type=View) if found else None

    def save(self, changes: list[Change], now: float) -> None:
        if not changes:
            return
        execute, insert = self.database.execute, self.database.insert
        last_run, last_records = execute("SELECT (SELECT max(id) FROM runs), (SELECT max(id) FROM records)").fetchone()
        last_run, last_records = last_run or 0, last_records or 0
        remembered = -self.drop_records([change.run.row for change in changes if change.run.row])
        runs, records = [], []
        for change, packed in zip(changes, self._enter(changes), strict=True):
            run = change.run
            if run.row is None:
                run.row = last_run = last_run + 1
            if run.sealed:
                records_id = 0
            else:
                records_id = last_records = last_records + 1
                records.append((records_id, run.row, now, data := self.blobs.pack(run.records)))
                remembered += len(data)
                if len(run.records) >= LARGE_RUN and not run.closed:
                    self._decoded = dict([*self._decoded.items(), ((run.row, len(data)), run.records)][-DECODED_RUNS:])
            runs.append((run.row, run.key, run.part, run.ended, int(run.closed), run.due, records_id, run.seen, *packed))
        insert(_SAVE_RUN, runs)
        insert("INSERT INTO records VALUES {}", records)
        self.count_remembered(remembered)
        self._follow(changes)

    def amend(self, changes: list[Change]) -> None:
        """Saves changes to the calls of stored runs, and leaves their records as they are."""
        update = f"UPDATE runs SET {' = ?, '.join(_PACKED)} = ? WHERE id = ?"
        rows = [(*packed, change.run.row) for change, packed in zip(changes, self._enter(changes), strict=True)]
        self.database.connection.executemany(update, rows)
        self._follow(changes)

    def _enter(self, changes: list[Change]) -> list[tuple[object, ...]]:
        """Moves the rollups by the changes, and returns each run's `_PACKED` columns."""
        rollups, ranked = _Rollups(), []
        packed: list[tuple[object, ...]] = []
        for change in changes:
            run, state = change.run, None
            if run.pending or run.links or run.undecided or run.credit or run.context or run.accounted:
                state = encode(State(run.pending, run.links, run.undecided, run.credit, run.context, run.accounted))
            gone, new = change.difference()
            if gone:
                rollups.subtract(gone, self.packer.rows(gone)[0])
            if run.calls:
                rows, own_labels = self.packer.rows(run.calls)
                rollups.add(new, rows if len(new) == len(rows) else _rows_of(new, run.calls, rows))
                times = [row.at for row in rows]
                ranked.append(((last_at := max(times)) // HOUR, sum([row.cost for row in rows]), run.key))
                packed.append((min(times), last_at, to_json(rows), to_json(own_labels), state))
            else:
                at = max((record.end for record in run.records), default=0) if run.seen else None  # for retention
                packed.append((at, at, "[]", "[]", state))
        self.database.insert(_ROLL_UP, list(rollups.rows()))
        top_runs.rank(self.database, ranked)
        return packed

    def _follow(self, changes: list[Change]) -> None:
        pending = [
            (change.pending_before, change.run.pending) for change in changes if change.pending_before or change.run.pending
        ]
        self._shift("pending", pending)
        revised = [change for change in changes if change.before or change.run.credit or change.run.links]
        self._shift("excess", [(change.excess_before, excess(change.run)) for change in revised])
        self.spend.follow(changes)
        for listener in self.listeners:
            listener(changes)

    def drop_records(self, runs: list[int]) -> int:
        query = "DELETE FROM records WHERE id = (SELECT records FROM runs WHERE id = ?1) AND run = ?1 RETURNING length(data)"
        return sum(size for run in runs for (size,) in self.database.execute(query, (run,)).fetchall())

    def count_remembered(self, more: int) -> None:
        self.database.put("remembered_bytes", (self.database.get("remembered_bytes") or 0) + more)

    def gauge(self, name: str) -> dict[str, Amounts]:
        """`pending` or `excess`, by currency."""
        return {currency: tuple(amounts) for currency, amounts in (self.database.get(name) or {}).items()}

    def _shift(self, name: str, moves: list[tuple[dict[str, Amounts], dict[str, Amounts]]]) -> None:
        moves = [(before, after) for before, after in moves if before != after]
        if moves:
            amounts = self.gauge(name)
            for before, after in moves:
                for currency in before.keys() | after.keys():
                    add_to(amounts, currency, tuple(map(sub, after.get(currency, NOTHING), before.get(currency, NOTHING))))
            self.database.put(name, {currency: found for currency, found in amounts.items() if any(found)})

    def forget(self, before: float, most_bytes: int) -> bool:
        """Drops some of the oldest records, and the runs that had nothing else. True if more are to go."""
        execute = self.database.execute
        surplus = (self.database.get("remembered_bytes") or 0) - most_bytes
        last = freed = count = 0
        for number, visited, size in execute(
            "SELECT id, visited, length(data) FROM records ORDER BY id LIMIT ?", (FORGET_AT_ONCE,)
        ):
            if visited >= before and freed >= surplus:
                break
            last, freed, count = number, freed + size, count + 1
        if count:
            execute("DELETE FROM runs WHERE id IN (SELECT run FROM records WHERE id <= ?) AND length(seen) = 0", (last,))
            execute("DELETE FROM records WHERE id <= ?", (last,))
            self.count_remembered(-freed)
        return count == FORGET_AT_ONCE


def _rows_of(some: list[Call], calls: list[Call], rows: list[Row]) -> list[Row]:
    by_views = {call.views: row for call, row in zip(calls, rows, strict=True)}
    return [by_views[call.views] for call in some]


class _Rollups:
    """The change that one transaction makes to the sums."""

    def __init__(self) -> None:
        self._sums: dict[tuple[int, int], list[tuple[int, ...]]] = defaultdict(list)

    def add(self, calls: list[Call], rows: list[Row]) -> None:
        for call, row in zip(calls, rows, strict=True):
            self._sums[row.at // HOUR, row.group].append(sums_of(call))

    def subtract(self, calls: list[Call], rows: list[Row]) -> None:
        for call, row in zip(calls, rows, strict=True):
            self._sums[row.at // HOUR, row.group].append(tuple(map(neg, sums_of(call))))

    def rows(self) -> Iterator[tuple[int, ...]]:
        for (hour, group), parts in self._sums.items():
            sums = total(parts) if len(parts) > 1 else parts[0]
            if any(sums):
                units, nanos = divmod(sums[6], NANOS)
                values = (group, *sums[:6], nanos, *sums[7:], units)
                yield 1, hour, *values
                yield 24, hour - hour % 24, *values
