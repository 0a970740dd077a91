"""Who has used most of a budget, by the ledger."""

from collections.abc import Sequence
from math import ceil

from spantally.model.budget_context import COMPANY, EVERYONE
from spantally.model.call import UNKNOWN
from spantally.prices import from_nanos
from spantally_collector.config.budgets import Budget
from spantally_collector.config.section import zone_named
from spantally_collector.query.periods import ALL_TIME, around, now, timestamp
from spantally_collector.query.source import EXPIRED, Filter
from spantally_collector.reports.totals import Row
from spantally_collector.store.columnar.budget_use import Spender, use_of
from spantally_collector.store.queries import LedgerSource


def budget_use(source: LedgerSource, budget: Budget, zone_name: str, within: Sequence[Filter], top: int) -> Row:
    """In the budget's present period. One for each run or session covers all time."""
    name, period = around(now(), budget.period, zone_named(zone_name)) if budget.period else ("all", ALL_TIME)
    dimension, where = "trace_id" if budget.per == "run" else budget.per, list(within)
    if budget.values:
        where.append(Filter(dimension, budget.values))
    elif budget.period is None:
        where.append(Filter(dimension, [UNKNOWN, EXPIRED], is_wanted=False))
    limit = budget.limit
    warning = min([limit, *(ceil(share * limit) for share in budget.thresholds)])
    currency = None if budget.tokens else budget.currency
    highest, (warned, exceeded) = use_of(source.snapshot, dimension, currency, where, period, [warning, limit], top)
    if not within:  # a bound reader must not learn the other values that a budget lists
        idle = sorted(set(budget.values) - {spender.value for spender in highest})
        highest = [*highest, *(Spender(value, 0, 0) for value in idle)][:top]
    return {
        "name": budget.name,
        "dimension": None if budget.per == COMPANY else dimension,
        "range": name,
        "tz": zone_name,
        "thresholds": [f"{share:f}" for share in sorted(budget.thresholds)],
        "exceeded": exceeded,
        "warned": warned - exceeded,
        "highest": [
            {
                "value": EVERYONE if budget.per == COMPANY else value,
                "spent": str(used) if budget.tokens else f"{from_nanos(used):f}",
                "percent": used * 100 // limit,
                "state": "exceeded" if used >= limit else "warned" if used >= warning else "within",
                "last_call": timestamp(last_call) if last_call else None,
            }
            for value, used, last_call in highest
        ],
    }
