"""Finds spend that is far above anything usual: in an hour, or in 24 of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC
from operator import sub
from statistics import median
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.prices import to_nanos
from spantally_collector.analysis.series import TooFewDays, among_costliest, series, usual_days
from spantally_collector.config.budgets import Spikes
from spantally_collector.config.model import Config
from spantally_collector.query.periods import HOUR, Period, around
from spantally_collector.query.source import Source
from spantally_collector.reports.totals import Query

DAY_HOURS: Final = 24
MIN_SHARE_OF_A_DAY: Final = 0.1  # of the whole company's, or else each small tenant's first busy hour would be a spike
MAX_WATCHED: Final = 20  # of a dimension's values: the costliest of the last 24 hours
MIN_DAYS_WITH_SPEND: Final = 4
RAISED_TIMES: Final = 1.1


class Spike(NamedTuple):
    where: dict[str, str]  # empty for the whole company
    currency: str
    period: Period
    peak: int  # the start of its costliest hour
    cost: int
    usual: int  # the most that such a period costs, but for one day

    @property
    def excess(self) -> int:
        return self.cost - self.usual


class _Part(NamedTuple):
    dimension: str
    value: str
    hours: list[int]


def _earlier_days(hours: Sequence[int]) -> list[Sequence[int]]:
    return [hours[start : start + DAY_HOURS] for start in range(0, len(hours) - DAY_HOURS, DAY_HOURS)]


def _usual(hours: Sequence[int], measure: Callable[[Sequence[int]], int]) -> int:
    """The second highest of the earlier days', so that a daily or weekly job is no spike, and one old spike hides no new one."""
    return sorted(map(measure, _earlier_days(hours)))[-2]


def _last_day(hours: Sequence[int], until: int) -> Spike:
    last = hours[-DAY_HOURS:]
    peak = until - HOUR * (1 + last[::-1].index(max(last)))
    return Spike({}, "", Period(until - DAY_HOURS * HOUR, until), peak, sum(last), _usual(hours, sum))


def _spike_in(hours: Sequence[int], until: int, times: float, min_excess: float) -> Spike | None:
    """`hours` are whole days' costs, up to `until`. It tries this hour, the last one, and the last 24."""
    starts, usual = {back: until - back * HOUR for back in (1, 2)}, _usual(hours, max)
    tried = [Spike({}, "", Period(start, start + HOUR), start, hours[-back], usual) for back, start in starts.items()]
    return next(
        (one for one in (*tried, _last_day(hours, until)) if one.cost >= times * one.usual and one.excess > min_excess), None
    )


def _spikes_in(total: Sequence[int], parts: Sequence[_Part], until: int, settings: Spikes) -> list[Spike]:
    """Of one currency. One event is one spike: that of the values that hold most of it, or else the company's."""
    daily = list(map(sum, _earlier_days(total)))
    if sum(map(bool, daily)) < MIN_DAYS_WITH_SPEND:
        return []
    min_excess = max(to_nanos(settings.min_cost), MIN_SHARE_OF_A_DAY * median(daily))
    company = _spike_in(total, until, settings.times, min_excess)
    for dimension in settings.per:
        spikes, others = list[Spike](), list(total)
        for part in parts:
            if part.dimension == dimension and (spike := _spike_in(part.hours, until, settings.times, min_excess)):
                spikes.append(spike._replace(where={dimension: part.value}))
                others = list(map(sub, others, part.hours))
        if spikes and _last_day(others, until).cost > RAISED_TIMES * _last_day(others, until).usual + min_excess:
            return [company or _last_day(total, until)]  # these values are only the first to show a general rise
        if spikes and (company is None or 2 * sum(spike.excess for spike in spikes) >= company.excess):
            return spikes
    return [company] if company else []


def find_spikes(source: Source, config: Config, settings: Spikes, at: int) -> list[Spike]:
    """Those that are under way at a moment, the largest first."""
    try:
        days = len(usual_days(source, Query(), at))
    except TooFewDays:
        return []
    until = around(at, "hour", UTC)[1].until
    starts = range(until - (days + 1) * DAY_HOURS * HOUR, until, HOUR)
    names, whole = [around(start, "hour", UTC)[0] for start in starts], Query(period=Period(starts[0], at))
    parts: dict[str, list[_Part]] = defaultdict(list)
    for dimension in settings.per:
        watched = among_costliest(source, Query([dimension], period=Period(starts[-DAY_HOURS], at)), config.prices, MAX_WATCHED)
        for (value, currency), costs in series(
            source, replace(whole, by=[dimension], where=watched), config.prices, "hour"
        ).items():
            if value != UNKNOWN:  # calls are unknown until their roots arrive, so the newest always are
                parts[currency].append(_Part(dimension, value, [costs[name] for name in names]))
    spikes = [
        spike._replace(currency=currency)
        for (currency,), costs in series(source, whole, config.prices, "hour").items()
        for spike in _spikes_in([costs[name] for name in names], parts[currency], until, settings)
    ]
    return sorted(spikes, key=lambda spike: -spike.excess)
