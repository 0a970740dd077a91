"""Currencies, and amounts as billionths of their units."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Final, NamedTuple

NANOS: Final = 10**9  # money is held in billionths of a currency unit
# A larger cost in one record is taken for a fault and set aside. Ten million leaves room for currencies with small units.
MAX_COST: Final = 10**7 * NANOS

# ISO 4217, without funds and metals.
_CODES = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF CLP CNY COP
    CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HTG HUF IDR ILS INR IQD IRR
    ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN
    MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD
    SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS VED VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR
    ZMW ZWG
"""
ISO_CURRENCIES = frozenset(_CODES.split())


def exact(number: Decimal | float) -> Fraction:
    """The number as it was written, so that the float 0.1 is one tenth."""
    return Fraction(str(number))


def _rounded(amount: Fraction) -> int:
    return (2 * amount + 1) // 2


def to_nanos(amount: Decimal | float) -> int:
    return _rounded(exact(amount) * NANOS)


def from_nanos(nanos: int) -> Decimal:
    """Exact, without trailing zeros, whatever the caller's decimal context."""
    units, billionths = divmod(abs(nanos), NANOS)
    return Decimal(f"{'-' * (nanos < 0)}{units}.{billionths:09}".rstrip("0"))


def currency_code(text: str) -> str:
    code = text.strip().upper()
    if not (code.isascii() and code.isalpha() and 3 <= len(code) <= 16):
        raise ValueError(f"{text!r} is not a currency: give a code such as EUR, or a unit of 3 to 16 letters such as CREDITS")
    return code


@dataclass(frozen=True)
class ExchangeRate:
    """From `since` on, one `base` is worth `rate` of `quote`."""

    since: date
    base: str
    quote: str
    rate: Decimal

    def __post_init__(self) -> None:
        object.__setattr__(self, "base", currency_code(self.base))
        object.__setattr__(self, "quote", currency_code(self.quote))
        if self.base == self.quote:
            raise ValueError("base and quote must be different currencies")
        if not 1e-12 <= self.rate <= 1e12:
            raise ValueError("rate must be above zero, and between 1e-12 and 1e12")

    def __str__(self) -> str:
        return f"1 {self.base} = {self.rate} {self.quote} since {self.since}"


class Conversion(NamedTuple):
    amount: int  # billionths
    rate: ExchangeRate | None  # None when none was needed


class NoExchangeRate(LookupError):
    pass


def convert(rates: Iterable[ExchangeRate], amount: int, source: str, target: str, day: date) -> Conversion:
    """Converts billionths at the latest rate on or before `day`. A rate serves both directions."""
    if source == target or not amount:
        return Conversion(amount, None)
    usable = [rate for rate in rates if {rate.base, rate.quote} == {source, target} and rate.since <= day]
    if not usable:
        raise NoExchangeRate(
            f"no exchange rate between {source} and {target} on {day}. Add one under prices.exchange_rates: "
            f"{{since: {day}, base: {source}, quote: {target}, rate: ...}}"
        )
    latest = max(usable, key=lambda rate: (rate.since, rate.base == source))
    factor = exact(latest.rate)
    return Conversion(_rounded(amount * factor if latest.base == source else amount / factor), latest)
