"""Numbers and dates as spreadsheets respell them. What could mean two things is refused, with the option that settles it."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Final

from dateutil import parser

from spantally.model.money import ISO_CURRENCIES, NANOS

BLANK: Final = frozenset(("", "-", "--", "n/a", "na", "#n/a", "null", "none", "nan", "\\n"))
DOLLAR: Final = "$"  # of any country
SYMBOLS: Final = {
    "$": DOLLAR, "US$": "USD", "A$": "AUD", "AU$": "AUD", "CA$": "CAD", "C$": "CAD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD",
    "MX$": "MXN", "NT$": "TWD", "R$": "BRL", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₩": "KRW", "₪": "ILS", "₺": "TRY",
}  # fmt: skip
CURRENCY: Final = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₪₺]|(?<![A-Za-z])[A-Za-z]{3}(?![A-Za-z])")
PLAIN_NUMBER: Final = re.compile(r"-?\d{1,18}(\.\d*)?([eE]-\d\d?)?")
GROUPED: Final = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
NUMERIC_DATE: Final = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{2}|\d{4})(?!\d)")
SPREADSHEET_EPOCH: Final = datetime(1899, 12, 30)
MAX_NUMBER: Final = 10**18
YEARS: Final = range(2000, 2100)


class BadCell(ValueError):
    pass


def to_nanos(amount: Decimal) -> int:
    return round(amount * NANOS)


def currency_named(text: str) -> str | None:
    """An ISO code, or DOLLAR."""
    name = text.strip().upper()
    return SYMBOLS.get(name) or (name if name in ISO_CURRENCIES else None)


def currency_in(amount: str) -> str | None:
    found = CURRENCY.search(amount)
    if found and not currency_named(found[0]):
        raise BadCell(f"{amount!r} is not an amount")
    return found and currency_named(found[0])


def _digits(text: str) -> str:
    return re.sub(r"[\s'\u2019_()+]|^-|-$", "", CURRENCY.sub("", text).replace("\u2212", "-").strip())


def decimal_mark(numbers: Iterable[str], counts: Iterable[str], delimiter: str) -> str | None:
    """As a file's own numbers show it, if they do. Counts are whole, so any mark in them is the other one."""
    has_points = False
    for text in map(_digits, numbers):
        marks = re.findall("[.,]", text)
        if marks and not GROUPED.fullmatch(text):
            return marks[-1] if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]
        has_points |= marks == ["."]
    grouped = next((text for text in map(_digits, counts) if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text)), None)
    if grouped:
        return "." if "," in grouped else ","
    # Where the decimal mark is a comma, spreadsheets do not separate cells with one.
    return "." if has_points and delimiter == "," else None


def number(text: str, mark: str | None) -> Decimal:
    if mark == "." and PLAIN_NUMBER.fullmatch(text):
        return Decimal(text)
    digits = _digits(text)
    if mark is None and GROUPED.fullmatch(digits):
        raise BadCell(
            f"{text!r} could have a decimal mark or a thousands separator: say which with --decimal point or --decimal comma"
        )
    mark = mark or ("," if re.fullmatch(r"\d*,\d+([eE]-?\d+)?", digits) else ".")
    separator = ",."[mark == ","]
    whole, _, fraction = digits.partition(mark)
    try:
        if separator in whole and not re.fullmatch(rf"[1-9]\d{{0,2}}(\{separator}\d{{2,3}})*\{separator}\d{{3}}", whole):
            raise InvalidOperation
        value = Decimal(whole.replace(separator, "") + ("." + fraction if fraction else ""))
        if not value.copy_abs() < MAX_NUMBER:
            raise InvalidOperation
    except InvalidOperation:
        raise BadCell(f"{text!r} is not a number with the decimal mark {mark!r}") from None
    return -value if re.search(r"^[^\d]*[-\u2212(]|-$", text.strip()) else value


def is_day_first(texts: Iterable[str]) -> bool | None:
    """As a file's own dates show it, if they do. Dots are only used with the day first."""
    for found in filter(None, (NUMERIC_DATE.match(text.strip()) for text in texts)):
        if int(found[1]) > 12 or int(found[3]) > 12 or found[2] == ".":
            return int(found[3]) <= 12
    return None


@lru_cache(4096)
def moment_in(text: str, day_first: bool | None, zone: tzinfo) -> datetime:
    """`zone` is that of a time which names none."""
    try:
        found = _moment(text, day_first)
    except BadCell:
        raise
    except (ValueError, ArithmeticError, parser.UnknownTimezoneWarning):
        raise BadCell(f"{text!r} is not a date") from None
    if found.year not in YEARS:
        raise BadCell(f"{text!r} is not a date of this century")
    return found if found.tzinfo else found.replace(tzinfo=zone)


def _moment(text: str, day_first: bool | None) -> datetime:
    if text.startswith("20") and not (text.isdecimal() and len(text) > len("20261201")):
        with suppress(ValueError):
            return datetime.fromisoformat(text.replace(" UTC", "Z"))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if re.fullmatch(r"[1-4]\d{9}(\d{3}){0,3}", digits := re.sub(r"(?<=\d{10})\.\d+$|[.,]0{1,2}$|[\s.,'\u2019]", "", text)):
        return datetime.fromtimestamp(int(digits[:10]), UTC)
    numeric = NUMERIC_DATE.match(text)
    if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
        raise BadCell(f"{text!r} could have the day or the month first: say which with --dates day-first or --dates month-first")
    with warnings.catch_warnings(action="error"):
        defaults = (datetime(2001, 1, 1), datetime(2004, 3, 3))
        one, other = (parser.parse(text, dayfirst=bool(numeric and day_first), default=default) for default in defaults)
    if one != other:
        raise BadCell(f"{text!r} does not name a year, a month and a day")
    one.utcoffset()  # raises if it is beyond a day
    return one


@lru_cache(256)
def month_in(text: str, day_first: bool | None) -> date | None:
    """The first day of `202612`, `2026-12`, `December 2026` or a date's month."""
    if found := re.fullmatch(r"(20\d\d)[-/]?(0[1-9]|1[0-2])", text):
        return date(int(found[1]), int(found[2]), 1)
    with suppress(BadCell):
        return moment_in(f"1 {text}" if re.fullmatch(r"[A-Za-z]+ \d{4}", text) else text, day_first, UTC).date().replace(day=1)
    return None
