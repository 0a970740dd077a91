import getpass
import os
from typing import Annotated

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


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


def command(
    month: Annotated[str, Argument(metavar="MONTH", help="YYYY-MM, or `last`.")],
    config: ConfigFile = None,
    by: By = None,
    bills: Bills = None,
    shared: Shared = None,
    unexplained: Unexplained = None,
    reopen: Annotated[bool, Option("--reopen", help="Reopen a month that was closed by mistake.")] = False,
    reason: Annotated[str, Option(metavar="TEXT", help="Why it is reopened, for the record.")] = "",
    decimal: DecimalMark = None,
    dates: Dates = None,
    bill_currency: BillCurrency = None,
    format: StatementFormat = StatementFormat.table,
    local: Local = False,
) -> None:
    """Freeze a month's statement. What changes later becomes an adjustment in the next open month."""
    from spantally_collector.config.load import load_config
    from spantally_collector.errors import UserError
    from spantally_collector.query.periods import now, timestamp
    from spantally_collector.reports import open_source
    from spantally_collector.statements import books, closing
    from spantally_collector.store.opening import open_ledger
    from spantally_collector.store.statements import Act

    settings, asked = load_config(config), books.month_named(month)
    act = Act(f"{timestamp(now())[:19]}Z", _user(), reason.strip().encode(errors="replace").decode())
    if reopen != bool(act.reason):
        raise UserError("--reopen and --reason go together: the record says why a month was reopened.")
    if reopen:
        with open_ledger(settings, "write", local) as writer:
            closing.reopen(writer.tables, asked, act)
        print(f"{asked.name} is open again. `spantally statement` lists when it was closed and reopened, and why.")
        return
    closing.check_ended(asked, now())
    dimensions = books.parse_by(by or [], settings)
    read, notes = books.bills_for(asked, bills or [], settings, spelling_of(decimal, dates, bill_currency))
    request = books.Request(asked, dimensions, read, sharing_of(shared), sharing_of(unexplained))
    with open_ledger(settings, "write", local) as writer, open_source(settings, local) as source:
        statement = closing.close(books.Books(source, source.ledger, settings), writer.tables, request, act)
    print_statement(statement, format, notes)
