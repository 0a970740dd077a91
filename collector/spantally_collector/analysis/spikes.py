"""Finds spend that is far above anything usual: in an hour, or in 24 of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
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


def _earlier_days(hours: Sequence[int]) -> list[Sequence[int]]:
    return [hours[start : start + DAY_HOURS] for start in range(0, len(hours) - DAY_HOURS, DAY_HOURS)]


def _spike_in(hours: Sequence[int], until: int, times: float, min_excess: float) -> Spike | None:
    """`hours` are whole days' costs, up to `until`. Each figure is set against the second highest of the earlier days', so that
    a daily or weekly job is no spike, and one old spike hides no new one.
    """
    days, last = _earlier_days(hours), hours[-DAY_HOURS:]
    usual_hour, usual_day = (sorted(map(measure, days))[-2] for measure in (max, sum))
    peak = until - HOUR * (1 + last[::-1].index(max(last)))
    windows = [
        (Period(until - HOUR, until), until - HOUR, last[-1], usual_hour),
        (Period(until - 2 * HOUR, until - HOUR), until - 2 * HOUR, last[-2], usual_hour),
        (Period(until - DAY_HOURS * HOUR, until), peak, sum(last), usual_day),
    ]
    spikes = (Spike({}, "", *window) for window in windows)
    return next((one for one in spikes if one.cost >= times * one.usual and one.excess > min_excess), None)


def _without_repeats(company: Spike | None, parts: list[Spike]) -> list[Spike]:
    """One event is one spike: that of the values that hold most of it, or else the company's."""
    by_dimension = Counter[str]()
    for spike in parts:
        by_dimension.update(dict.fromkeys(spike.where, spike.excess))
    for dimension, excess in by_dimension.most_common(1):
        if company is None or 2 * excess >= company.excess:
            return [spike for spike in parts if dimension in spike.where]
    return [company] if company else []


def find_spikes(source: Source, config: Config, settings: Spikes, at: int) -> list[Spike]:
    """Those that are under way at a moment, the largest first."""
    try:
        days = len(usual_days(source, at, UTC))
    except TooFewDays:
        return []
    until = around(at, "hour", UTC)[1].until
    starts = range(until - (days + 1) * DAY_HOURS * HOUR, until, HOUR)
    names, whole = [around(start, "hour", UTC)[0] for start in starts], Query(period=Period(starts[0], at))
    parts: list[tuple[dict[str, str], str, Counter[str]]] = []
    for dimension in settings.per:
        watched = among_costliest(source, Query([dimension], period=Period(starts[-DAY_HOURS], at)), config.prices, MAX_WATCHED)
        found = series(source, replace(whole, by=[dimension], where=watched), config.prices, "hour")
        # Calls are unknown until their roots arrive, so the newest always are.
        parts += [({dimension: value}, currency, costs) for (value, currency), costs in found.items() if value != UNKNOWN]
    spikes: list[Spike] = []
    for (currency,), total in series(source, whole, config.prices, "hour").items():
        daily = list(map(sum, _earlier_days([total[name] for name in names])))
        if sum(map(bool, daily)) < MIN_DAYS_WITH_SPEND:
            continue
        min_excess = max(to_nanos(settings.min_cost), MIN_SHARE_OF_A_DAY * median(daily))
        company, *others = (
            (spike := _spike_in([costs[name] for name in names], until, settings.times, min_excess))
            and spike._replace(where=where, currency=currency)
            for where, unit, costs in [({}, currency, total), *parts]
            if unit == currency
        )
        spikes += _without_repeats(company, list(filter(None, others)))
    return sorted(spikes, key=lambda spike: -spike.excess)
