"""Running totals by dimension, for budgets. They follow the log. A dimension costs nothing until it is tracked, and its
history is then read in once.
"""

from collections.abc import Callable, Iterable
from datetime import date, tzinfo
from typing import Any, Final

from spantally.cache import Memo
from spantally.model.budget_context import Spent
from spantally.model.call import ERASED, UNKNOWN
from spantally.model.money import NANOS
from spantally.model.part import Part
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.config.section import zone_named
from spantally_collector.query.periods import FOREVER, around
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.spend_sums import (
    ALL_TIME,
    PERIODS,
    QUARTER_HOUR,
    SEPARATOR,
    SESSION,
    split_name,
    sum_entries,
    tracked_name,
)
from spantally_collector.store.tables import storable

FOLLOWER: Final = "budgets"
ENTRIES_AT_ONCE: Final = 3000
SUMS: Final = ("calls", "unpriced", "input", "output", "cost_units", "cost_nanos")
_ON_CONFLICT: Final = (
    "ON CONFLICT (dimension, period, value, tenant, currency) DO UPDATE SET "
    + "".join(f"{name} = spend.{name} + excluded.{name}, " for name in SUMS)
    + "last_at = CASE WHEN excluded.last_at > spend.last_at THEN excluded.last_at ELSE spend.last_at END"
)


def _periods(quarter: int, zone: tzinfo) -> tuple[str, ...]:
    return tuple(around(quarter * QUARTER_HOUR, unit, zone)[0] for unit in PERIODS)


def owner_in(binding: Binding) -> str | None:
    """As the column `tenant` has it."""
    return SEPARATOR.join([value for _, value in binding.pairs]) or None


def _without_erased(dimensions: tuple[str, ...], text: str, is_erased: Callable[[str, str], bool]) -> str:
    pairs = zip(dimensions, text.split(SEPARATOR, len(dimensions) - 1), strict=True)
    return SEPARATOR.join(ERASED if value not in (ERASED, UNKNOWN) and is_erased(name, value) else value for name, value in pairs)


class BudgetTotals:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._tables = ledger, ledger.tables
        self._periods = Memo[str, Memo[int, tuple[str, ...]]](
            lambda zone: Memo(lambda quarter: _periods(quarter, zone_named(zone)))
        )

    def state(self) -> dict[str, Any]:
        """For each dimension, how far its history has been read (FOREVER once it has), and the time that it starts from."""
        return self._tables.get("tracked") or {"zone": "UTC", "dimensions": {}}

    def track(self, dimensions: Iterable[str], zone: str, now: int) -> None:
        state = self.state()
        names = {*dimensions, *state["dimensions"]}
        if zone != state["zone"]:
            self._tables.execute("DELETE FROM spend")
            state = {"zone": zone, "dimensions": {}}
        since = min(around(now, unit, zone_named(zone))[1].since for unit in PERIODS)
        for name in names:
            state["dimensions"].setdefault(name, [0, 0 if split_name(name)[0] == SESSION else since])
        self._tables.put("tracked", state)

    def is_ready(self, dimension: str, zone: str) -> bool:
        state = self.state()
        return bool(state["zone"] == zone and state["dimensions"].get(dimension, [0])[0] == FOREVER)

    def read_history(self, end: int) -> list[Part] | None:
        """Takes a new dimension further towards `end`, the follower's cursor. Returns the parts, or None if none is behind."""
        state = self.state()
        for name, progress in state["dimensions"].items():
            cursor, since = progress
            if cursor != FOREVER:
                ids, cursor = self._ledger.parts_between(since, FOREVER, cursor, end, ENTRIES_AT_ONCE, only_current=False)
                parts = self._ledger.parts(ids, with_records=False)
                self._add(name, state["zone"], since, parts)
                progress[0] = cursor if cursor < end else FOREVER
                self._tables.put("tracked", state)
                return parts
        return None

    def follow(self, parts: list[Part]) -> None:
        """Takes the parts that the follower's cursor has just passed."""
        state = self.state()
        for name, (cursor, since) in state["dimensions"].items():
            if cursor == FOREVER:
                self._add(name, state["zone"], since, parts)

    def _add(self, dimension: str, zone: str, since: int, parts: list[Part]) -> None:
        values: list[object] = []
        for (period, value, owner, currency), found in sum_entries(parts, dimension, since, self._periods[zone]).items():
            values += [dimension, period, storable(value), storable(owner), storable(currency), found.calls, found.unpriced]
            values += [found.input, found.output, *divmod(found.cost, NANOS), found.last_at]
        self._tables.insert_flat(f"INSERT INTO spend VALUES {{}} {_ON_CONFLICT}", 6 + len(SUMS), values)

    def spent(self, dimension: str, period: str, value: str, binding: Binding = UNBOUND) -> Spent:
        query = f"SELECT currency, {', '.join(SUMS)} FROM spend WHERE dimension = ? AND period = ? AND value = ?"
        values = (tracked_name(dimension, binding.dimensions), period, storable(value), owner_in(binding))
        rows = self._tables.execute(f"{query} AND tenant = coalesce(?, tenant)", values)
        spent = Spent()
        for currency, calls, unpriced, tokens_in, tokens_out, units, nanos in rows.fetchall():
            spent.add_sums(int(calls), int(unpriced), int(tokens_in), int(tokens_out), currency, int(units) * NANOS + int(nanos))
        return spent

    def highest(self, dimension: str, period: str, currency: str | None, binding: Binding, most: int) -> list[str]:
        """By cost in a currency, or else by tokens."""
        measure = "CASE WHEN currency = ? THEN cost_units + cost_nanos / 1e9 ELSE 0 END" if currency else "1.0 * input + output"
        query = f"""SELECT value FROM spend WHERE dimension = ? AND period = ? AND tenant = coalesce(?, tenant)
                    GROUP BY value ORDER BY sum({measure}) DESC LIMIT ?"""
        values = (tracked_name(dimension, binding.dimensions), period, owner_in(binding), *([currency] if currency else []), most)
        return [value for (value,) in self._tables.execute(query, values).fetchall()]

    def forget(self, before_month: str, sessions_before: int) -> None:
        first_week = f"{date.fromisoformat(f'{before_month}-01'):%G-W%V}"
        is_old = "period < CASE WHEN substr(period, 6, 1) = 'W' THEN ? ELSE ? END"
        for name in self.state()["dimensions"]:
            self._tables.execute(
                f"DELETE FROM spend WHERE dimension = ? AND period > ? AND {is_old}", (name, ALL_TIME, first_week, before_month)
            )
            if split_name(name)[0] == SESSION:
                self._tables.execute("DELETE FROM spend WHERE dimension = ? AND last_at < ?", (name, sessions_before))

    def erase(self, is_erased: Callable[[str, str], bool]) -> None:
        """What was spent under an erased name moves to `erased`, as it has in the log."""
        tables = self._tables
        for column in ("value", "tenant"):
            for name, text in tables.execute(f"SELECT DISTINCT dimension, {column} FROM spend").fetchall():
                dimension, owners = split_name(name)
                if (new := _without_erased((dimension,) if column == "value" else owners, text, is_erased)) != text:
                    names = ", ".join("?" if key == column else key for key in ("value", "tenant"))
                    rows = f"FROM spend WHERE dimension = ? AND {column} = ?"
                    moved = f"SELECT dimension, period, {names}, currency, {', '.join(SUMS)}, last_at {rows}"
                    tables.execute(f"INSERT INTO spend {moved} {_ON_CONFLICT}", (new, name, text))
                    tables.execute(f"DELETE {rows}", (name, text))
