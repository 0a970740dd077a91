"""Writes rows as a table, CSV or JSON. Names from telemetry stay text in each."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Final, TextIO

from rich.cells import cell_len

FORMULA_START: Final = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")
SMALL: Final = Decimal("0.1")
NUMBER: Final = re.compile(r"-?[\d,]+(\.\d+)?%?")


class Amount(str):
    """A decimal number, which may be negative without being taken for a formula."""


def printable(text: str) -> str:
    """Control characters would move the cursor or recolour the terminal."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_notes(notes: Iterable[str]) -> None:
    """To standard error, so that CSV and JSON stay whole."""
    sys.stderr.writelines(f"{printable(note)}\n" for note in notes)


def money(amount: object) -> str:
    """Cents, or three significant digits of a small amount."""
    number = Decimal(str(amount))
    return f"{number:,.{min(9, 2 - number.adjusted()) if 0 < abs(number) < SMALL else 2}f}"


def _shown(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
    return printable(str(value))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> str:
    cells = [[_shown(value) for value in row] for row in rows]
    columns = list(zip(headings, *cells, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    is_number = [all(NUMBER.fullmatch(cell) or cell in ("-", "no data") for cell in column[1:]) for column in columns]

    def line(row: Sequence[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        return (
            indent
            + "  ".join(
                gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, is_number, strict=True)
            ).rstrip()
        )

    return "\n".join(map(line, [headings, ["-" * width for width in widths], *cells]))


def _cell(value: object) -> object:
    if type(value) is str:
        return f"'{value}" if value.lstrip(" ").startswith(FORMULA_START) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value


def write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)
