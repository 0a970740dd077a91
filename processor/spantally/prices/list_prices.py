"""A route's list price at one time: the price list's rates, with the extra rates that fill its gaps."""

from collections.abc import Sequence
from datetime import UTC, datetime, time
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from spantally.model.money import NANOS, exact
from spantally.prices.cards import other_rates, token_rates
from spantally.prices.model_names import Named
from spantally.prices.modifiers import SPEED, TIER
from spantally.prices.settings import ExtraRate
from spantally.prices.tariff import Rates, Steps
from spantally.prices.units import FEES, INPUT, all_units

if TYPE_CHECKING:
    from spantally.prices.catalog import Catalog, Listing


class Served(NamedTuple):
    """The list's rates for a call's tier or speed, or else its standard ones."""

    steps: Steps
    modifiers: set[str]  # those that they account for
    is_inferred: bool  # they are the maker's, another tier's or a later day's


class ListPrice(NamedTuple):
    standard: Steps  # without any modifier; `{0: {}}` when the model has no price
    served: Served
    gaps: Rates  # extra rates for what else a call may use
    multipliers: dict[str, Fraction]  # by modifier, for those that the list has no rates for
    missing: list[str]  # the modifiers that have neither


@cache
def built_in_extra_rates() -> list[ExtraRate]:
    return msgspec.yaml.decode(files(__package__).joinpath("data/extra_rates.yaml").read_bytes(), type=list[ExtraRate])


def list_price(named: Named, extras: Sequence[ExtraRate], catalog: "Catalog", when: datetime) -> ListPrice:
    """`extras` are those whose conditions hold, the user's first."""
    extras = [extra for extra in extras if extra.holds_on(when.date())]
    listing, seller = named.listing, named.seller
    standard: Steps = {0: {}}
    if listing and seller:
        if last_day := seller.prices_as_of.get(listing.model):
            when = min(when, datetime.combine(last_day, time(), UTC))
        standard = catalog.steps(listing, when)

    is_sellers_own = listing is not None and listing.provider == named.provider and not listing.borrowed
    replacement = next((extra.per_million for extra in extras if extra.per_million), None)
    if replacement and not (INPUT in standard[0] and is_sellers_own):
        others = {name: rate for name, rate in standard[0].items() if not name.endswith("_tokens")}
        standard, listing = {0: others | token_rates(replacement)}, None

    gaps: Rates = {}
    for extra in reversed(extras):
        gaps |= other_rates(extra)
    if not standard[0] and not FEES.issuperset(gaps):  # a fee alone would make the model's own work free
        standard = {0: gaps}

    served = _served(named, listing, catalog, when) if listing and standard[0] else None
    served = served or Served(standard, set(), is_inferred=False)
    multipliers: dict[str, Fraction] = {}
    for extra in reversed(extras):
        if extra.multiplier is not None and extra.modifier in named.modifiers.keys() - served.modifiers:
            multipliers[extra.modifier] = exact(extra.multiplier)
    missing = [key for key in named.modifiers if key not in served.modifiers and key not in multipliers]
    return ListPrice(standard, served, gaps, multipliers, missing)


def _served(named: Named, listing: "Listing", catalog: "Catalog", when: datetime) -> Served | None:
    """The list has no rates for a tier and a speed together, so it gives those of the first that it knows."""
    words: dict[str, str] = {key: named.modifiers[key] for key in (TIER, SPEED) if key in named.modifiers}
    for word in words.values():
        covered = {key for key, other in words.items() if other == word}
        if steps := catalog.tier_steps(listing, when, word):
            return Served(steps, covered, is_inferred=listing.borrowed)
        twin = named.seller.same_tiers.get(word, word) if named.seller else word
        steps = catalog.later_tier_steps(listing, when, word) or catalog.tier_steps(listing, when, twin)
        if steps := steps or catalog.later_tier_steps(listing, when, twin):
            return Served(steps, covered, is_inferred=True)
    return None


def completed(steps: Steps, gaps: Rates, multipliers: Sequence[Fraction]) -> Steps:
    """Adds the rates that `steps` lack, and applies the multipliers, which leave the fees for tools as they are."""
    result = {above: gaps | rates for above, rates in steps.items()}
    units = all_units()
    for multiplier in multipliers:
        for rates in result.values():
            for name in rates.keys() - FEES:
                billionths = NANOS * units[name].per
                rates[name] = Fraction(round(rates[name] * multiplier * billionths), billionths)
    return result
