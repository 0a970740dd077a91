"""The arithmetic of one call's price, in integers.

Counts are inclusive, so they are first cut into disjoint parts: each token is charged once, at the most specific rate that
covers it. The sum is exact, and is rounded once, to a billionth.
"""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from math import lcm
from typing import Final, NamedTuple, final

from spantally.model.money import NANOS, exact
from spantally.model.usage import Details, Usage
from spantally.prices.units import CACHE_READ, CACHE_WRITE, FEES, INPUT, OUTPUT, REASONING, REQUESTS, all_units

AUDIO_SECONDS: Final = "audio_seconds"
LINE_NAMES: Final = {INPUT: "fresh_input", REASONING: "reasoning"}
ENDLESS: Final = 1 << 62

# The price of one of each unit, by genai-prices' name for its count.
Rates = dict[str, Fraction]
# Rates by the inclusive input above which they hold for the whole call, in rising order. The first is always 0.
Steps = dict[int, Rates]
Count = int | Fraction


class Line(NamedTuple):
    """One disjoint part of a call's price."""

    quantity: int | float
    bucket: str  # fresh_input, cache_read, cache_write, cache_write_1h, output, web_searches, ...
    rate: Decimal  # in units of `currency`, for `per` of them
    per: int
    amount: int  # billionths
    currency: str


def rates_at(steps: Steps, tokens: int) -> Rates:
    return steps[max(above for above in steps if above == 0 or tokens > above)]


@final
class Tariff:
    def __init__(self, steps: Steps, currency: str, min_seconds: int = 0) -> None:
        units = all_units()
        self.steps = steps
        (_, rates), *longer = steps.items()
        self.currency = currency
        self.min_seconds = min_seconds if AUDIO_SECONDS in rates else 0  # shorter audio is billed as this long
        self._units = units
        self._rates = rates
        self._above = longer[0][0] if longer else ENDLESS
        self._longer = Tariff(dict(longer), currency, min_seconds) if longer else self
        # Each rate is a whole number of billionths divided by `_scale`. Parts come before their wholes.
        self._scale = lcm(*((rate * NANOS).denominator for rate in rates.values()))
        order = sorted(rates, key=lambda name: (-len(units[name].wholes), name))
        self._scaled = scaled = {name: int(rates[name] * NANOS * self._scale) for name in order}
        # Without details, the parts are known beforehand and the price is one line of arithmetic.
        self._linear = INPUT in rates and REASONING not in rates
        self._input = scaled.get(INPUT, 0)
        self._output = scaled.get(OUTPUT, 0)
        self._read = scaled.get(CACHE_READ, self._input)
        self._write = scaled.get(CACHE_WRITE, self._input)
        self._fee_and_rounding = scaled.get(REQUESTS, 0) + self._scale // 2

    def cost(self, usage: Usage) -> int | None:
        """In billionths; None when there is no rate for anything that the call used."""
        total = usage.input or 0
        if total > self._above:
            return self._longer.cost(usage)
        read = usage.cache_read or 0
        write = usage.cache_write or 0
        fresh = total - read - write
        if self._linear and usage.details is None and fresh >= 0:
            scaled = fresh * self._input + read * self._read + write * self._write + (usage.output or 0) * self._output
            return (scaled + self._fee_and_rounding) // self._scale
        parts = self._parts(usage)
        if not parts and (INPUT not in self._rates or (not usage.total and self.unrated(usage))):
            return None
        return self._rounded(sum([quantity * self._scaled[name] for name, quantity in parts]))

    def lines(self, usage: Usage) -> list[Line]:
        """The price, part by part. The amounts add up to `cost`."""
        if (usage.input or 0) > self._above:
            return self._longer.lines(usage)
        order = list(self._units)
        lines: list[Line] = []
        scaled: Count = 0
        charged = 0
        for name, quantity in sorted(self._parts(usage), key=lambda part: ("output" in part[0], order.index(part[0]))):
            scaled += quantity * self._scaled[name]
            amount = self._rounded(scaled) - charged
            charged += amount
            per = self._units[name].per
            quoted = self._rates[name] * per
            bucket = LINE_NAMES.get(name) or name.removesuffix("_tokens")
            shown = int(quantity) if quantity == int(quantity) else float(quantity)
            lines.append(Line(shown, bucket, Decimal(quoted.numerator) / quoted.denominator, per, amount, self.currency))
        return lines

    def unrated(self, usage: Usage) -> Details:
        """The billed quantities that no rate covers, not even a whole's."""
        found: Details = {}
        # Beside tokens that have a rate, seconds, characters and images only measure the same work again.
        only_fees = usage.total > 0 and INPUT in self._rates
        for name, count in (usage.details or {}).items():
            unit = self._units.get(name)
            if not count or unit is None or name.endswith("_tokens") or (only_fees and name not in FEES):
                continue
            if name not in self._rates and self._rates.keys().isdisjoint(unit.wholes):
                found[name] = count
        return found

    def _rounded(self, scaled: Count) -> int:
        return (2 * scaled + self._scale) // (2 * self._scale)

    def _parts(self, usage: Usage) -> Sequence[tuple[str, Count]]:
        """Cuts the counts into disjoint parts that have rates. A part is cut down to what its wholes still hold."""
        left = self._counts(usage)
        parts = []
        for name in self._scaled:
            if quantity := left.get(name):
                wholes = self._units[name].wholes
                for whole in wholes:
                    quantity = min(quantity, left[whole])
                for whole in wholes:
                    left[whole] -= quantity
                if quantity:
                    parts.append((name, quantity))
        return parts

    def _counts(self, usage: Usage) -> dict[str, Count]:
        """Every count by its unit's name. A whole that was not reported is as large as its largest part."""
        read, write, reasoning = usage.cache_read or 0, usage.cache_write or 0, usage.reasoning or 0
        details = {name: exact(count) if isinstance(count, float) else count for name, count in (usage.details or {}).items()}
        if self.min_seconds:
            details |= {
                name: max(count, self.min_seconds) for name, count in details.items() if count and name.endswith("_seconds")
            }
        reported: dict[str, Count] = {
            **details,
            INPUT: max(usage.input or 0, read + write),
            OUTPUT: max(usage.output or 0, reasoning),
            CACHE_READ: read,
            CACHE_WRITE: write,
            REASONING: reasoning,
            REQUESTS: 1,
        }
        counts = reported.copy()
        for name, count in details.items():
            if unit := self._units.get(name):
                for whole in unit.wholes:
                    if not reported.get(whole):
                        counts[whole] = max(count, counts.get(whole, 0))
        return counts
