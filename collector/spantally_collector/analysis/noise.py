"""Tells a change from chance. Runs are the unit, since the calls of one run rise and fall together."""

from math import copysign, log, sqrt
from statistics import fmean, variance
from typing import Final, NamedTuple

from spantally_collector.store.columnar.changes import Runs

MIN_DEVIATIONS: Final = 4.5  # high, because the search has tried hundreds of combinations
MIN_RUNS: Final = 4  # in each period, to compare their costs
MANY_RUNS: Final = 30  # enough to show their own spread
MIN_COST_ERROR: Final = 0.01
MIN_STEADY_DAYS: Final = 5
STEADY_MARGIN: Final = 9  # a few days give only a rough variance
MIN_DISPERSION: Final = 0.1


class Background(NamedTuple):
    """How the other calls moved, as ratios of after to before."""

    calls: float = 1
    cost_per_call: float = 1
    uncertainty: float = 0  # the variance of those, as a multiple of the candidate's own


def _dispersion(before: Runs, days: int, burst: float) -> float:
    """The variance of a number of runs, over its mean. Sessions raise it, and a schedule lowers it."""
    if len(before.by_day) < max(days, MIN_STEADY_DAYS):
        return burst
    return min(burst, max(MIN_DISPERSION, STEADY_MARGIN * variance(before.by_day) / fmean(before.by_day)))


def _number_deviations(before: int, after: int, growth: float) -> float:
    expected = (before + after) / (1 + growth)
    pairs = (before, expected), (after, expected * growth)
    deviance = 2 * sum(seen * log(seen / mean) for seen, mean in pairs if seen)
    return copysign(sqrt(max(0, deviance)), after - before * growth)


def _spread(runs: Runs) -> float:
    return runs.variance / runs.mean**2


def _cost_deviations(before: Runs, after: Runs, growth: float) -> float:
    if min(before.number, after.number) < MIN_RUNS or min(before.mean, after.mean) <= 0:
        return 0
    widest = max(map(_spread, (before, after)))
    errors = [(_spread(runs) if runs.number >= MANY_RUNS else widest) / runs.number for runs in (before, after)]
    error = max(MIN_COST_ERROR, sqrt(sum(errors)))
    few_runs = 1 + MIN_RUNS / (before.number + after.number)  # they understate the spread
    return log(after.mean / before.mean / growth) / error / few_runs


def is_beyond_chance(before: Runs, after: Runs, background: Background, days: int, burst: float) -> bool:
    """In the number of runs, in their mean cost, or in both together."""
    number = _number_deviations(before.number, after.number, background.calls) / sqrt(_dispersion(before, days, burst))
    cost = _cost_deviations(before, after, background.cost_per_call)
    deviations = max(abs(number), abs(cost), abs(number + cost) / sqrt(2))
    return deviations / sqrt(1 + background.uncertainty) >= MIN_DEVIATIONS
