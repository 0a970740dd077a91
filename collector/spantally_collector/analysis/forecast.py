"""Says where the month's spend will end, if its remaining days are like the last two weeks'."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, tzinfo
from math import sqrt
from statistics import fmean
from typing import Final, NamedTuple

from spantally.model.money import from_nanos
from spantally.prices import PriceSettings
from spantally_collector.errors import UserError
from spantally_collector.query.periods import ALL_TIME, ONE_DAY, UNITS, Period, around, day_of, start_of
from spantally_collector.query.source import Source
from spantally_collector.reports.formats import Amount, money, table
from spantally_collector.reports.totals import Query, Row, total_of

USUAL_DAYS: Final = 14
MIN_DAYS: Final = 7  # so that they have a weekend
# Student's t for a range that holds nine times in ten, by the number of days less the two means.
SPREADS: Final = {5: 2.02, 6: 1.94, 7: 1.89, 8: 1.86, 9: 1.83, 10: 1.81, 11: 1.80, 12: 1.78}
AMOUNTS: Final = {"cost": "so far", "forecast": "forecast", "forecast_low": "low", "forecast_high": "high"}


class Forecast(NamedTuple):
    """In billionths."""

    cost: int
    forecast: int
    forecast_low: int
    forecast_high: int


def _is_weekend(day: date) -> bool:
    return day.weekday() >= 5


def _days_left(at: int, zone: tzinfo) -> dict[date, float]:
    """Each with the part of it that is still to come."""
    day, today = day_of(at, zone), around(at, "day", zone)[1]
    left, month = {day: (today.until - at) / (today.until - today.since)}, day.month
    while (day := day + ONE_DAY).month == month:
        left[day] = 1
    return left


def project(spent: int, history: dict[date, int], left: dict[date, float]) -> Forecast:
    """Weekdays and weekends each keep their mean. The range allows for chance in the days to come, and in those means."""
    alike = {kind: [cost for day, cost in history.items() if _is_weekend(day) == kind] for kind in (False, True)}
    to_come = {kind: sum(part for day, part in left.items() if _is_weekend(day) == kind) for kind in alike}
    means, freedom = {kind: fmean(costs) for kind, costs in alike.items()}, len(history) - len(alike)
    variance = sum((cost - means[_is_weekend(day)]) ** 2 for day, cost in history.items()) / freedom
    expected = round(sum(to_come[kind] * means[kind] for kind in alike))
    margin = round(SPREADS[freedom] * sqrt(variance * sum(days + days**2 / len(alike[kind]) for kind, days in to_come.items())))
    return Forecast(spent, spent + expected, spent + max(0, expected - margin), spent + expected + margin)


def _history(source: Source, at: int, zone: tzinfo) -> list[date]:
    """The last whole days, without the ledger's first, which it may have joined late."""
    today, first = day_of(at, zone), source.first_call(0)
    days = [today - back * ONE_DAY for back in range(USUAL_DAYS, 0, -1)]
    days = [day for day in days if first is not None and day > day_of(first, zone)]
    if len(days) < MIN_DAYS:
        raise UserError(f"A forecast needs {MIN_DAYS} whole days of calls, and the ledger has {len(days)}.")
    return days


def forecast_rows(source: Source, query: Query, prices: PriceSettings, at: int) -> list[Row]:
    """For the month that holds `at`, the highest first."""
    month = around(at, "month", query.zone)[1]
    if query.period not in (ALL_TIME, month):
        raise UserError("A forecast is for this month. Leave out the period.")
    if query.per or query.as_model or not set(UNITS).isdisjoint(query.by):
        raise UserError("--forecast cannot be combined with --per, --as-model, or groups by hour, day, week or month.")
    days, left = _history(source, at, query.zone), _days_left(at, query.zone)
    daily = replace(query, by=["day", *query.by], period=Period(min(month.since, start_of(days[0], query.zone)), at))
    costs: dict[tuple[str, ...], Counter[date]] = defaultdict(Counter)
    for group in source.groups(daily.ranking(prices)):
        day, *values = group.values
        costs[*values, group.currency][date.fromisoformat(day)] += total_of(group.pieces, group.currency, prices).nanos
    first = day_of(month.since, query.zone)
    forecasts = {
        key: project(sum(cost for day, cost in by_day.items() if day >= first), {day: by_day[day] for day in days}, left)
        for key, by_day in costs.items()
    }
    return [
        dict(zip([*query.by, "currency"], key, strict=True))
        | {name: Amount(f"{from_nanos(nanos):f}") for name, nanos in found._asdict().items()}
        for key, found in sorted(forecasts.items(), key=lambda pair: (-pair[1].forecast, pair[0]))
    ]


def columns_of(by: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*by, "currency", *AMOUNTS]))


def as_text(by: Sequence[str], rows: Sequence[Row]) -> str:
    if not rows:
        return "No calls match, in this month or in the last two weeks."
    names = columns_of(by)
    cells = [[money(row[name]) if name in AMOUNTS else row[name] for name in names] for row in rows]
    note = "If the coming days are like the last two weeks, the month ends between low and high nine times in ten."
    return f"{table([AMOUNTS.get(name, name) for name in names], cells)}\n\n{note}"
