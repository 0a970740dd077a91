"""What each budget's values are still expected to spend in this period. Another process works that out: see look_ahead.py."""

import time
from hashlib import blake2b
from typing import Final

from msgspec import Struct

from spantally_collector.analysis.projection import Range
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.config.budgets import Budget

MAX_AGE_SECONDS: Final = 3 * 3600
FIELDS: Final = ("forecast", "forecast_low", "forecast_high")  # in the order of `Range`


def has_forecast(budget: Budget) -> bool:
    return budget.period in ("week", "month")


def key_of(budget: Budget, period: str, value: str) -> str:
    """A digest, so that an erasure has no name to look for here."""
    return blake2b(ascii((budget.per, budget.unit, period, value)).encode(), digest_size=8).hexdigest()


class Forecasts(Struct):
    made: float = 0
    to_come: dict[str, Range] = {}  # by `key_of`

    def end_of(self, budget: Budget, period: str, value: str, used: int, binding: Binding = UNBOUND) -> Range | None:
        """A forecast is of all of a value's calls, so a bound token gets it only if those are all its own."""
        is_shown = binding.pairs in ((), ((budget.per, value),)) and time.time() < self.made + MAX_AGE_SECONDS
        to_come = self.to_come.get(key_of(budget, period, value)) if is_shown else None
        return to_come and Range(*(used + amount for amount in to_come))
