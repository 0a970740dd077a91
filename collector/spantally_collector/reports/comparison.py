"""Says why cost moved between two periods.

The earlier period's calls are changed into the later one's in steps, at the earlier rates: first their number, then their size,
then their share of cache. What is left is price and model mix, so the four always add up to the whole change.
"""

from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from typing import Final, NamedTuple

from spantally.model.route import Route
from spantally.model.totals import Totals
from spantally.model.usage import Usage
from spantally.prices import Pricer, from_nanos
from spantally_collector.errors import UserError
from spantally_collector.query.periods import UNITS, Period
from spantally_collector.query.source import Source
from spantally_collector.reports.formats import Amount
from spantally_collector.reports.totals import Query, Row, build_report, fields_of

Number = int | Fraction


class Buckets(NamedTuple):
    """A count or a rate for each disjoint kind of token."""

    fresh_input: Number
    cache_read: Number
    cache_write: Number
    output: Number

    def cost_of(self, tokens: "Buckets") -> Number:
        return sum(rate * count for rate, count in zip(self, tokens, strict=True))


class Effects(NamedTuple):
    """The parts of a change, in billionths."""

    more_calls: int
    larger_calls: int = 0
    less_cache: int = 0
    price_and_model_mix: int = 0


CAUSES: Final = Effects._fields
# A thousand tokens of each bucket, to learn a model's rates.
PROBES: Final = (Usage(1000, 0), Usage(1000, 0, cache_read=1000), Usage(1000, 0, cache_write=1000), Usage(0, 1000))
# These proportions stand in for a model with no rates.
USUAL_RATES: Final = Buckets(fresh_input=100, cache_read=10, cache_write=125, output=400)


def _tokens(totals: Totals) -> Buckets:
    return Buckets(totals.fresh_input_tokens, totals.cache_read_tokens, totals.cache_write_tokens, totals.output_tokens)


def _paid_rates(route: Route, totals: Totals, pricer: Pricer, at: int) -> Buckets | None:
    """A model's rates, scaled so that its tokens cost what they really did."""
    tariff = pricer.quote(route, at, {}).tariff
    listed = [tariff.cost(probe) or 0 for probe in PROBES] if tariff else []
    rates = Buckets(*listed) if any(listed) else USUAL_RATES
    unscaled = rates.cost_of(_tokens(totals))
    return Buckets(*(Fraction(rate * totals.nanos, unscaled) for rate in rates)) if unscaled else None


def _average_rates(models: list[tuple[Route, Totals]], pricer: Pricer, at: int) -> Buckets:
    paid = [(rates, _tokens(totals)) for route, totals in models if (rates := _paid_rates(route, totals, pricer, at))]

    def average(bucket: str) -> Fraction:
        weights = [getattr(tokens, bucket) for _, tokens in paid]
        if not any(weights):  # no model used this bucket, so each weighs as much as all its tokens
            weights = [sum(tokens) for _, tokens in paid]
        cost = sum(getattr(rates, bucket) * weight for (rates, _), weight in zip(paid, weights, strict=True))
        return Fraction(cost, sum(weights) or 1)

    return Buckets(*map(average, Buckets._fields))


def effects(before: Totals, after: Totals, rates: Buckets) -> Effects:
    if not before.calls or not after.calls:
        return Effects(more_calls=after.nanos - before.nanos)
    as_many = as_large = as_cached = round(Fraction(before.nanos * after.calls, before.calls))
    if any(rates):
        growth = Fraction(after.input_tokens, before.input_tokens or 1)
        grown = Buckets(*(count * growth for count in _tokens(before)))._replace(output=after.output_tokens)
        as_large, as_cached = round(rates.cost_of(grown)), round(rates.cost_of(_tokens(after)))
    return Effects(as_many - before.nanos, as_large - as_many, as_cached - as_large, after.nanos - as_cached)


def compare(source: Source, query: Query, earlier: Period, pricer: Pricer, top: int | None) -> list[Row]:
    """The groups that moved most come first."""
    if not set(UNITS).isdisjoint(query.by):
        raise UserError("--compare sets two periods side by side, so it cannot also group by hour, day, week or month.")
    later = build_report(source, query, pricer.settings)
    by_model = build_report(source, replace(query, by=[*query.by, "provider", "model"], period=earlier), pricer.settings)
    models: dict[tuple[tuple[str, ...], str], list[tuple[Route, Totals]]] = defaultdict(list)
    for ((*group, provider, model), currency), totals in by_model.groups.items():
        models[tuple(group), currency].append((Route(provider, model), totals))
    exchange_rates = sorted(map(str, set().union(*later.rates.values(), *by_model.rates.values())))

    changes: list[tuple[int, Row]] = []
    for values, currency in sorted(later.groups.keys() | models.keys()):
        before, after = Totals(currency), later.groups.get((values, currency)) or Totals(currency)
        for _, totals in models[values, currency]:
            before.include(totals)
        moves = effects(before, after, _average_rates(models[values, currency], pricer, earlier.since))
        row = dict(zip(query.by, values, strict=True)) | fields_of(after) | {"earlier_calls": before.calls}
        if query.currency:
            row["exchange_rates"] = exchange_rates
        amounts = {"earlier_cost": before.nanos, "change": sum(moves), **moves._asdict()}
        changes.append((sum(moves), row | {name: Amount(f"{from_nanos(nanos):f}") for name, nanos in amounts.items()}))
    return [row for _, row in sorted(changes, key=lambda change: -abs(change[0]))[:top]]
