"""Writes statements in each format."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Final, TextIO

from spantally_collector.reports.formats import Amount, printable, table, write_csv
from spantally_collector.statements import focus
from spantally_collector.statements.model import Statement
from spantally_collector.statements.rows import Row, amount_text, columns_of, rows_of, totals_of

MAX_ROWS_INDENTED: Final = 1000


def table_of(rows: Sequence[Row], columns: Sequence[str]) -> str:
    """Without the columns that no row fills."""
    used = [name for name in columns if any(row[name] is not None for row in rows)]
    cells = ([f"{Decimal(row[name]):,f}" if isinstance(row[name], Amount) else row[name] for name in used] for row in rows)
    return table([name.replace("_", " ") for name in used], cells)


def _summary(statement: Statement) -> Iterator[str]:
    parts: Counter[tuple[int, str, str]] = Counter()
    for line in statement.lines:
        place = (2, "Adjustments") if line.for_month else (0, f"On the bill of {line.bill}") if line.bill else (1, "On no bill")
        parts[*place, line.currency] += line.amount
    if any(line.bill for line in statement.lines):
        for (_, name, currency), amount in sorted(parts.items()):
            yield printable(f"{name}: {Decimal(amount_text(amount, currency)):,f} {currency}")
    totals = " and ".join(f"{Decimal(total):,f} {currency}" for currency, total in totals_of(statement.lines).items())
    yield f"Total for {statement.month.name} ({'closed' if statement.closing else 'open'}): {totals or 'nothing'}"


def write_statement(statement: Statement, format: str, out: TextIO) -> None:
    if format == "focus":
        write_csv(focus.COLUMNS, focus.focus_rows(statement), out)
        return
    rows, columns = rows_of(statement), columns_of(statement)
    if format == "json":
        print(json.dumps(rows, indent=2 if len(rows) <= MAX_ROWS_INDENTED else None), file=out)
    elif format == "csv":
        write_csv(columns, rows, out)
    else:
        print(*([table_of(rows, columns), ""] if rows else []), *_summary(statement), sep="\n", file=out)
