import sys
from typing import Annotated

from typer import Argument

from spantally_collector.commands._options import ConfigFile, Format, Local

MAX_TABLE_ROWS = 10_000


def command(
    query: Annotated[str, Argument(metavar="QUERY", help="In DuckDB's SQL, over `calls` or `entries`; - reads standard input.")],
    config: ConfigFile = None,
    format: Format = Format.table,
    local: Local = False,
) -> None:
    """Ask the ledger a question in SQL. The query can only read."""
    from itertools import islice

    from spantally_collector.config.load import load_config
    from spantally_collector.files import output_that_never_waits
    from spantally_collector.reports import formats, open_source
    from spantally_collector.store.columnar.user_sql import run_query

    settings, text = load_config(config), sys.stdin.read() if query == "-" else query
    with output_that_never_waits(None) as out, open_source(settings, local) as source:
        columns, found = run_query(source.snapshot, text, settings.dimensions)
        rows = (dict(zip(columns, map(formats.plain, row), strict=True)) for row in found)
        if format is Format.json:
            formats.write_json(rows, out)
        elif format is Format.csv:
            formats.write_csv(columns, rows, out)
        else:
            shown = [list(row.values()) for row in islice(rows, MAX_TABLE_ROWS)]
            print(formats.table(list(map(formats.printable, columns)), shown), file=out)
            if next(rows, None):
                print(f"\nThese are the first {MAX_TABLE_ROWS:,} rows. --format csv writes all.", file=out)
