"""Says why cost moved between two periods.

The earlier period's calls are changed into the later one's in steps, at the earlier rates: first their number, then their size,
then their share of cache. What is left is price and model mix, so the four always add up to the whole change.
"""

from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from operator import mul
from typing import Final

from spantally.model.route import Route
from spantally.model.totals import Totals
from spantally.model.usage import Usage
from spantally.prices import Pricer, from_nanos
from spantally_collector.errors import UserError
from spantally_collector.query.periods import UNITS, Period
from spantally_collector.query.source import Source
from spantally_collector.reports.formats import Amount
from spantally_collector.reports.totals import Query, Row, build_report, fields_of

CAUSES: Final = ("more_calls", "larger_calls", "less_cache", "price_and_model_mix")
# Of fresh input, cache reads, cache writes and output. The usual proportions stand in for a model with no rates.
PROBES: Final = (Usage(1000, 0), Usage(1000, 0, 1000), Usage(1000, 0, 0, 1000), Usage(0, 1000))
USUAL: Final = (100, 10, 125, 400)

Rates = list[Fraction]


def _buckets(totals: Totals) -> tuple[int, int, int, int]:
    return totals.fresh_input_tokens, totals.cache_read_tokens, totals.cache_write_tokens, totals.output_tokens


def _rates(models: list[tuple[Route, Totals]], pricer: Pricer, at: int) -> Rates:
    """What a token of each bucket cost on average. Each model's own rates only say how its real cost divides."""
    parts = []
    for route, totals in models:
        tariff = pricer.quote(route, at, {}).tariff
        shape = [tariff.cost(probe) or 0 for probe in PROBES] if tariff else []
        shape = shape if any(shape) else list(USUAL)
        if weight := sum(map(mul, shape, _buckets(totals))):
            parts.append(([Fraction(rate * totals.nanos, weight) for rate in shape], _buckets(totals)))
    rates = []
    for place in range(len(USUAL)):
        weights = [counts[place] for _, counts in parts]
        weights = weights if any(weights) else [sum(counts) for _, counts in parts]
        rates.append(
            sum((own[place] * weight for (own, _), weight in zip(parts, weights, strict=True)), Fraction()) / (sum(weights) or 1)
        )
    return rates


def effects(before: Totals, after: Totals, rates: Rates) -> list[int]:
    if not before.calls or not after.calls:
        return [after.nanos - before.nanos, 0, 0, 0]
    more = Fraction(before.nanos * after.calls, before.calls)
    larger = cached = more
    if any(rates):
        growth = Fraction(after.input_tokens, before.input_tokens or 1)
        larger = sum(map(mul, rates, (*(count * growth for count in _buckets(before)[:3]), after.output_tokens)))
        cached = sum(map(mul, rates, _buckets(after)))
    steps = [before.nanos, round(more), round(larger), round(cached), after.nanos]
    return [later - earlier for earlier, later in pairwise(steps)]


def compare(source: Source, query: Query, earlier: Period, pricer: Pricer, top: int | None) -> list[Row]:
    """The groups that moved most come first."""
    if not set(UNITS).isdisjoint(query.by):
        raise UserError("--compare sets two periods side by side, so it cannot also group by hour, day, week or month.")
    later = build_report(source, query, pricer.settings)
    detailed = build_report(source, replace(query, by=[*query.by, "provider", "model"], period=earlier), pricer.settings)
    models: dict[tuple[tuple[str, ...], str], list[tuple[Route, Totals]]] = defaultdict(list)
    for (values, currency), totals in detailed.groups.items():
        models[values[:-2], currency].append((Route(values[-2], values[-1]), totals))

    ranked = []
    for key in sorted(later.groups.keys() | models.keys()):
        before, after = Totals(key[1]), later.groups.get(key) or Totals(key[1])
        for _, totals in models[key]:
            before.include(totals)
        moves = effects(before, after, _rates(models[key], pricer, earlier.since))
        amounts = {"earlier_cost": before.nanos, "change": sum(moves), **dict(zip(CAUSES, moves, strict=True))}
        row = dict(zip(query.by, key[0], strict=True)) | fields_of(after) | {"earlier_calls": before.calls}
        if query.currency:
            row["exchange_rates"] = sorted(map(str, set().union(*later.rates.values(), *detailed.rates.values())))
        ranked.append((-abs(sum(moves)), row | {name: Amount(f"{from_nanos(amount):f}") for name, amount in amounts.items()}))
    return [row for _, row in sorted(ranked, key=lambda entry: entry[0])[:top]]
