"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class TextFormat(StrEnum):
    table = "table"
    json = "json"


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
