"""Gives each entry its local hour, day, week and month, and its exchange rate.

`periods` says where those begin. Time is cut into equal steps that never cross such an edge, and entries are joined to a table
of the steps, so that DuckDB need know nothing of time zones.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache, partial
from math import gcd
from typing import Any, Final

from spantally.model.money import NoExchangeRate, convert
from spantally.model.times import DAY
from spantally_collector.query.periods import UNITS, around, moment, start_of
from spantally_collector.query.source import Conversion, Ranking
from spantally_collector.store.columnar.snapshot import Snapshot

PROBE: Final = 10**24
# Ranks a cost that cannot be converted first, so that the report meets it and says which rate is missing.
NO_RATE: Final = 1e30


def _factor(conversion: Conversion, currency: str, day: date) -> float:
    try:
        return convert(conversion.rates, PROBE, currency, conversion.currency, day).amount / PROBE
    except NoExchangeRate:
        return NO_RATE


class Calendar:
    def __init__(self, snapshot: Snapshot, ranking: Ranking) -> None:
        self._zone, self._by, conversion = ranking.zone, ranking.by, ranking.conversion
        self._units = [unit for unit in UNITS if unit in (*ranking.by, ranking.per)]
        self._around = lru_cache(4096)(partial(around, zone=ranking.zone))
        self._joins = ""
        self.rate_start, self.worth = "0", "cost_nanos"
        changes = {*ranking.changes, *(rate.since for rate in (conversion.rates if conversion else ()))}
        if not (self._units or conversion or changes):
            return
        days = sorted({day for side in ranking.sides for day in snapshot.days(side.period)})
        rate_starts = self._rate_starts(days, sorted(map(start_of, changes)))
        pieces = [(since, until, rate_starts[day], *starts) for day in days for since, until, starts in self._pieces(day)]
        step = gcd(DAY, *(since for since, *_ in pieces))
        names = ["rate_start", *(f"{unit}_start" for unit in self._units)]
        table = snapshot.duck.table(dict.fromkeys(["since", "until", *names], "BIGINT"), pieces)
        steps = snapshot.duck.new_name()
        each_step = f"unnest(range(since // {step}, until // {step}))"
        snapshot.duck.run(f"CREATE TABLE {steps} AS SELECT {each_step} AS step, {', '.join(names)} FROM {table}")
        self._joins = f"JOIN {steps} ON step = epoch_us(called_at) // {step // 1000}"
        self.rate_start = "rate_start" if conversion or changes else "0"
        if conversion:
            currencies = {conversion.currency, *(code for rate in conversion.rates for code in (rate.base, rate.quote))}
            factors = (
                (start, currency, _factor(conversion, currency, moment(start).date()))
                for start in set(rate_starts.values())
                for currency in currencies
            )
            table = snapshot.duck.table({"rate_start": "BIGINT", "currency": "VARCHAR", "factor": "DOUBLE"}, factors)
            self._joins += f" LEFT JOIN {table} USING (rate_start, currency)"
            # Only for ranks and quantiles: a report converts its sums exactly.
            self.worth = f"round(cost_nanos * coalesce(factor, {NO_RATE}))"

    def _rate_starts(self, days: list[int], changes: list[int]) -> dict[int, int]:
        """For each day, the start of the first of them that no change parts it from."""
        first_days: dict[int, int] = {}
        return {day: first_days.setdefault(bisect_right(changes, day * DAY), day) * DAY for day in days}

    def _pieces(self, day: int) -> Iterator[tuple[int, int, list[int]]]:
        """Cuts a UTC day wherever a unit ends. Each piece comes with its units' starts."""
        since, end = day * DAY, (day + 1) * DAY
        while since < end:
            periods = [around(since, unit, self._zone)[1] for unit in self._units]
            until = min([end, *(period.until for period in periods if period.until > since)])
            yield since, until, [period.since for period in periods]
            since = until

    def joined(self, entries: str) -> str:
        return f"{entries} {self._joins}"

    def named(self, values: Sequence[Any]) -> tuple[str, ...]:
        """A group's values, with names in place of its units' starts."""
        if not self._units:
            return tuple(values)
        return tuple(
            self._around(value, name)[0] if name in UNITS else value for name, value in zip(self._by, values, strict=True)
        )
