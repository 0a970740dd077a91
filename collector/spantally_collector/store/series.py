"""The counters on disk."""

from collections.abc import Iterable

from spantally.accounting.counters import Series
from spantally.compact_json import from_json, to_json
from spantally.model.sums import sums_from
from spantally_collector.store.database import Database


def load_series(database: Database) -> list[Series]:
    return [_decode(state) for (state,) in database.execute("SELECT state FROM series")]


def _decode(state: str) -> Series:
    number, labels, sums, hidden_until, retired_at = from_json(state)
    return Series(number, labels, sums_from(sums), hidden_until, retired_at)


def save_series(database: Database, changed: Iterable[Series]) -> None:
    rows = [(one.id, to_json([one.id, one.labels, one.sums.values(), one.hidden_until, one.retired_at])) for one in changed]
    database.insert("INSERT OR REPLACE INTO series VALUES {}", rows)


def delete_series(database: Database, ids: list[int]) -> None:
    if ids:
        database.with_numbers("DELETE FROM series WHERE id IN (SELECT value FROM {})", ids)
