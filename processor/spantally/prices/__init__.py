"""What a call costs: list prices, the user's price cards and the emitter's own figure."""

from spantally.model.money import Conversion, ExchangeRate, NoExchangeRate, from_nanos, to_nanos
from spantally.prices.pricer import Pricer
from spantally.prices.settings import AudioRates, Card, Estimate, ExtraRate, LongContext, PriceSettings, RequestRates, TokenRates
from spantally.prices.tariff import Line

__all__ = [
    "AudioRates",
    "Card",
    "Conversion",
    "Estimate",
    "ExchangeRate",
    "ExtraRate",
    "Line",
    "LongContext",
    "NoExchangeRate",
    "PriceSettings",
    "Pricer",
    "RequestRates",
    "TokenRates",
    "from_nanos",
    "to_nanos",
]
