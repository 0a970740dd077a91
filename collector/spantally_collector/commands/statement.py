import json
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spantally_collector.commands._options import BillCurrency, ConfigFile, Dates, DecimalMark, Local, spelling_of
from spantally_collector.commands._statement_options import (
    Bills,
    By,
    Shared,
    StatementFormat,
    Unexplained,
    print_statement,
    sharing_of,
)

if TYPE_CHECKING:
    from spantally_collector.store.statements import Closing


def command(
    month: Annotated[
        str | None, Argument(metavar="[MONTH]", help="YYYY-MM, `this` or `last`. Without one, the closed months.")
    ] = None,
    config: ConfigFile = None,
    by: By = None,
    bills: Bills = None,
    shared: Shared = None,
    unexplained: Unexplained = None,
    where: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Only the rows with this value, or with != without.")
    ] = None,
    proof: Annotated[bool, Option("--proof", help="Show the calls, runs and bills' lines behind the rows.")] = False,
    for_customer: Annotated[bool, Option("--for-customer", help="Show selling prices, and no cost or margin.")] = False,
    decimal: DecimalMark = None,
    dates: Dates = None,
    bill_currency: BillCurrency = None,
    format: StatementFormat = StatementFormat.table,
    local: Local = False,
) -> None:
    """Print a month's chargeback, in whole cents that add up to each bill."""
    from spantally_collector.config.load import load_config
    from spantally_collector.errors import UserError
    from spantally_collector.query.source import parse_filters
    from spantally_collector.reports import open_source
    from spantally_collector.reports.formats import print_notes
    from spantally_collector.statements import books as statements
    from spantally_collector.statements import proof as proofs
    from spantally_collector.statements.moved import moved_months
    from spantally_collector.statements.rows import matched, selected
    from spantally_collector.store.opening import open_ledger
    from spantally_collector.store.statements import read_closings

    settings = load_config(config)
    if proof and (for_customer or format not in (StatementFormat.table, StatementFormat.json)):
        raise UserError("--proof shows costs, as a table or as JSON.")
    with open_ledger(settings, local=local) as ledger:
        closings = read_closings(ledger.tables)
    if month is None:
        _print_closings(closings, format)
        return
    asked, typed = statements.month_named(month), parse_filters(where or [], settings)
    closing = next((found for found in closings if found.month == asked.name and not found.reopened), None)
    dimensions = statements.parse_by(by or [], settings, closing)
    read, notes = statements.bills_for(
        asked, [] if closing else bills or [], settings, spelling_of(decimal, dates, bill_currency)
    )
    request = statements.Request(asked, dimensions, read, sharing_of(shared), sharing_of(unexplained))
    if closing and (bills or shared or unexplained):
        notes.append(f"{asked.name} is closed, so this is its statement as it was then, with the bills that it had.")
    with open_source(settings, local, max_backlog=None if closing and not proof else 0) as source:
        books = statements.Books(source, source.ledger, settings)
        if proof:
            found = proofs.prove(books, request, typed)
            print(json.dumps(found, indent=2) if format is StatementFormat.json else "\n\n".join(proofs.as_text(found)))
            print_notes([*notes, *moved_months(source, source.ledger, asked.period)])
            return
        statement = books.statement(request)
    statement = selected(statement, matched(statement, typed))
    print_statement(statements.for_customer(statement) if for_customer else statement, format, notes)


def _print_closings(closings: list["Closing"], format: StatementFormat) -> None:
    from spantally_collector.errors import UserError
    from spantally_collector.reports.formats import write_csv
    from spantally_collector.statements.rows import record_of
    from spantally_collector.statements.text import table_of

    records = [record_of(closing) for closing in closings]
    if format is StatementFormat.focus:
        raise UserError("Name a month, as in `spantally statement last --format focus`.")
    if format is StatementFormat.json:
        print(json.dumps(records, indent=2))
    elif format is StatementFormat.csv:
        write_csv(list(records[0]) if records else ["month"], records, sys.stdout)
    elif records:
        for record in records:
            record["by"] = ",".join(record["by"])
            record["total"] = " and ".join(f"{total} {currency}" for currency, total in record["totals"].items())
        print(
            table_of(records, ["month", "state", "by", "total", "closed_at", "closed_by", "reopened_at", "reopened_by", "reason"])
        )
    else:
        print("No month is closed. `spantally statement last` shows the last one as it stands.")
