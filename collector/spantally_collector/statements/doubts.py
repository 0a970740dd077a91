"""What someone should know before they close a month: what is still waiting, has no price, or is nobody's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

from spantally.model.call import UNKNOWN
from spantally.model.route import UNPRICED
from spantally.prices import Pricer
from spantally_collector.query.source import EXPIRED, Source
from spantally_collector.query.subtotals import Subtotal
from spantally_collector.statements.coverage import covered_by_fixed_costs
from spantally_collector.statements.model import Month, Terms
from spantally_collector.statements.rounding import as_decimal, in_minor_units
from spantally_collector.store.database import Database
from spantally_collector.store.journal import oldest_arrival, unresolved_runs
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.statements import waiting_runs

MAX_MODELS_NAMED: Final = 5
# A record that arrived this long after a month's end is hardly of that month.
LATE_SECONDS: Final = 24 * 3600


def doubts_about(
    month: Month, terms: Terms, usage: Sequence[Subtotal], source: Source, ledger: Ledger, pricer: Pricer
) -> list[str]:
    """They name no label's value, since a closed month keeps them."""
    return [*_waiting(month, ledger), *_unpriced(month, source), *_unlabelled(terms, usage), *_unused(terms, usage, pricer)]


def _waiting(month: Month, ledger: Ledger) -> Iterator[str]:
    tables = ledger.tables
    if runs := waiting_runs(tables, month.period):
        yield f"Runs that are still waiting for records, so that their labels may change: {runs:,}."
    if isinstance(tables, Database):
        if (oldest := oldest_arrival(tables)) and oldest < month.period.until / 1e9 + LATE_SECONDS:
            yield "Some stored records are still waiting to enter the ledger."
        if unresolved_runs(tables):
            yield "Some runs could not be resolved, and are not in the ledger. See `spantally status`."


def _unpriced(month: Month, source: Source) -> Iterator[str]:
    calls: Counter[str] = Counter()
    is_sampled = False
    for part in source.slices(["model"], [], month.period):
        is_sampled |= part.sampled
        if part.provenance == UNPRICED:
            calls[part.values[0]] += part.sums.calls
    if calls := +calls:
        models = sorted(calls, key=lambda model: (-calls[model], model))
        more = ", ..." if len(models) > MAX_MODELS_NAMED else ""
        yield f"Unpriced calls, which add no cost: {calls.total():,} ({', '.join(models[:MAX_MODELS_NAMED])}{more})."
    if is_sampled:
        yield "Some of this traffic was sampled upstream, so its usage is too low."


def _unlabelled(terms: Terms, usage: Sequence[Subtotal]) -> Iterator[str]:
    for name in terms.by:
        for value in (UNKNOWN, EXPIRED):
            costs: Counter[str] = Counter()
            parts = [part for part in usage if part.labels[name] == value]
            for part in parts:
                costs[part.currency] += part.sums.cost
            if parts:
                amounts = (f"{as_decimal(in_minor_units(cost, unit), unit):,f} {unit}" for unit, cost in sorted(costs.items()))
                yield f"Calls whose {name} is `{value}`: {sum(part.sums.calls for part in parts):,} ({' and '.join(amounts)})."


def _unused(terms: Terms, usage: Sequence[Subtotal], pricer: Pricer) -> Iterator[str]:
    for cost, calls in zip(terms.fixed_costs, covered_by_fixed_costs(usage, terms, pricer).by_fixed_cost, strict=True):
        if not calls:
            yield f"No call matches the fixed cost `{cost.name}`."
        elif cost.per_seat is not None:
            holders = {part.labels[cost.seat_of] for part in calls}
            for value in sorted(holders & {UNKNOWN, EXPIRED}):
                yield f"`{cost.name}`: the calls whose {cost.seat_of} is `{value}` take one seat together."
            if cost.seats is not None and cost.seats != len(holders):
                yield f"`{cost.name}`: seats paid for: {cost.seats:,}. In use: {len(holders):,}."
