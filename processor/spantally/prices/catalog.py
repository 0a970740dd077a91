"""List prices. They come from genai-prices, so this module is imported only when the first price is needed.

It uses the library's data and its matching of names. It avoids the snapshot, whose caches grow with every name looked up.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Final, NamedTuple

import genai_prices
from genai_prices import types
from genai_prices.data_snapshot import find_provider_by_id
from genai_prices.data_units import unit_data
from genai_prices.units import UnitRegistry

from spantally.cache import Memo
from spantally.prices.tariff import Rates, Steps
from spantally.prices.units import all_units

# The keys under which the list files a model's tiers and speeds.
TIER_KEYS: Final = frozenset({"service_tier", "processing", "speed"})


class Listing(NamedTuple):
    """A model in the list. `borrowed` when its provider resells it, and the prices are its maker's."""

    provider: str
    info: types.ModelInfo
    borrowed: bool

    @property
    def model(self) -> str:
        # The library files Bedrock's us., eu. and bare ids under "regional.", which is not an id that anyone uses.
        return self.info.id.removeprefix("regional.")

    def variants(self, name: str) -> list[types.PriceVariant]:
        """Its prices for the tier or speed of this name."""
        variants = self.info.price_variants or ()
        return [variant for variant in variants if TIER_KEYS.issuperset(variant.when) and list(variant.when.values()) == [name]]

    def changes(self, day: date) -> Iterator[datetime]:
        """When its price changes: the dates of new prices and, if it depends on the hour, the bounds within `day`."""
        dated = self.info.prices if isinstance(self.info.prices, list) else []
        for constraint in [price.constraint for price in dated] + [price.constraint for price in self.info.price_variants or ()]:
            if isinstance(constraint, types.StartDateConstraint):
                yield datetime.combine(constraint.start_date, time(), UTC)
            elif constraint is not None:
                yield datetime.combine(day, time(), UTC)
                yield datetime.combine(date.fromordinal(day.toordinal() + 1), time(), UTC)
                for bound in (constraint.start_time, constraint.end_time):
                    in_utc = datetime.combine(day, bound, bound.tzinfo or UTC).astimezone(UTC)
                    yield datetime.combine(day, in_utc.timetz())


class Catalog:
    def __init__(self, providers: list[types.Provider], registry: UnitRegistry, revision: str) -> None:
        self.revision = revision
        self._providers = providers
        self._by_id = {provider.id: provider for provider in providers}
        # A newer list may price units that nothing here can count.
        self._by_price_key = {unit.price_key: unit for name, unit in registry.units.items() if name in all_units()}
        self.provider_names = frozenset(self._by_id)
        self._found = Memo(self._find, 1024)  # each search reads through a provider's models

    def provider_named(self, name: str) -> str | None:
        found = find_provider_by_id(self._providers, name)
        return found.id if found else None

    def provider_at(self, server: str) -> str | None:
        url = f"https://{server}/"
        return next((provider.id for provider in self._providers if re.match(provider.api_pattern, url)), None)

    def check_patterns(self) -> None:
        """Raises re.error. The library compiles a pattern only when a name reaches it."""
        clauses: list[object] = [listing.info.match for listing in self.listings()]
        for provider in self._providers:
            re.compile(provider.api_pattern)
            clauses += [provider.model_match, provider.provider_match]
        while clauses:
            clause = clauses.pop()
            re.compile(getattr(clause, "regex", ""))
            clauses += [*getattr(clause, "or_", ()), *getattr(clause, "and_", ())]

    def maker_of(self, model: str) -> str | None:
        """Guesses a provider from a model's name."""
        return next((maker.id for maker in self._providers if maker.model_match and maker.model_match.is_match(model)), None)

    def find(self, provider: str, model: str) -> Listing | None:
        return self._found[provider, model]

    def _find(self, key: tuple[str, str]) -> Listing | None:
        provider, model = key
        seller = self._by_id.get(provider)
        if seller is None or (info := seller.find_model(model, all_providers=self._providers)) is None:
            return None
        return Listing(seller.id, info, borrowed=not any(info is own for own in seller.models))

    @cached_property
    def _by_last_part(self) -> dict[str, list[Listing]]:
        found: dict[str, list[Listing]] = {}
        for listing in self.listings():
            found.setdefault(listing.model.lower().rpartition("/")[2], []).append(listing)
        return found

    def listings(self) -> Iterator[Listing]:
        return (Listing(provider.id, info, False) for provider in self._providers for info in provider.models)

    def find_by_last_part(self, provider: str, name: str) -> Listing | None:
        """For a name that has lost its organisation: `gpt-oss-120b` for `openai/gpt-oss-120b`."""
        found = [listing for listing in self._by_last_part.get(name, ()) if listing.provider == provider]
        return found[0] if len(found) == 1 else None

    def is_sold(self, name: str) -> bool:
        """Whether any provider has a model of this name, or it reads like a version of one."""
        return name in self._by_last_part or (any(map(str.isdigit, name)) and self.maker_of(name) is not None)

    def tier_steps(self, listing: Listing, when: datetime, name: str) -> Steps | None:
        """A model's rates in a tier or at a speed; None if the list has none for that time."""
        for variant in listing.variants(name):
            if variant.constraint is None or variant.constraint.active(when):
                return self.steps(listing, when, variant.when)
        return None

    def later_tier_steps(self, listing: Listing, when: datetime, name: str) -> Steps | None:
        """Most tiers start on the day that the list first recorded them. They held before, if the standard price was the same."""
        constraints = [variant.constraint for variant in listing.variants(name)]
        days = [constraint.start_date for constraint in constraints if isinstance(constraint, types.StartDateConstraint)]
        if not days:
            return None
        first = datetime.combine(min(days), time(), UTC)
        return self.tier_steps(listing, first, name) if self.steps(listing, first) == self.steps(listing, when) else None

    def steps(self, listing: Listing, when: datetime, context: Mapping[str, Any] | None = None) -> Steps:
        """A model's rates at one time."""
        prices = vars(listing.info.get_prices(when, context))
        priced = {key: price for key, price in prices.items() if price is not None and key in self._by_price_key}
        cliffs = {step.start for price in priced.values() if isinstance(price, types.TieredPrices) for step in price.tiers}
        return {above: self._rates(priced, above) for above in sorted({0, *cliffs})}

    def _rates(self, prices: Mapping[str, Any], above: int) -> Rates:
        rates = {}
        for key, price in prices.items():
            if isinstance(price, types.TieredPrices):
                price = [price.base, *(step.price for step in price.tiers if step.start <= above)][-1]
            unit = self._by_price_key[key]
            rates[unit.usage_key] = Fraction(price) / unit.per
        return rates


@cache
def installed() -> Catalog:
    from genai_prices.data import providers

    return Catalog(providers, UnitRegistry(unit_data), f"genai-prices {genai_prices.__version__}")


def from_file(path: Path) -> Catalog:
    """Reads the data.json that genai-prices publishes."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read the price list {path}: {error.strerror}") from error
    try:
        return from_bytes(content, path.name)
    except ValueError as error:
        raise ValueError(f"{path} {error}") from error


@lru_cache(4)
def from_bytes(content: bytes, name: str) -> Catalog:
    """Raises ValueError, with a text that follows the list's name. Parsing takes a second, so the last few lists are kept."""
    try:
        feed = json.loads(content)
        registry = UnitRegistry({**unit_data, **feed["units"]} if isinstance(feed, dict) else unit_data)
        providers = types._providers_from_raw(feed["providers"] if isinstance(feed, dict) else feed, registry)
    except (ValueError, LookupError, TypeError, AssertionError, RecursionError) as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise ValueError(f"is not a price list in genai-prices' data.json format ({reason})") from error
    if not providers:
        raise ValueError("has no providers")
    digest = hashlib.sha256(content).hexdigest()[:8]
    return Catalog(providers, registry, name.removesuffix(".json") if digest in name else f"{name}@{digest}")
