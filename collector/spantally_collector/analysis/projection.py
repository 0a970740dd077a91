"""Works out what some days to come will cost, from what the last days did."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from math import sqrt
from typing import Final, NamedTuple

# Student's t for a range that holds nine times in ten, by the degrees of freedom.
SPREADS: Final = {2: 2.92, 3: 2.35, 4: 2.13, 5: 2.02, 6: 1.94, 7: 1.89, 8: 1.86, 9: 1.83, 10: 1.81, 11: 1.80, 12: 1.78}
MIN_DAYS_AFTER_A_STEP: Final = 3
MIN_DAYS_BEFORE_A_STEP: Final = 4
STEP_DEVIATIONS: Final = 4.5


class Range(NamedTuple):
    expected: int
    low: int
    high: int


class _Day(NamedTuple):
    is_weekend: bool
    amount: int


class _Step(NamedTuple):
    """Spend has moved to a new level."""

    deviations: float
    weekend_share: float  # of a weekday's amount
    level: float  # a weekday's amount
    variance: float
    days: int


def _means(days: Sequence[_Day]) -> dict[bool, float]:
    alike = {kind: [day.amount for day in days if day.is_weekend == kind] for kind in (False, True)}
    return {kind: sum(amounts) / len(amounts) for kind, amounts in alike.items() if amounts}


def _weekend_share(*stretches: Sequence[_Day]) -> float:
    """From the first stretch that shows it."""
    shares = (means[True] / means[False] for means in map(_means, stretches) if True in means and means.get(False))
    return next(shares, 1)


def _level(days: Sequence[_Day], weekend_share: float) -> tuple[float, float, float]:
    """A weekday's amount, how many weekdays these days are worth, and the sum of their squared errors."""
    weights = [weekend_share if day.is_weekend else 1 for day in days]
    level = sum(day.amount for day in days) / (sum(weights) or 1)
    return level, sum(weights), sum((day.amount - level * weight) ** 2 for day, weight in zip(days, weights, strict=True))


def _steps(days: Sequence[_Day]) -> Iterator[_Step]:
    for edge in range(MIN_DAYS_BEFORE_A_STEP, len(days) - MIN_DAYS_AFTER_A_STEP + 1):
        before, after = days[:edge], days[edge:]
        share = _weekend_share(before, after)
        (old, old_weight, old_errors), (new, new_weight, new_errors) = _level(before, share), _level(after, share)
        variance = (old_errors + new_errors) / (len(days) - 3)
        if old_weight and new_weight:
            error = max(1, sqrt(variance * (1 / old_weight + 1 / new_weight)))
            yield _Step(abs(new - old) / error, share, new, max(variance, new_errors / (len(after) - 1)), len(after))


def _range(expected: float, margin: float) -> Range:
    return Range(round(expected), max(0, round(expected - margin)), round(expected + margin))


def project(history: Mapping[date, int], left: Mapping[date, float]) -> Range:
    """`history` has 7 to 14 whole days in order, and `left` the part of each day that is to come.

    Weekdays and weekends each keep their mean, unless spend has clearly moved to a new level, which then holds. The range allows
    for chance in the days to come, and in those means.
    """
    days = [_Day(day.weekday() >= 5, amount) for day, amount in history.items()]
    to_come = {kind: sum(part for day, part in left.items() if (day.weekday() >= 5) == kind) for kind in (False, True)}
    step = max(_steps(days), default=None)
    if step and step.deviations >= STEP_DEVIATIONS:
        weight = to_come[False] + step.weekend_share * to_come[True]
        variance = step.variance * (weight + weight**2 / step.days)
        return _range(step.level * weight, SPREADS[step.days - 1] * sqrt(variance))
    means, freedom = _means(days), len(days) - 2
    variance = sum((day.amount - means[day.is_weekend]) ** 2 for day in days) / freedom
    variance *= sum(count + count**2 / sum(day.is_weekend == kind for day in days) for kind, count in to_come.items())
    return _range(sum(count * means[kind] for kind, count in to_come.items()), SPREADS[freedom] * sqrt(variance))
