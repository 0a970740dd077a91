"""Checks a new price list, and says how it differs from another."""

import re
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

from spantally.prices.catalog import Catalog, Listing
from spantally.prices.stored_rates import number_text
from spantally.prices.tariff import Rates, Tariff
from spantally.prices.units import all_units


class Change(NamedTuple):
    provider: str
    model: str
    what: str


class Changes(NamedTuple):
    added: list[Change]
    changed: list[Change]
    removed: list[Change]


def check_list(catalog: Catalog, now: datetime) -> None:
    """Tries all that pricing would, so that no call meets a fault in the list. Raises ValueError, which names the model."""
    place = "a provider"
    try:
        catalog.check_patterns()
        for listing in catalog.listings():
            place = f"{listing.model} ({listing.provider})"
            for when in {now, *listing.changes(now.date())}:
                for context in (None, *(variant.when for variant in listing.info.price_variants or ())):
                    steps = catalog.steps(listing, when, context)
                    if any(rate < 0 for rates in steps.values() for rate in rates.values()) or min(steps) < 0:
                        raise ValueError("a rate is negative")
                    Tariff(steps, "USD")
    except (ValueError, ArithmeticError, LookupError, TypeError, re.error) as error:
        raise ValueError(f"cannot price {place}: {error}") from error


def rates_difference(old: Rates, new: Rates) -> str:
    """Such as `input 2.5 -> 2, output 10 -> 8`, each for as many as its unit is quoted for."""
    units = all_units()

    def shown(rate: Fraction | None, name: str) -> str:
        return "none" if rate is None else number_text(rate * units[name].per)

    return ", ".join(
        f"{name.removesuffix('_tokens')} {shown(old.get(name), name)} -> {shown(new.get(name), name)}"
        for name in units
        if old.get(name) != new.get(name)
    )


def has_same_prices(one: Listing, other: Listing) -> bool:
    """On every date, and in every tier."""
    return one.info.prices == other.info.prices and (one.info.price_variants or []) == (other.info.price_variants or [])


def compare_lists(old: Catalog, new: Catalog, now: datetime) -> Changes:
    before, after = ({(one.provider, one.info.id): one for one in catalog.listings()} for catalog in (old, new))
    changes = Changes([], [], [])
    for key in sorted(before.keys() | after.keys()):
        was, is_now = before.get(key), after.get(key)
        what = rates_difference(old.steps(was, now)[0] if was else {}, new.steps(is_now, now)[0] if is_now else {})
        if was is None:
            changes.added.append(Change(*key, what.replace("none -> ", "")))
        elif is_now is None:
            changes.removed.append(Change(*key, ""))
        elif not has_same_prices(was, is_now):
            changes.changed.append(Change(*key, what or "other dates, tiers or long contexts"))
    return changes
