"""Numbers and dates as spreadsheets respell them. What could mean two things is refused, with the option that settles it."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Final

from dateutil import parser

BLANK: Final = ("", "-", "--", "n/a", "na", "#n/a", "null", "none", "nan")
SYMBOLS: Final = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
CURRENCY: Final = re.compile(r"US\$|[$€£¥₹]|(?<![A-Za-z])[A-Za-z]{3}(?![A-Za-z])")
GROUPED: Final = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
NUMERIC_DATE: Final = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{2}|\d{4})(?!\d)")
SPREADSHEET_EPOCH: Final = datetime(1899, 12, 30, tzinfo=UTC)
LARGEST: Final = 10**18


class BadCell(ValueError):
    pass


def is_blank(text: str) -> bool:
    return text.strip().lower() in BLANK


def _digits(text: str) -> str:
    return re.sub(r"[\s'\u2019_()+]|^-|-$", "", CURRENCY.sub("", text).replace("\u2212", "-").strip())


def decimal_mark(amounts: Iterable[str], counts: Iterable[str]) -> str | None:
    """As a file's own numbers show it, if they do."""
    for text in map(_digits, amounts):
        marks = re.findall("[.,]", text)
        if marks and not GROUPED.fullmatch(text):
            return marks[-1] if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]
    return next((",."["," in text] for text in map(_digits, counts) if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text)), None)


def currency_in(text: str) -> str | None:
    found = CURRENCY.search(text)
    return found and SYMBOLS.get(found[0][-1], found[0].upper())


def number(text: str, mark: str | None) -> Decimal:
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
        if not value < LARGEST:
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
def utc_time(text: str, day_first: bool | None) -> datetime:
    text = text.strip()
    try:
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            return SPREADSHEET_EPOCH + timedelta(days=float(text.replace(",", ".")))
        if re.fullmatch(r"\d{10}(\d{3})?", digits := re.sub(r"[.,]0{1,2}$|[\s.,'\u2019]", "", text)) and int(digits[0]) in range(
            1, 5
        ):
            return datetime.fromtimestamp(int(digits[:10]), UTC)
        numeric = NUMERIC_DATE.match(text)
        if numeric and day_first is None and int(numeric[1]) != int(numeric[3]):
            raise BadCell(
                f"{text!r} could have the day or the month first: say which with --dates day-first or --dates month-first"
            )
        one, other = (
            parser.parse(text, dayfirst=bool(numeric and day_first), default=datetime(*day))
            for day in ((2001, 1, 1), (2004, 3, 3))
        )
        if one != other:
            raise BadCell(f"{text!r} does not name a year, a month and a day")
        return one.astimezone(UTC) if one.tzinfo else one.replace(tzinfo=UTC)
    except BadCell:
        raise
    except (ValueError, OverflowError):
        raise BadCell(f"{text!r} is not a date") from None


def utc_day(text: str, day_first: bool | None) -> date:
    return utc_time(text, day_first).date()
