"""How a change of list prices bears on the models in the ledger."""

from typing import NamedTuple

from spantally.model.route import Route
from spantally.model.totals import Totals
from spantally.model.usage import Usage
from spantally.prices import Pricer
from spantally.prices.changes import has_same_prices, rates_difference
from spantally.prices.tariff import Tariff
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Source
from spantally_collector.reports.totals import Query, build_report


class Effect(NamedTuple):
    provider: str
    model: str
    calls: int
    # What those calls would cost at today's standard list price, in billionths of a US dollar. None is no price.
    old_cost: int | None
    new_cost: int | None
    what: str


def price_effects(source: Source, period: Period, old: Pricer, new: Pricer, now: int) -> list[Effect]:
    """The largest change comes first."""
    used: dict[tuple[str, ...], list[Totals]] = {}
    for (names, _), totals in build_report(source, Query(["provider", "model"], period=period), old.settings).groups.items():
        used.setdefault(names, []).append(totals)
    effects = []
    for (provider, model), parts in used.items():
        route = Route(provider, model)
        before, after = (pricer.quote(route, now, {}).listed for pricer in (old, new))
        what = rates_difference(before.steps[0] if before else {}, after.steps[0] if after else {})
        was, is_now = old.named(route).listing, new.named(route).listing
        if not what and was and is_now and not has_same_prices(was, is_now):
            what = "other dates, tiers or long contexts"
        if what:
            effects.append(
                Effect(provider, model, sum(part.calls for part in parts), _cost(before, parts), _cost(after, parts), what)
            )
    return sorted(effects, key=lambda effect: -abs((effect.new_cost or 0) - (effect.old_cost or 0)))


def _cost(tariff: Tariff | None, parts: list[Totals]) -> int | None:
    """By the average call, since the sum would pass every long-context threshold."""
    if tariff is None:
        return None
    cost = 0
    for part in parts:
        counts = (part.input_tokens, part.output_tokens, part.cache_read_tokens, part.cache_write_tokens)
        average = [round(count / max(1, part.calls)) for count in counts]
        cost += part.calls * (tariff.cost(Usage(average[0], average[1], average[2], average[3])) or 0)
    return cost
