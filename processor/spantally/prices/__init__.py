"""What a call costs: list prices, the user's price cards and the emitter's own figure."""

from spantally.prices.settings import PriceSettings

__all__ = ["PriceSettings"]
