"""The text in which a call keeps its rates, so that its arithmetic can be shown after any change of prices.

    USD input_tokens=3 output_tokens=15 web_searches=10 >200000 input_tokens=6 output_tokens=22.5 web_searches=10

A rate is for as many as its unit is quoted for: a million tokens, a thousand searches. `>N` starts the rates of calls with more
input than that. Where a card set the rates, `|` follows them, and then the list's rates if it has any. Ledgers hold this text,
so whatever was once written must stay readable.
"""

from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Final, NamedTuple

from spantally.prices.tariff import Steps, Tariff
from spantally.prices.units import all_units

MIN_SECONDS: Final = "min_seconds="


class StoredRates(NamedTuple):
    ours: Tariff
    listed: Tariff | None
    has_card: bool


def write_rates(rates: StoredRates) -> str:
    if not rates.has_card:
        return _write_tariff(rates.ours)
    return f"{_write_tariff(rates.ours)}|{_write_tariff(rates.listed) if rates.listed else ''}"


@lru_cache(1024)
def read_rates(text: str) -> StoredRates:
    first, separator, second = text.partition("|")
    ours = _read_tariff(first)
    if not separator:
        return StoredRates(ours, ours, has_card=False)
    return StoredRates(ours, _read_tariff(second) if second else None, has_card=True)


def _write_tariff(tariff: Tariff) -> str:
    units = all_units()
    words = [tariff.currency]
    if tariff.min_seconds:
        words.append(f"{MIN_SECONDS}{tariff.min_seconds}")
    for above, rates in tariff.steps.items():
        if above:
            words.append(f">{above}")
        words += [f"{name}={number_text(rates[name] * units[name].per)}" for name in sorted(rates)]
    return " ".join(words)


def number_text(number: Fraction) -> str:
    """A decimal where one is exact, and otherwise a fraction such as 1/3."""
    decimal = Decimal(number.numerator) / number.denominator
    return f"{decimal:f}" if decimal == number else str(number)


def _read_tariff(text: str) -> Tariff:
    units = all_units()
    currency, *words = text.split()
    steps: Steps = {0: {}}
    rates, min_seconds = steps[0], 0
    for word in words:
        if word.startswith(MIN_SECONDS):
            min_seconds = int(word.removeprefix(MIN_SECONDS))
        elif word.startswith(">"):
            rates = steps[int(word[1:])] = {}
        else:
            name, _, rate = word.partition("=")
            rates[name] = Fraction(rate) / units[name].per
    return Tariff(steps, currency, min_seconds)
