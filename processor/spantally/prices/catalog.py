"""List prices. This is the only module that knows genai-prices, and it is imported when the first price is needed.

It uses the library's data and its matching of names. It avoids the snapshot, whose caches grow with every name looked up.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import genai_prices
from genai_prices import types
from genai_prices.data_snapshot import find_provider_by_id
from genai_prices.data_units import unit_data
from genai_prices.units import UnitRegistry

from spantally.cache import Memo
from spantally.prices.tariff import Rates, Steps
from spantally.prices.units import all_units

# The conventions' and routers' names that the library lacks, or takes for another provider.
PROVIDER_ALIASES = {
    "x_ai": "x-ai",
    "gcp.gen_ai": "google",
    "gcp": "google",
    "aws_bedrock": "aws",
    "fireworks_ai": "fireworks",
    "togetherai": "together",
    "z.ai": "zai",
}


class Listing(NamedTuple):
    """A model in the list. `borrowed` when its provider resells it, and the prices are its maker's."""

    provider: str
    info: types.ModelInfo
    borrowed: bool

    @property
    def model(self) -> str:
        # The library files Bedrock's us., eu. and bare ids under "regional.", which is not an id that anyone uses.
        return self.info.id.removeprefix("regional.")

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
        self.provider_named = Memo(self._provider_named, 1024).__getitem__

    @property
    def provider_names(self) -> set[str]:
        return set(self._by_id)

    @property
    def model_names(self) -> set[tuple[str, str]]:
        """Every provider and model that `find` can give."""
        return {
            (seller.id, Listing(seller.id, info, False).model)
            for seller in self._providers
            for maker in (seller.id, *(seller.fallback_model_providers or ()))
            if maker in self._by_id
            for info in self._by_id[maker].models
        }

    def _provider_named(self, name: str) -> str | None:
        # The AI SDK adds the API to the name, as in xai.chat.
        for spelling in (name, name.partition(".")[0]):
            spelling = "azure" if spelling.startswith("az.ai") or "azure" in spelling else spelling
            if found := find_provider_by_id(self._providers, PROVIDER_ALIASES.get(spelling, spelling)):
                return found.id
        return None

    def provider_at(self, server: str) -> str | None:
        url = f"https://{server}/"
        return next((provider.id for provider in self._providers if re.match(provider.api_pattern, url)), None)

    def maker_of(self, model: str) -> str | None:
        """Guesses a provider from a model's name."""
        return next((maker.id for maker in self._providers if maker.model_match and maker.model_match.is_match(model)), None)

    def find(self, provider: str | None, model: str) -> Listing | None:
        seller = self._by_id.get(provider or "")
        if seller is None or (info := seller.find_model(model, all_providers=self._providers)) is None:
            return None
        return Listing(seller.id, info, borrowed=not any(info is own for own in seller.models))

    def steps(self, listing: Listing, when: datetime, tier: str | None = None, speed: str | None = None) -> Steps:
        """A model's rates at one time, for a served tier and speed."""
        context = {"processing" if tier == "batch" else "service_tier": tier or "", "speed": speed or ""}
        prices = vars(listing.info.get_prices(when, None if listing.borrowed else context))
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
        feed = json.loads(content)
        registry = UnitRegistry({**unit_data, **feed["units"]} if isinstance(feed, dict) else unit_data)
        providers = types._providers_from_raw(feed["providers"] if isinstance(feed, dict) else feed, registry)
    except OSError as error:
        raise ValueError(f"cannot read the price list {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AssertionError) as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise ValueError(f"{path} is not a price list in genai-prices' data.json format ({reason})") from error
    if not providers:
        raise ValueError(f"the price list {path} has no providers")
    return Catalog(providers, registry, f"{path.name}@{hashlib.sha256(content).hexdigest()[:8]}")
