"""Finds the few combinations of dimensions that explain a change in spend.

It takes the best combination whose change is beyond chance, sets its calls aside, and looks again. So no call is in two causes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from functools import cached_property
from itertools import islice
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.money import from_nanos
from spantally.model.route import CATALOG, Route
from spantally.model.times import DAY
from spantally.model.totals import Totals
from spantally.prices import Pricer
from spantally.problems import Problems
from spantally_collector.analysis import combinations
from spantally_collector.analysis.combinations import MIN_CONTRAST, SWITCHABLE, Candidate, Move, calls_of, cost_of
from spantally_collector.analysis.noise import Background, is_beyond_chance
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.query.periods import FOREVER, Period, earlier_period, now, period_of, timestamp
from spantally_collector.query.source import Filter
from spantally_collector.reports.comparison import Effects, average_rates, effects
from spantally_collector.reports.formats import Amount
from spantally_collector.reports.totals import Row
from spantally_collector.store.columnar import slicing
from spantally_collector.store.columnar.changes import Cell, Combination, Runs, TwoPeriods
from spantally_collector.store.queries import LedgerSource

USUAL_PERIOD: Final = "7d"
MAX_CAUSES: Final = 5
MAX_TRIES: Final = 6  # candidates tested for each cause, in each of two orders
MIN_SHARE: Final = 0.01  # of the costlier period's spend
LEVEL_TIMES: Final = 5  # other spend counts as level if it moved this many times less
RUNAWAY_TIMES: Final = 5  # the cost of the other period's costliest run
RUNAWAY_SHARE: Final = 0.6  # of its combination's change
MIN_RUNS_TO_COMPARE: Final = 20


class Cause(NamedTuple):
    where: Combination
    currency: str
    cost: Move
    calls: Move
    effects: Effects
    switched_to: Combination
    run_id: str | None
    without: Sequence[Combination]  # other causes that took some of its calls

    def row(self) -> Row:
        amounts = {"change": self.cost.change, "earlier_cost": self.cost.before, "cost": self.cost.after}
        return {
            "where": self.where,
            **{name: Amount(f"{from_nanos(nanos):f}") for name, nanos in (amounts | self.effects._asdict()).items()},
            "currency": self.currency,
            "earlier_calls": self.calls.before,
            "calls": self.calls.after,
            "switched_to": self.switched_to,
            "without": self.without,
            "run_id": self.run_id,
        }


class Explanation(NamedTuple):
    totals: dict[str, Move]  # by currency
    causes: list[Cause]  # the largest first


class Periods(NamedTuple):
    later: Period
    earlier: Period

    @property
    def both(self) -> Period:
        return Period(min(self.later.since, self.earlier.since), max(self.later.until, self.earlier.until))


def periods_of(month: str | None, since: str | None, until: str | None, compare: str, zone: tzinfo) -> Periods:
    if until and not since and not month:
        raise UserError("Give since as well as until.")
    period = period_of(month, since or (None if month else USUAL_PERIOD), until, zone)
    earlier = earlier_period(compare, period, zone)
    if earlier.until == FOREVER or (earlier.until > period.since and earlier.since < period.until):
        raise UserError("The two periods overlap. Compare with one that ends before this one begins.")
    return Periods(Period(period.since, now()) if period.until == FOREVER else period, earlier)


def _background(candidate: Candidate, cells: Sequence[Cell]) -> Background:
    own = calls_of(candidate.cells)
    cost, calls = cost_of(cells).without(cost_of(candidate.cells)), calls_of(cells).without(own)
    is_level = abs(cost.rate) <= abs(cost_of(candidate.cells).rate) / LEVEL_TIMES
    if is_level or min(*cost, *calls) <= 0:
        return Background()
    growth = calls.after / calls.before
    return Background(growth, cost.after / cost.before / growth, sum(own) / sum(calls))


class _Search:
    def __init__(self, periods: TwoPeriods, cells: list[Cell], currency: str, earlier: Period, pricer: Pricer) -> None:
        self._periods, self._all, self._currency, self._earlier, self._pricer = periods, cells, currency, earlier, pricer
        self._left = cells
        self._taken: list[Combination] = []
        self._rejected: list[Combination] = []

    @cached_property
    def _all_runs(self) -> tuple[Runs, Runs]:
        return self._periods.runs({}, [], sum(calls_of(self._all)))

    def causes(self, min_change: int) -> Iterator[Cause]:
        while self._left and len(self._taken) < MAX_CAUSES:
            if (cause := next(filter(None, map(self._test, self._candidates(min_change))), None)) is None:
                break
            yield cause
        rest = cost_of(self._left)
        is_large = abs(rest.change) >= min_change and abs(rest.rate) >= MIN_CONTRAST / 2
        if is_large and (cause := self._test(Candidate({}, self._left))):
            yield cause

    def _candidates(self, min_change: int) -> Iterator[Candidate]:
        """Small groups stand out by chance, and can crowd out one that holds most of the spend. So the largest come next."""
        ranked = combinations.ranked(self._left, min_change)
        for in_order in (ranked, sorted(ranked, key=combinations.size_of_move, reverse=True)):
            untried = (one for one in in_order if one.where not in self._rejected)
            yield from islice(filter(self._may_be_cause, untried), MAX_TRIES)

    def _may_be_cause(self, candidate: Candidate) -> bool:
        return not (combinations.is_too_narrow(candidate, self._left) or combinations.is_switch(candidate.where, self._left))

    def _test(self, candidate: Candidate) -> Cause | None:
        """It sets aside the calls of a candidate that proves to be a cause."""
        where, cells = candidate
        before, after = self._periods.runs(where, self._taken, sum(calls_of(cells)))
        days = (self._earlier.until - self._earlier.since) // DAY
        burst = min([runs.burst for runs in self._all_runs if runs.number], default=1)
        backgrounds = Background(), _background(candidate, self._left)
        cause = self._runaway(candidate, before, after)
        if cause is None and all(is_beyond_chance(before, after, background, days, burst) for background in backgrounds):
            cause = self._cause(candidate, after.costliest or before.costliest)
        if cause is None:
            self._rejected.append(where)
        else:
            self._taken.append(where)
            self._left = combinations.outside(self._left, where)
        return cause

    def _runaway(self, candidate: Candidate, before: Runs, after: Runs) -> Cause | None:
        """One run is no trend, but it is the answer if it made the change and the other period has nothing like it."""
        change = cost_of(candidate.cells).change
        runs, others = (after, self._all_runs[0]) if change > 0 else (before, self._all_runs[1])
        least = max(RUNAWAY_SHARE * abs(change), RUNAWAY_TIMES * others.highest_cost)
        if runs.costliest is None or runs.highest_cost < least or others.number < MIN_RUNS_TO_COMPARE:
            return None
        cost, calls = (Move(0, size) if change > 0 else Move(size, 0) for size in (runs.highest_cost, runs.its_calls))
        labels = {**self._periods.labels_of(runs.costliest), **candidate.where, "run_id": runs.costliest}
        where = {name: value for name, value in labels.items() if value != UNKNOWN}
        return Cause(where, self._currency, cost, calls, Effects(cost.change), {}, runs.costliest, self._overlaps(candidate))

    def _overlaps(self, candidate: Candidate) -> list[Combination]:
        own = combinations.inside(self._all, candidate.where)
        return [other for other in self._taken if combinations.inside(own, other)]

    def _cause(self, candidate: Candidate, run_id: str | None) -> Cause:
        where, cells = candidate
        before, after = Totals(self._currency), Totals(self._currency)
        models: dict[Route, Totals] = defaultdict(lambda: Totals(self._currency))
        for cell in cells:
            model = models[Route(cell.labels["provider"], cell.labels["model"])]
            for totals, sums in ((before, cell.before), (model, cell.before), (after, cell.after)):
                totals.add(sums, CATALOG, False, False, False)
        split = effects(before, after, average_rates(list(models.items()), self._pricer, self._earlier.since))
        switches = combinations.switched_to(cells)
        return Cause(where, self._currency, cost_of(cells), calls_of(cells), split, switches, run_id, self._overlaps(candidate))


def _dimensions(config: Config) -> list[str]:
    """Of two that hold the same calls, the first is named. Sessions and runs are new in each period, so they explain nothing."""
    last = ("service", "user", *SWITCHABLE)
    return [*(name for name in config.dimensions if name not in (*last, "session", "run_id")), *last]


def explain_change(source: LedgerSource, config: Config, where: Sequence[Filter], period: Period, earlier: Period) -> Explanation:
    if min(period.since, earlier.since) < source.calls_kept_since:
        raise UserError(
            f"`why` needs single calls, and retention has kept only totals before {timestamp(source.calls_kept_since)}. "
            "`spantally report --compare previous --by DIMENSION` works on those."
        )
    costs: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for side, one in enumerate((earlier, period)):
        for (currency,), cost in slicing.costs(source.snapshot, [], where, one).items():
            costs[currency][side] = cost
    totals = {currency: Move(*both) for currency, both in sorted(costs.items()) if any(both)}
    pricer, causes = Pricer(config.prices, Problems()), list[Cause]()
    for currency, total in totals.items():
        periods, min_change = TwoPeriods(source.snapshot, where, earlier, period, currency), round(MIN_SHARE * max(total))
        cells = periods.cells(_dimensions(config), min_change)
        causes += _Search(periods, cells, currency, earlier, pricer).causes(min_change)
    return Explanation(totals, sorted(causes, key=lambda cause: -abs(cause.cost.change)))
