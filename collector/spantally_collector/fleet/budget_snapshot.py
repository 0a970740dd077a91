"""The fleet's totals for today, this week and this month, kept here so that a budget query never waits for PostgreSQL."""

import time
from collections import deque
from collections.abc import Collection, Iterable
from typing import Any, Final, NamedTuple

from spantally.model.budget_context import LARGEST, Spent
from spantally.model.money import NANOS
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.config.section import zone_named
from spantally_collector.query.periods import around
from spantally_collector.store.budget_totals import SUMS, BudgetTotals, owner_in
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.spend_sums import PERIODS, tracked_name
from spantally_collector.store.tables import storable

FORECASTS: Final = "forecasts"  # in `meta`, from the instance that looks ahead
_COLUMNS: Final = f"dimension, period, value, tenant, currency, {', '.join(SUMS)}"


class Amounts(NamedTuple):
    calls: int
    unpriced: int
    input: int
    output: int
    cost: int


# By dimension, period and value, and then by owner and currency.
Rows = dict[tuple[str, str, str], dict[tuple[str, str], Amounts]]


class FleetTotals:
    """The replica's thread refreshes it while the service's loop reads it."""

    def __init__(self) -> None:
        self.forecasts: object = None
        self._rows: Rows = {}
        self._taken: dict[str, float] = {}
        self._basis: object = None  # while it holds, rows only change, and none is deleted
        self._version = 0
        self._news: deque[tuple[str, str]] = deque()

    def refresh(self, fleet: Ledger, dimensions: Collection[str], zone: str, epoch: object) -> None:
        """Reads only the rows that have changed, for as long as `epoch` is the same. Call it inside a transaction."""
        began, totals, execute = time.monotonic(), BudgetTotals(fleet), fleet.tables.execute
        ready = sorted(name for name in dimensions if totals.is_ready(name, zone))
        periods = [around(time.time_ns(), unit, zone_named(zone))[0] for unit in PERIODS]
        if not ready:
            return
        self.forecasts = fleet.tables.get(FORECASTS)
        basis = (epoch, zone, ready, periods)
        (version,) = execute("SELECT coalesce(max(version), 0) FROM spend").fetchone()
        wanted = f"SELECT {_COLUMNS} FROM spend WHERE dimension = ANY(?) AND period = ANY(?)"
        if basis != self._basis:
            self._update({}, execute(wanted, (ready, periods)).fetchall())
        elif version > self._version:
            self._update(self._rows, execute(f"{wanted} AND version > ?", (ready, periods, self._version)).fetchall())
        self._basis, self._version, self._taken = basis, version, dict.fromkeys(ready, began)

    def _update(self, rows: Rows, changed: list[Any]) -> None:
        for dimension, period, value, tenant, currency, calls, unpriced, tokens_in, tokens_out, units, nanos in changed:
            key, amounts = (dimension, period, value), Amounts(calls, unpriced, tokens_in, tokens_out, units * NANOS + nanos)
            rows[key] = rows.get(key, {}) | {(tenant, currency): amounts}  # a reader may be going through the old one
        self._rows = rows
        self._news += {(row[0], row[2]) for row in changed}

    def take_news(self, most: int) -> set[tuple[str, str]]:
        """Some of the dimensions and values whose totals have changed."""
        return {self._news.popleft() for _ in range(min(most, len(self._news)))}

    def spent(self, dimension: str, period: str, value: str, binding: Binding = UNBOUND) -> Spent:
        spent, name, wanted = Spent(), tracked_name(dimension, binding.dimensions), owner_in(binding)
        for (owner, currency), found in self._rows.get((name, period, storable(value)), {}).items():
            if wanted in (None, owner):
                spent.add_sums(found.calls, found.unpriced, found.input, found.output, currency, found.cost)
        return spent

    def age(self, dimensions: Iterable[str]) -> int:
        """In seconds. It is the largest integer until there is a snapshot, so that a policy can fail closed."""
        taken = self._taken
        return max((round(time.monotonic() - taken[name]) if name in taken else LARGEST for name in dimensions), default=0)
