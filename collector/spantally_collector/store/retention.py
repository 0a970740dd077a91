"""Forgets the records that no call needs, and reduces calls that are older than the retention to hourly totals."""

import time
from collections.abc import Iterable
from typing import Final

from spantally.accounting.forgetting import forget_idle_records
from spantally.accounting.store import Changes
from spantally.accounting.workspace import Workspace
from spantally.compact_json import from_json, to_json
from spantally.matching.index import SLOT_BITS
from spantally.model import keys
from spantally.model.call import Call
from spantally.model.money import NANOS
from spantally.model.part import RECEIVED, Part
from spantally.model.sums import SUMS, Sums, sums_from
from spantally.model.times import DAY
from spantally_collector.query.periods import HOUR
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.statements import keep_changes
from spantally_collector.store.tables import storable

# Dimensions with too many values for totals to keep.
PER_RUN: Final = ("user", "session", "run_id")
BYTES_AT_ONCE: Final = 256 << 10
PARTS_AT_ONCE: Final = 500
IDS_AT_ONCE: Final = 20_000
KEYS_AT_ONCE: Final = 20_000
IMPORT_PAUSE_SECONDS: Final = 600  # an import that is silent for longer is taken to have been killed
# Cost is in two columns, so that 64 bits hold any sum.
TOTALLED: Final = (*(name if name != "cost" else "cost_nanos" for name in SUMS), "cost_units")
ADD_TOTALS: Final = (
    f"INSERT INTO totals (hour, basis, labels, {', '.join(TOTALLED)}) VALUES {{}} ON CONFLICT (hour, basis, labels) "
    f"DO UPDATE SET {', '.join(f'{name} = totals.{name} + excluded.{name}' for name in TOTALLED)}"
)


def forget(ledger: Ledger, before: float, most_bytes: int) -> bool:
    """Takes some of the oldest idle records. True if more are to go."""
    tables = ledger.tables
    surplus = (tables.get("idle_bytes") or 0) - most_bytes
    query = "SELECT id, written, idle_bytes FROM parts WHERE idle_bytes > 0 AND id <= ? ORDER BY id LIMIT ?"
    ids, freed = [], 0
    for number, written, size in tables.execute(query, (ledger.followed_up_to(), PARTS_AT_ONCE)).fetchall():
        if freed > BYTES_AT_ONCE or (written >= before and freed >= surplus):
            break
        ids.append(number)
        freed += size
    if ids:
        tables.with_numbers("UPDATE parts SET idle_bytes = 0 WHERE id IN (SELECT value FROM {})", ids)
        ledger.count_idle_bytes(-freed)
        ledger.save(forget_idle_records(Workspace(ledger), ids))
    return freed > BYTES_AT_ONCE or len(ids) == PARTS_AT_ONCE


def horizon_of(now: float, retention: float) -> int:
    """Whole UTC days go."""
    return max(0, round((now - retention) * 1e9)) // DAY * DAY


def note_import(ledger: Ledger, now: float | None) -> None:
    """An import says that it is going on, or with None that it has ended."""
    ledger.tables.put("importing", now)


def is_importing(ledger: Ledger, now: float) -> bool:
    return bool((ledger.tables.get("importing") or 0) > now - IMPORT_PAUSE_SECONDS)


def expire(ledger: Ledger, horizon: int, quiet_since: float) -> bool:
    """Goes some way through the log. True if there is more to do.

    The log is not in order of time, so each new horizon takes one pass over it. A reduced day takes no further calls, so nothing
    expires while old ones are still coming in.
    """
    tables = ledger.tables
    state = tables.get("expiry") or {}
    if state.get("horizon") != horizon:
        state = {"horizon": horizon, "part": 0, "key": None}
    before, last_part = dict(state), ledger.followed_up_to()
    if state["part"] < last_part and not _is_backfilling(ledger, horizon, quiet_since):
        end = min(last_part, state["part"] + IDS_AT_ONCE)
        query = "SELECT id, due FROM parts WHERE id > ? AND id <= ? AND first_at < ? ORDER BY id LIMIT ?"
        rows = tables.execute(query, (state["part"], end, horizon, PARTS_AT_ONCE)).fetchall()
        end = rows[-1][0] if len(rows) == PARTS_AT_ONCE else end
        state["part"] = min([end, *(number - 1 for number, due in rows if due)])  # a call reaches the counters first
        if ids := [number for number, _ in rows if number <= state["part"]]:
            _reduce(ledger, ledger.parts(ids), horizon)
            state["key"] = 0
    if state == before and state["key"] is not None:
        state["key"] = _sweep(ledger, state["key"], horizon)
    if state != before:
        tables.put("expiry", state)
    return bool(state != before)


def _is_backfilling(ledger: Ledger, horizon: int, quiet_since: float) -> bool:
    if is_importing(ledger, quiet_since):
        return True
    query = "SELECT 1 FROM parts WHERE id > ? AND first_at < ? AND written > ? AND reason = ? LIMIT 1"
    return bool(ledger.tables.execute(query, (ledger.last_part() - 1000, horizon, quiet_since, RECEIVED)).fetchone())


def _reduce(ledger: Ledger, parts: list[Part], horizon: int) -> None:
    keep_changes(ledger.tables, parts, horizon)
    changes, spent = Changes(), list[Call]()
    for part in parts:
        gone = [call for call in part.entries if call.at < horizon]
        spent += [call for call in gone if call.is_spend()]
        part.entries = [call for call in part.entries if call.at >= horizon]
        views = {view for call in gone for view in call.views}
        has_later = bool(part.entries) or any(record.end >= horizon for record in part.records)
        part.records = [
            record
            for record in (part.records if has_later else ())
            if record.view is None or (record.end >= horizon and record.id not in views)
        ]
        changes.changed_parts.append(part)
    ledger.save(changes)
    add_totals(ledger, ((call, call.sums()) for call in spent))
    if days := {call.at // DAY for call in spent}:
        ledger.tables.put("reduced_days", sorted({*ledger.reduced_days(), *days}))
        ledger.tables.put("calls_kept_since", max(horizon, ledger.tables.get("calls_kept_since") or 0))


def add_totals(ledger: Ledger, totals: Iterable[tuple[Call, Sums]]) -> None:
    """Each call gives the hour, the basis, the labels and the sign of its sums."""
    sums: dict[tuple[int, int, str], Sums] = {}
    for call, more in totals:
        shared = {name: storable(value) for name, value in sorted(call.labels.items()) if name not in PER_RUN}
        sums.setdefault((call.at // HOUR, ledger.dictionary.basis_id(call), to_json(shared)), Sums()).add(more, call.sign)
    values: list[object] = []
    for key, found in sums.items():
        units, found.cost = divmod(found.cost, NANOS)
        values += [*key, *found.values(), units]
    ledger.tables.insert_flat(ADD_TOTALS, 3 + len(TOTALLED), values)
    if sums:
        stamps = totals_stamps(ledger)
        stamps |= {day: max(stamps.get(day, 0) + 1, time.time_ns()) for day in {hour // 24 for hour, _, _ in sums}}
        ledger.tables.put("totals_stamps", stamps)


def totals_stamps(ledger: Ledger) -> dict[int, int]:
    """For each day that has totals, a number that grows whenever they do."""
    stamps = {int(day): stamp for day, stamp in (ledger.tables.get("totals_stamps") or {}).items()}
    return dict.fromkeys(ledger.reduced_days(), 0) | stamps


def totals_of_day(ledger: Ledger, day: int) -> list[tuple[Call, Sums]]:
    """As `add_totals` takes them."""
    query = f"SELECT hour, basis, labels, {', '.join(TOTALLED)} FROM totals WHERE hour >= ? AND hour < ? ORDER BY 1, 2, 3"
    totals = []
    for hour, number, labels, *values, units in ledger.tables.execute(query, (24 * day, 24 * day + 24)).fetchall():
        basis, sums = ledger.dictionary.basis(number), sums_from(values)
        sums.cost += units * NANOS
        call = Call(
            b"", [], hour * HOUR, from_json(labels), basis.emitters, None, basis.failed, basis.sampled, None, 0, None, basis.terms
        )
        totals.append((call, sums))
    return totals


def _sweep(ledger: Ledger, start: int, horizon: int) -> int | None:
    """Drops some of the keys whose parts are gone, and returns where to go on."""
    execute = ledger.tables.execute
    found = execute("SELECT key FROM keys WHERE key > ? ORDER BY key LIMIT 1 OFFSET ?", (start, KEYS_AT_ONCE)).fetchone()
    end = found[0] if found else 1 << 62
    is_gone = "NOT EXISTS (SELECT 1 FROM parts WHERE parts.id = keys.part)"
    # A long run's first keys are how its summary is found.
    has_parts = "EXISTS (SELECT 1 FROM keys AS own JOIN parts ON parts.id = own.part WHERE own.key = keys.key + ?)"
    execute(
        f"DELETE FROM keys WHERE key >= ? AND key <= ? AND {is_gone} AND (key > ? OR NOT {has_parts})",
        (start, end, keys.last_key(keys.RUN), keys.first_key(keys.LONG_RUN)),
    )
    if found:
        return int(end)
    execute("DELETE FROM slots WHERE slot < ?", (horizon >> SLOT_BITS,))
    runs = [run for (run,) in execute("SELECT run FROM summaries").fetchall()]
    kept = ledger.find([keys.run_key(keys.RUN, run) for run in runs])
    for run in runs:
        if keys.run_key(keys.RUN, run) not in kept:
            execute("DELETE FROM summaries WHERE run = ?", (run,))
    return None
