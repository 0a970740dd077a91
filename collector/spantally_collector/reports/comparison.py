"""Says why cost moved between two periods.

The earlier period's calls are changed into the later one's in steps, at the earlier rates: first their number, then their size,
then their share of cache. What is left is price and model mix, so the four always add up to the whole change.
"""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import Final, NamedTuple

from spantally.model.route import Route
from spantally.model.totals import Totals
from spantally.model.usage import Usage
from spantally.prices import ExchangeRate, Pricer, from_nanos
from spantally_collector.errors import UserError
from spantally_collector.query.periods import UNITS, Period
from spantally_collector.query.source import Group, Piece, Side, Source
from spantally_collector.reports.formats import Amount
from spantally_collector.reports.totals import Query, Row, fields_of, total_of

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


def average_rates(models: list[tuple[Route, Totals]], pricer: Pricer, at: int) -> Buckets:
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


def _row(group: Group, query: Query, earlier: Period, pricer: Pricer) -> Row:
    rates, settings = set[ExchangeRate](), pricer.settings
    by_model: dict[tuple[str, ...], list[Piece]] = defaultdict(list)
    for piece in group.pieces:
        if piece.side:
            by_model[piece.slice.values].append(piece)
    models = [
        (Route(provider, model), total_of(some, group.currency, settings, rates)) for (provider, model), some in by_model.items()
    ]
    before = Totals(group.currency)
    for _, totals in models:
        before.include(totals)
    after = total_of([piece for piece in group.pieces if not piece.side], group.currency, settings, rates)
    moves = effects(before, after, average_rates(models, pricer, earlier.since))
    row = dict(zip(query.by, group.values, strict=True)) | fields_of(after) | {"earlier_calls": before.calls}
    if query.currency:
        row["exchange_rates"] = sorted(map(str, rates))
    amounts = {"earlier_cost": before.nanos, "change": sum(moves), **moves._asdict()}
    return row | {name: Amount(f"{from_nanos(nanos):f}") for name, nanos in amounts.items()}


def columns_of(query: Query, pricer: Pricer) -> list[str]:
    return list(_row(Group(("",) * len(query.by), "", [], None), query, query.period, pricer))


def compare(source: Source, query: Query, earlier: Period, pricer: Pricer, top: int | None) -> Iterator[Row]:
    """The groups that moved most come first."""
    if not set(UNITS).isdisjoint(query.by):
        raise UserError("--compare sets two periods side by side, so it cannot also group by hour, day, week or month.")
    if query.per or query.as_model:
        raise UserError("--compare cannot be combined with --per or --as-model. Run the report once for each period.")
    sides = [Side(query.period), Side(earlier, weight=-1)]
    ranking = query.ranking(pricer.settings, top)._replace(sides=sides, detail=["provider", "model"])
    return (_row(group, query, earlier, pricer) for group in source.groups(ranking))
