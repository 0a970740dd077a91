"""The fleet's totals for today and this month, kept here so that a budget query never waits for PostgreSQL."""

import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import tzinfo
from typing import Final

from spantally.model.budget_context import LARGEST, Spent
from spantally.model.route import UNPRICED
from spantally_collector.query.periods import Period, around
from spantally_collector.query.source import Source

# The month's earlier days seldom change, and are the larger query.
EARLIER_DAYS_SECONDS: Final = 300

Rows = dict[str, list[tuple[str, str, tuple[int, int, int, int], int]]]  # by value: tenant, currency, counts, cost


def _read(source: Source, dimension: str, period: Period) -> Rows:
    rows: Rows = defaultdict(list)
    for part in source.slices([dimension, "tenant"], [], period):
        calls, tokens_in, _, _, tokens_out, _, cost, *_ = part.sums
        rows[part.values[0]].append(
            (part.values[1], part.currency, (calls, calls * (part.provenance == UNPRICED), tokens_in, tokens_out), cost)
        )
    return dict(rows)


class FleetTotals:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[Rows]] = {}
        self._earlier: dict[tuple[str, str], tuple[float, Rows]] = {}
        self._taken: dict[str, float] = {}

    def refresh(self, source: Source, dimensions: Iterable[str], zone: tzinfo) -> None:
        """Runs in the replica's thread. Readers see the old snapshot or the new one."""
        now = time.monotonic()
        (day, today), (month, this_month) = (around(time.time_ns(), unit, zone) for unit in ("day", "month"))
        rows, earlier = {}, {}
        for name in dimensions:
            known = self._earlier.get((name, day))
            is_fresh = known and now - known[0] < EARLIER_DAYS_SECONDS
            earlier[name, day] = (
                known if known and is_fresh else (now, _read(source, name, Period(this_month.since, today.since)))
            )
            rows[name, day] = [_read(source, name, today)]
            rows[name, month] = [*rows[name, day], earlier[name, day][1]]
        self._rows, self._earlier, self._taken = rows, earlier, {name: now for name, _ in rows}

    def spent(self, dimension: str, period: str, value: str, tenant: str | None) -> Spent:
        spent = Spent()
        for rows in self._rows.get((dimension, period), ()):
            for owner, currency, counts, cost in rows.get(value, ()):
                if tenant in (None, owner):
                    spent.add_sums(*counts, currency, cost)
        return spent

    def age(self, dimensions: Iterable[str]) -> int:
        """In seconds. It is the largest integer until there is a snapshot, so that a policy can fail closed."""
        taken = self._taken
        return max((round(time.monotonic() - taken[name]) if name in taken else LARGEST for name in dimensions), default=0)
