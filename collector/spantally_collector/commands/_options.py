"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from spantally_collector.errors import UserError

if TYPE_CHECKING:
    from spantally_collector.bills import Spelling


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class TextFormat(StrEnum):
    table = "table"
    json = "json"


class Mark(StrEnum):
    point = "point"
    comma = "comma"


class Order(StrEnum):
    day_first = "day-first"
    month_first = "month-first"


ConfigFile = Annotated[
    Path | None, Option("--config", "-c", metavar="FILE", help="The config. By default $SPANTALLY_CONFIG, else ./spantally.yaml.")
]
Month = Annotated[str | None, Option(metavar="YYYY-MM", help="One month; also `this` or `last`.")]
Since = Annotated[str | None, Option(metavar="TIME", help="From this date or time, or this long ago (7d).")]
Until = Annotated[str | None, Option(metavar="TIME", help="Up to, and not including, this date or time.")]
Zone = Annotated[str, Option("--tz", metavar="ZONE", help="The time zone of dates and periods, such as Europe/Paris.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Only calls with this value (* is any text), or with != without."),
]
Local = Annotated[bool, Option("--local", help="Read this instance's ledger, although the config names a fleet's.")]
DecimalMark = Annotated[Mark | None, Option(help="A bill's decimal mark, if its numbers do not show it.")]
Dates = Annotated[Order | None, Option(help="The order of a bill's dates, if they do not show it.")]
BillCurrency = Annotated[str | None, Option(metavar="CODE", help="The currency of a bill's amounts that name none, or only $.")]


def spelling_of(decimal: Mark | None, dates: Order | None, currency: str | None) -> "Spelling":
    from spantally.model.money import ISO_CURRENCIES
    from spantally_collector.bills import Spelling

    if currency and currency.upper() not in ISO_CURRENCIES:
        raise UserError(f"{currency!r} is not a currency. Give its code, such as AUD.")
    return Spelling(
        decimal_mark=decimal and {Mark.point: ".", Mark.comma: ","}[decimal],
        day_first=None if dates is None else dates is Order.day_first,
        currency=currency and currency.upper(),
    )
