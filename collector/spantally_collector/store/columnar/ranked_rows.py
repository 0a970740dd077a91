"""The rows that a report sums: entries with what they are grouped by. Few groups are summed once, beforehand."""

from collections.abc import Sequence
from functools import cached_property
from typing import Final

from spantally_collector.query.filters import OPAQUE_IDS
from spantally_collector.query.periods import UNITS
from spantally_collector.query.source import Ranking, Side
from spantally_collector.store.columnar.calendar import Calendar
from spantally_collector.store.columnar.columns import SUMMED, literal, literals
from spantally_collector.store.columnar.snapshot import Snapshot
from spantally_collector.store.columnar.what_if import on_another_model

# With the sums, these make a `Slice`.
TRAITS: Final = "currency, provenance, estimated, outcome, sampled_upstream"
FEW_GROUPS: Final = 8000
FEW_GROUPS_TO_PRICE: Final = 100_000  # pricing on another model costs more than many groups do


def aliased(prefix: str, expressions: Sequence[str]) -> list[str]:
    return [f"{expression} AS {prefix}_{place}" for place, expression in enumerate(expressions)]


class RankedRows:
    def __init__(self, snapshot: Snapshot, ranking: Ranking) -> None:
        self._snapshot, self._ranking = snapshot, ranking
        self.calendar = Calendar(snapshot, ranking)
        self.keys = [f"key_{place}" for place in range(len(ranking.by))]
        self.details = [f"detail_{place}" for place in range(len(ranking.detail))]
        self.group = ", ".join([*self.keys, "shown_in"])
        self.told_apart = ", ".join([self.group, "side, rate_start", *self.details, TRAITS])
        self.has_ids = not set(OPAQUE_IDS).isdisjoint(ranking.by)
        self._is_what_if = any(side.model for side in ranking.sides)
        # Grouping by a column takes time even if it has one value, so those are left out of every GROUP BY.
        self.constants = {"side": "0"} if len(ranking.sides) == 1 else {}
        if self.calendar.rate_start == "0":
            self.constants["rate_start"] = "0"
        if ranking.conversion:
            self.constants["shown_in"] = literal(ranking.conversion.currency)
        elif len(snapshot.currencies) == 1 and not self._is_what_if:
            self.constants["shown_in"] = self.constants["currency"] = literals(snapshot.currencies)
        sides = [(side.period, side.weight, side.model and side.model.name) for side in ranking.sides]
        self._subject = repr(ranking._replace(by=(), sides=(), top=None, per=None)) + repr(sides)
        self._summed = None if ranking.by else snapshot.summed.get(self._subject)  # a table's total follows its groups

    @property
    def sides(self) -> list[str]:
        """A query for each."""
        if self._summed is None:
            return self.entries
        return [f"FROM {self._summed} WHERE side = {number}" for number in range(len(self._ranking.sides))]

    @cached_property
    def entries(self) -> list[str]:
        """As `sides`, but never summed, so that they have their units."""
        return [self._entries_of(number, side) for number, side in enumerate(self._ranking.sides)]

    def _column(self, dimension: str) -> str:
        return f"{dimension}_start" if dimension in UNITS else self._snapshot.column(dimension)

    def _entries_of(self, number: int, side: Side) -> str:
        """`worth` is their cost in the currency in which they are shown."""
        ranking, snapshot = self._ranking, self._snapshot
        entries = snapshot.entries(ranking.where, side.period)
        if side.model:
            entries = on_another_model(snapshot, entries, side.model)
        selected = [
            *aliased("key", list(map(self._column, ranking.by))),
            f"{self.constants.get('shown_in', 'currency')} AS shown_in",
            *aliased("detail", list(map(self._column, ranking.detail))),
            *([f"{self._column(ranking.per)} AS unit"] if ranking.per else []),
            f"{number} AS side, {side.weight} AS weight, sign, {TRAITS}, {', '.join(SUMMED)}",
            f"{self.calendar.rate_start} AS rate_start, {self.calendar.worth} AS worth",
            "paid_in, paid" if side.model else "currency AS paid_in, cost_nanos AS paid",
        ]
        return f"SELECT {', '.join(selected)} FROM {self.calendar.joined(entries)}"

    def grouped(self, names: str, measures: str, rows: str) -> str:
        """A query. `names` are joined by commas, and `rows` is what follows FROM."""
        selected = [f"{self.constants[name]} AS {name}" if name in self.constants else name for name in names.split(", ")]
        varying = [name for name in names.split(", ") if name not in self.constants]
        return f"SELECT {', '.join(selected)}, {measures} FROM {rows} GROUP BY {', '.join(varying) or '()'}"

    def _has_few_groups(self) -> bool:
        if self.has_ids or not self.keys:
            return not self.has_ids
        unpriced = [self._entries_of(0, side._replace(model=None)) for side in self._ranking.sides if side.weight]
        query = f"SELECT approx_count_distinct(hash({', '.join(self.keys)})) FROM ({' UNION ALL '.join(unpriced)})"
        return bool(self._snapshot.duck.run(query)[0][0] <= (FEW_GROUPS_TO_PRICE if self._is_what_if else FEW_GROUPS))

    def sum_if_worthwhile(self) -> None:
        """One pass over the entries then serves the ranking, the groups and their total."""
        is_read_again = self._is_what_if or (self._ranking.top is not None and bool(self.keys))
        if self._summed is not None or not is_read_again or not self._has_few_groups():
            return
        worth = "sum(worth)" if self._ranking.conversion else "sum(cost_nanos)"
        sums = ", ".join([*(f"sum({name}) AS {name}" for name in ("sign", *SUMMED)), f"{worth} AS worth"])
        duck, table, entries = self._snapshot.duck, self._snapshot.duck.new_name(), [f"({rows})" for rows in self.entries]
        if self._is_what_if:  # the second side is the same calls as they were paid for
            summed = self.grouped(f"{self.told_apart}, paid_in", f"{sums}, 1 AS weight, sum(paid) AS paid", entries[0])
            shown_in = self.constants.get("shown_in", "paid_in")
            as_paid = f"1 AS side, 0 AS weight, {shown_in} AS shown_in, paid_in AS currency, paid AS cost_nanos"
            duck.run(f"CREATE TABLE {table} AS {summed}; INSERT INTO {table} SELECT * REPLACE ({as_paid}) FROM {table}")
        else:
            sides = zip(entries, self._ranking.sides, strict=True)
            each = [self.grouped(self.told_apart, f"{sums}, {side.weight} AS weight", rows) for rows, side in sides]
            duck.run(f"CREATE TABLE {table} AS {' UNION ALL '.join(each)}")
        self._summed = self._snapshot.summed[self._subject] = table
