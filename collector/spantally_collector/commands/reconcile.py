import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from spantally_collector.commands._options import ConfigFile, Format, Local, Month, Since, Until, Where


class Mark(StrEnum):
    point = "point"
    comma = "comma"


class Order(StrEnum):
    day_first = "day-first"
    month_first = "month-first"


def command(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Bills and usage reports, or folders of them.")],
    config: ConfigFile = None,
    tolerance: Annotated[float, Option(min=0, metavar="PERCENT", help="How far a line may differ.")] = 1,
    where: Where = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    decimal: Annotated[Mark | None, Option(help="The file's decimal mark, if its numbers do not show it.")] = None,
    dates: Annotated[Order | None, Option(help="The order of its dates, if they do not show it.")] = None,
    currency: Annotated[str | None, Option(metavar="CODE", help="The currency of amounts that name none, or only $.")] = None,
    format: Format = Format.table,
    local: Local = False,
) -> None:
    """Compare providers' bills with the ledger. Exits with 1 if a line differs by more than the tolerance."""
    from datetime import UTC

    from spantally.model.money import ISO_CURRENCIES
    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.bills import Spelling, read_bills, results
    from spantally_collector.bills.model_names import ModelNames
    from spantally_collector.bills.reconciliation import reconcile
    from spantally_collector.config.load import load_config
    from spantally_collector.errors import UserError
    from spantally_collector.query import periods, source
    from spantally_collector.query.filters import match_filters
    from spantally_collector.reports import formats, open_source

    if currency and currency.upper() not in ISO_CURRENCIES:
        raise UserError(f"{currency!r} is not a currency. Give its code, such as AUD.")
    settings = load_config(config)
    period, typed = periods.period_of(month, since, until, UTC), source.parse_filters(where or [], settings)
    pricer = Pricer(settings.prices, Problems())
    spelling = Spelling(
        decimal_mark=decimal and {Mark.point: ".", Mark.comma: ","}[decimal],
        day_first=None if dates is None else dates is Order.day_first,
        currency=currency and currency.upper(),
    )
    bills, notes = read_bills(files, period, settings.bills, pricer, spelling)
    with open_source(settings, local) as ledger:
        filters, filter_notes = match_filters(ledger, typed, period, pricer)
        compared = reconcile(ledger, bills, filters, ModelNames(pricer, settings.bills.models), pricer, tolerance / 100)
    data = results.as_data(compared, [*notes, *filter_notes])
    if format is Format.json:
        print(json.dumps(data, indent=2))
    elif format is Format.csv:
        formats.write_csv(results.COLUMNS, data["lines"], sys.stdout)
        formats.print_notes(data["notes"])
    else:
        print(*results.as_text(data, tolerance), sep="\n")
    raise Exit(0 if data["within_tolerance"] else 1)
