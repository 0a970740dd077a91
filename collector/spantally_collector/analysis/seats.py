"""Sets the price of seats against their use, and says which calls a fixed cost pays for."""

from collections import Counter
from collections.abc import Iterator

from spantally.model.call import ERASED, UNKNOWN
from spantally.model.money import NANOS, NoExchangeRate, exact
from spantally.prices import Pricer
from spantally_collector.analysis.findings import Finding
from spantally_collector.config.model import Config
from spantally_collector.config.statements import FixedCost
from spantally_collector.errors import UserError
from spantally_collector.query.conditions import Condition
from spantally_collector.query.periods import Period, start_of
from spantally_collector.query.source import EXPIRED, Filter
from spantally_collector.query.subtotals import Subtotal
from spantally_collector.statements.fixed_costs import FixedCosts, part_of_month
from spantally_collector.statements.model import Month
from spantally_collector.store.columnar.waste import Prepaid, example_runs
from spantally_collector.store.queries import LedgerSource


def paid_by(cost: FixedCost, source: LedgerSource, period: Period, pricer: Pricer) -> Prepaid:
    since = max(period.since, start_of(cost.since)) if cost.since else period.since
    until = min(period.until, start_of(cost.until)) if cost.until else period.until
    condition, where = Condition(cost, pricer), []
    for name in cost.when:
        names = [name, "canonical_model"] if name == "model" else [name]
        seen = {part.values for part in source.slices(names, [], period)}
        where.append(Filter(name, {values[0] for values in seen if any(condition.allows(name, one) for one in values)}))
    return Prepaid(where, Period(since, max(since, until)))


def seat_findings(cost: FixedCost, source: LedgerSource, month: Month, config: Config, pricer: Pricer) -> Iterator[Finding]:
    price = round(exact(cost.per_seat or 0) * part_of_month(cost, month) * NANOS)
    currency, covered = cost.currency or config.prices.currency, paid_by(cost, source, month.period, pricer)
    list_cost, names = FixedCosts(month, [], pricer).list_cost, [cost.seat_of, "provider", "model"]
    worth, calls, unmeasured = Counter[str](), Counter[str](), set[str]()
    for part in source.slices(names, *covered):
        labels, holder = dict(zip(names, part.values, strict=True)), part.values[0]
        dollars = list_cost(Subtotal(month.first_day, labels, part.currency, part.estimated, part.sums.values()))
        try:
            worth[holder] += pricer.settings.convert(dollars, "USD", currency, month.first_day)[0]
        except NoExchangeRate as error:
            raise UserError(f"To set `{cost.name}` against list prices: there is {error}") from None
        calls[holder] += part.sums.calls
        if part.sums.calls_without_usage or (part.sums.tokens and not dollars):
            unmeasured.add(holder)
    nameless = calls.keys() & {UNKNOWN, ERASED, EXPIRED}
    if cost.seats and cost.seats > len(calls) and not nameless:
        yield Finding("unused_seats", {"fixed_cost": cost.name}, price * (cost.seats - len(calls)), currency, 0, None)
    if cost.replaces_calls:  # or else the holder pays for tokens already, and the seat buys something more
        runs = example_runs(source.snapshot, cost.seat_of, covered)
        for holder in sorted(calls.keys() - nameless - unmeasured, key=lambda one: (worth[one], one))[: cost.seats]:
            where = {"fixed_cost": cost.name, cost.seat_of: holder}
            yield Finding("underused_seats", where, price - worth[holder], currency, calls[holder], runs.get(holder))
