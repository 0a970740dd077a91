import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from spantally_collector.commands._options import ConfigFile, Format, Local, Month, Since, Until, Where

COLUMNS = ("account", "model", "day", "billed_cost", "cost", "difference", "currency", "billed_tokens", "tokens", "cause")


class Mark(StrEnum):
    point = "point"
    comma = "comma"


class Order(StrEnum):
    day_first = "day-first"
    month_first = "month-first"


def command(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="One vendor's usage export, cost export, or both.")],
    config: ConfigFile = None,
    tolerance: Annotated[float, Option(min=0, metavar="PERCENT", help="How far a line may differ.")] = 1,
    where: Where = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    decimal: Annotated[Mark | None, Option(help="The file's decimal mark, if its numbers do not show it.")] = None,
    dates: Annotated[Order | None, Option(help="The order of its dates, if they do not show it.")] = None,
    format: Format = Format.table,
    local: Local = False,
) -> None:
    """Compare a vendor's bill with the ledger. Exits with 1 if a line differs by more than the tolerance."""
    from datetime import UTC

    from spantally.prices import from_nanos
    from spantally.problems import Problems
    from spantally_collector.bills.layouts import Bill, Spelling
    from spantally_collector.bills.reconciliation import AGREES, reconcile
    from spantally_collector.config.load import load_config
    from spantally_collector.query import periods, source
    from spantally_collector.reports import formats, open_source

    def amount(nanos: int | None) -> str | None:
        return None if nanos is None else formats.Amount(f"{from_nanos(nanos):f}")

    settings = load_config(config)
    spelling = Spelling(decimal and ".,"[decimal is Mark.comma], None if dates is None else dates is Order.day_first)
    bills, period = [Bill(path, spelling) for path in dict.fromkeys(files)], periods.period_of(month, since, until, UTC)
    with open_source(settings, local) as ledger:
        pricer = settings.rules(Problems()).pricer
        result = reconcile(ledger, bills, source.parse_filters(where or [], settings), period, pricer, tolerance / 100)
    rows: list[dict[str, Any]] = []
    for key, line in result.lines.items():
        difference = None if line.billed_cost is None else line.gaps()[0]
        costs = (amount(line.billed_cost), amount(line.cost), amount(difference))
        values = (key.account, key.model, key.day, *costs, key.currency or None, line.billed_tokens, line.tokens, line.cause)
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    aside = [{"calls": calls, "cost": amount(cost), "currency": currency} for currency, (calls, cost) in result.set_aside.items()]

    if format is Format.json:
        print(
            json.dumps(
                {"within_tolerance": result.is_within_tolerance, "lines": rows, "set_aside": aside, "notes": result.notes},
                indent=2,
            )
        )
    elif format is Format.csv:
        formats.write_csv(COLUMNS, rows, sys.stdout)
        sys.stderr.writelines(f"{formats.printable(note)}\n" for note in result.notes)
    else:
        cells = ([formats.money(value) if isinstance(value, formats.Amount) else value for value in row.values()] for row in rows)
        print(formats.table([name.replace("_", " ") for name in COLUMNS], cells), end="\n\n")
        for entry in aside:
            print(formats.printable("Estimated calls, set aside: {calls:,} ({cost} {currency}).".format_map(entry)))
        print(
            *map(formats.printable, result.notes),
            f"Lines that agree within {tolerance:g}%: {sum(row['cause'] == AGREES for row in rows):,} of {len(rows):,}.",
            sep="\n",
        )
    raise Exit(0 if result.is_within_tolerance else 1)
