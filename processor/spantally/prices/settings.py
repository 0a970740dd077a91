"""The config's `prices:` section."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PriceSettings:
    currency: str = "USD"
