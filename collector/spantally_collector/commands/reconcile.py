import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from spantally_collector.commands._options import (
    BillCurrency,
    ConfigFile,
    Dates,
    DecimalMark,
    Format,
    Local,
    Month,
    Since,
    Until,
    Where,
    spelling_of,
)


def command(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Bills and usage reports, or folders of them.")],
    config: ConfigFile = None,
    tolerance: Annotated[float, Option(min=0, metavar="PERCENT", help="How far a line may differ.")] = 1,
    where: Where = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    decimal: DecimalMark = None,
    dates: Dates = None,
    currency: BillCurrency = None,
    format: Format = Format.table,
    local: Local = False,
) -> None:
    """Compare providers' bills with the ledger. Exits with 1 if a line differs by more than the tolerance."""
    from datetime import UTC

    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.bills import read_bills, results
    from spantally_collector.bills.model_names import ModelNames
    from spantally_collector.bills.reconciliation import reconcile
    from spantally_collector.config.load import load_config
    from spantally_collector.query import periods, source
    from spantally_collector.query.filters import match_filters
    from spantally_collector.reports import formats, open_source

    spelling = spelling_of(decimal, dates, currency)
    settings = load_config(config)
    period, typed = periods.period_of(month, since, until, UTC), source.parse_filters(where or [], settings)
    pricer = Pricer(settings.prices, Problems())
    bills, notes = read_bills(files, period, settings.bills, pricer, spelling)
    with open_source(settings, local) as ledger:
        filters, filter_notes = match_filters(ledger, typed, period, pricer)
        models = ModelNames(pricer, settings.bills.models)
        compared = reconcile(ledger, bills, filters, models, pricer, tolerance / 100, settings.fixed_costs)
    data = results.as_data(compared, [*notes, *filter_notes])
    if format is Format.json:
        print(json.dumps(data, indent=2))
    elif format is Format.csv:
        formats.write_csv(results.COLUMNS, data["lines"], sys.stdout)
        formats.print_notes(data["notes"])
    else:
        print(*results.as_text(data, tolerance), sep="\n")
    raise Exit(0 if data["within_tolerance"] else 1)
