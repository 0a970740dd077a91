"""Says where a month's or a week's spend will end."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Final, NamedTuple

from spantally.model.money import from_nanos
from spantally.prices import PriceSettings
from spantally_collector.analysis.projection import Range, project
from spantally_collector.analysis.series import Key, among_costliest, series, usual_days
from spantally_collector.errors import UserError
from spantally_collector.query.periods import ALL_TIME, ONE_DAY, UNITS, Period, around, day_of, start_of
from spantally_collector.query.source import Source
from spantally_collector.reports.formats import Amount, money, table
from spantally_collector.reports.totals import Query, Row

AMOUNTS: Final = {"cost": "so far", "forecast": "forecast", "forecast_low": "low", "forecast_high": "high"}
CANDIDATES_FOR_A_ROW: Final = 3  # the highest forecasts are looked for among the costliest groups


class Forecast(NamedTuple):
    """In billionths, or in tokens."""

    so_far: int
    to_come: Range

    @property
    def end(self) -> Range:
        return Range(*(self.so_far + amount for amount in self.to_come))


def _days_left(at: int, until: int, query: Query) -> dict[date, float]:
    """Each with the part of it that is still to come."""
    day, today = day_of(at, query.zone), around(at, "day", query.zone)[1]
    left = {day: (today.until - at) / (today.until - today.since)}
    while (day := day + ONE_DAY) < day_of(until, query.zone):
        left[day] = 1
    return left


def forecast(
    source: Source, query: Query, prices: PriceSettings, at: int, unit: str, top: int | None = None, in_tokens: bool = False
) -> dict[Key, Forecast]:
    """For the month or week that holds `at`, the highest first."""
    period, days = around(at, unit, query.zone)[1], usual_days(source, query, at)
    query = replace(query, period=Period(min(period.since, start_of(days[0], query.zone)), at))
    if top is not None:
        query = replace(query, where=[*query.where, *among_costliest(source, query, prices, CANDIDATES_FOR_A_ROW * top)])
    first, left = str(day_of(period.since, query.zone)), _days_left(at, period.until, query)
    found = {
        key: Forecast(
            sum(amount for day, amount in amounts.items() if day >= first),
            project({day: amounts[str(day)] for day in days}, left),
        )
        for key, amounts in series(source, query, prices, "day", in_tokens).items()
    }
    return dict(sorted(found.items(), key=lambda pair: (-pair[1].end.expected, pair[0]))[:top])


def forecast_rows(source: Source, query: Query, prices: PriceSettings, at: int, top: int | None = None) -> list[Row]:
    """For the month that holds `at`, the highest first."""
    if query.period not in (ALL_TIME, around(at, "month", query.zone)[1]):
        raise UserError("A forecast is for this month. Leave out the period.")
    if query.per or query.as_model or not set(UNITS).isdisjoint(query.by):
        raise UserError("A forecast cannot be combined with --per, --as-model, or groups by hour, day, week or month.")
    return [
        dict(zip([*query.by, "currency"], key, strict=True))
        | {name: Amount(f"{from_nanos(nanos):f}") for name, nanos in zip(AMOUNTS, (found.so_far, *found.end), strict=True)}
        for key, found in forecast(source, query, prices, at, "month", top).items()
    ]


def columns_of(by: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*by, "currency", *AMOUNTS]))


def as_text(by: Sequence[str], rows: Sequence[Row], whole: Sequence[Row] = ()) -> str:
    """`whole` is the same forecast without its groups. Its range is narrower than theirs added up."""
    if not rows:
        return "No calls match, in this month or in the last two weeks."
    names = [name for name in by if name != "currency"]

    def line(labels: Sequence[object], row: Row) -> list[object]:
        so_far, *ends = (money(row[name]) for name in AMOUNTS)
        return [*labels, *[""] * (len(names) - len(labels)), so_far, row["currency"], *ends]

    so_far, *ends = AMOUNTS.values()
    body, footer = [line([row[name] for name in names], row) for row in rows], [line(["total"], row) for row in whole if names]
    note = "If the coming days are like the last ones, the month ends between low and high nine times in ten."
    return f"{table([*names, so_far, 'in', *ends], body, footer=footer)}\n\n{note}"
