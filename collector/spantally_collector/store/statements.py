"""Closed months. Each is a position in the log, with the statement that the log gave up to there.

Every function works inside its caller's transaction.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from spantally.compact_json import from_json, to_json
from spantally.model.call import ERASED
from spantally.model.part import Part
from spantally_collector.query.periods import Period
from spantally_collector.query.subtotals import Changes, Subtotal, merged, subtotal_of
from spantally_collector.store.tables import Tables


class Act(Struct):
    at: str
    who: str
    reason: str = ""


class FileDigest(Struct, frozen=True):
    file: str
    sha256: str


class Closing(Struct):
    id: int
    month: str
    period: Period
    position: int
    by: list[str]
    dimensions: list[str]  # of its usage: `by`, and those that its terms depend on
    configured: list[str]  # those of them that the config had, which come before derived ones of the same name
    carries: list[int]  # the closings whose changes, up to `position`, are its adjustments
    totals: dict[str, str]  # by currency
    bills: list[FileDigest]
    prices_sha256: str  # of the config's prices
    price_revisions: list[str]  # of the calls
    notes: list[str]
    closed: Act
    reopened: Act | None = None


class Contents(NamedTuple):
    """JSON, as statements/ writes it. A label is always a key with its value, which is how erasure finds it."""

    lines: str
    terms: str
    bill_lines: str
    usage: str
    carried: str


def read_closings(tables: Tables) -> list[Closing]:
    """In the order in which they were made, with those that were reopened."""
    rows = tables.execute("SELECT record FROM closings ORDER BY id").fetchall()
    return [msgspec.json.decode(record, type=Closing) for (record,) in rows]


def read_content(tables: Tables, closing: Closing, name: Literal["lines", "terms", "bill_lines", "usage", "carried"]) -> str:
    return str(tables.execute(f"SELECT {name} FROM closings WHERE id = ?", (closing.id,)).fetchone()[0])


def add_closing(tables: Tables, closing: Closing, contents: Contents) -> None:
    tables.execute("INSERT INTO closings VALUES (?, ?, ?, ?, ?, ?, ?)", (closing.id, to_json(closing), *contents))


def mark_reopened(tables: Tables, closing: Closing, act: Act) -> None:
    """Its statement stays on the record. What only served its adjustments goes."""
    record = to_json(msgspec.structs.replace(closing, reopened=act))
    tables.execute("UPDATE closings SET record = ?, usage = '[]', carried = '{}' WHERE id = ?", (record, closing.id))
    tables.execute("DELETE FROM kept_changes WHERE closing = ?", (closing.id,))


def waiting_runs(tables: Tables, period: Period) -> int:
    """Runs with calls in a period whose labels, or whose totals, are not sure yet."""
    query = "SELECT count(DISTINCT run) FROM parts WHERE due > 0 AND last_at >= ? AND first_at < ? AND marks LIKE '%1%'"
    return int(tables.execute(query, period).fetchone()[0])


def kept_changes(tables: Tables, closing: Closing, after: int) -> list[Changes]:
    """`after` is the position of this closing or of a later one."""
    query = "SELECT changes FROM kept_changes WHERE closing = ? AND after >= ? ORDER BY id"
    rows = tables.execute(query, (closing.id, after)).fetchall()
    return [msgspec.json.decode(text, type=dict[str, list[Subtotal]]) for (text,) in rows]


def _changes_in(parts: Iterable[Part], closing: Closing, horizon: int) -> Changes:
    since, until = closing.period.since, min(closing.period.until, horizon)
    found: Changes = defaultdict(list)
    for part in parts:
        for entry in part.entries:
            if entry.is_spend() and since <= entry.at < until:
                found[part.reason].append(subtotal_of(entry, closing.dimensions, closing.configured))
    return {reason: merged(subtotals) for reason, subtotals in found.items()}


def keep_changes(tables: Tables, parts: Sequence[Part], horizon: int) -> None:
    """For retention to call before it takes these parts' entries from before the horizon."""
    parts = [part for part in parts if any(entry.at < horizon for entry in part.entries)]
    if not parts:
        return
    tables.put("reduced_up_to", max(reduced_up_to(tables), *(part.id for part in parts)))
    closings = read_closings(tables)
    by_position: dict[int, list[Part]] = defaultdict(list)
    for part in parts:
        by_position[max((closing.position for closing in closings if closing.position < part.id), default=-1)].append(part)
    for after, later in by_position.items():
        for closing in closings:
            if not closing.reopened and closing.position <= after and (changes := _changes_in(later, closing, horizon)):
                query = "INSERT INTO kept_changes (closing, after, changes) VALUES (?, ?, ?)"
                tables.execute(query, (closing.id, after, to_json(changes)))


def reduced_up_to(tables: Tables) -> int:
    """No later part has lost entries to retention."""
    return int(tables.get("reduced_up_to") or 0)


def _without_erased(value: object, is_erased: Callable[[str, str], bool], key: str = "") -> object:
    if isinstance(value, dict):
        return {name: _without_erased(inner, is_erased, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_erased(inner, is_erased, key) for inner in value]
    return ERASED if key and isinstance(value, str) and is_erased(key, value) else value


def erase_from_statements(tables: Tables, is_erased: Callable[[str, str], bool]) -> None:
    """The one change that a closed statement takes. Its amounts stay."""
    for table, column in (*(("closings", name) for name in Contents._fields), ("kept_changes", "changes")):
        for (number,) in tables.execute(f"SELECT id FROM {table}").fetchall():
            stored = from_json(tables.execute(f"SELECT {column} FROM {table} WHERE id = ?", (number,)).fetchone()[0])
            if (erased := _without_erased(stored, is_erased)) != stored:
                tables.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", (to_json(erased), number))
