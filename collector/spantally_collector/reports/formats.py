"""Writes rows as a table, CSV or JSON. Names from telemetry stay text in each."""

import csv
import json
import math
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from textwrap import wrap
from typing import Final, TextIO

from rich.cells import cell_len, set_cell_size

FORMULA_START: Final = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")
SMALL: Final = Decimal("0.1")
NUMBER: Final = re.compile(r"[-+]?[\d,]+(\.\d+)?%?")
GAP: Final = "  "
# Where a table is too wide.
MAX_NAME_WIDTH: Final = 40
MIN_NAME_WIDTH: Final = 10

_as_json: Final = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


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


def plain(value: object) -> object:
    """A value from SQL, as JSON can hold it. An exact decimal becomes text, as `cost` is in reports."""
    match value:
        case Decimal():
            whole, _, fraction = f"{value:f}".partition(".")
            return Amount(f"{whole}.{fraction}".rstrip("0").rstrip("."))
        case list() | tuple():
            return list(map(plain, value))
        case dict():
            return {str(key): plain(inner) for key, inner in value.items()}
        case float() if not math.isfinite(value):
            return None
        case bytes():
            return value.hex()
    return value if isinstance(value, str | int | float | None) else str(value)


def _shown(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
    return printable(str(value))


def _aligned(cells: Sequence[str]) -> list[str]:
    """Pads numbers on the right, so that their decimal points line up."""
    fractions = [len(cell) - cell.index(".") if "." in cell else 0 for cell in cells]
    longest = max(fractions, default=0)
    return [cell + " " * (longest - fraction) for cell, fraction in zip(cells, fractions, strict=True)]


def _shortened(text: str, width: int) -> str:
    """Names mostly differ at their end, so the middle goes."""
    end = set_cell_size(text[::-1], width // 3)[::-1].lstrip()
    return f"{set_cell_size(text, width - 1 - cell_len(end)).rstrip()}…{end}"


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _padded(text: str, width: int, is_right: bool) -> str:
    if (room := width - _width(text)) < 0:
        text = _shortened(text, width)
        room = width - _width(text)
    return " " * room + text if is_right else text + " " * room


def _terminal_width() -> int:
    """A file or a pipe has no limit, unless $COLUMNS gives one."""
    return shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns


def _fitted(widths: list[int], least: list[int], needed: int, room: int) -> list[int]:
    """Columns after the needed ones go first, from the right. Then the widest text is cut."""
    if sum(widths) + len(GAP) * (len(widths) - 1) > room:
        widths = [max(low, min(width, MAX_NAME_WIDTH)) for width, low in zip(widths, least, strict=True)]
    while (excess := sum(widths) + len(GAP) * (len(widths) - 1) - room) > 0 and len(widths) > needed:
        widths.pop()
    for _ in range(excess):
        if cuttable := [place for place, width in enumerate(widths) if width > least[place]]:
            widths[max(cuttable, key=widths.__getitem__)] -= 1
    return widths


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[object]],
    indent: str = "",
    footer: Sequence[Sequence[object]] = (),
    needed: int | None = None,
) -> str:
    """To fit the terminal, long names are shortened, and columns after the first `needed` are left out. No number is ever cut."""
    cells = [[_shown(value) for value in row] for row in (*rows, *footer)]
    columns = [[row[place] for row in cells] for place in range(len(headings))]
    is_number = [all(NUMBER.fullmatch(cell) or cell in ("", "-", "no data") for cell in column) for column in columns]
    columns = [_aligned(column) if right else column for column, right in zip(columns, is_number, strict=True)]
    # A heading of several words takes a line for each, if that makes room.
    room, titles = _terminal_width() - len(indent), [[heading] for heading in headings]
    contents = [max(map(_width, column), default=0) for column in columns]
    in_one_line = [max(min(width, MAX_NAME_WIDTH), len(heading)) for width, heading in zip(contents, headings, strict=True)]
    if sum(width + len(GAP) for width in in_one_line[:needed]) - len(GAP) > room:
        titles = [
            wrap(heading, max(width, 1), break_long_words=False) or [""]
            for heading, width in zip(headings, contents, strict=True)
        ]
    widths = [max(width, *map(cell_len, title)) for width, title in zip(contents, titles, strict=True)]
    least = [width if right else min(width, MIN_NAME_WIDTH) for width, right in zip(widths, is_number, strict=True)]
    widths = _fitted(widths, least, needed or len(headings), room)

    def line(row: Sequence[str]) -> str:
        return (indent + GAP.join(map(_padded, row, widths, is_number))).rstrip()

    height, rule = max(map(len, titles[: len(widths)]), default=1), ["-" * width for width in widths]
    top = zip(*([""] * (height - len(title)) + title for title in titles[: len(widths)]), strict=True)
    body: list[Sequence[str]] = list(zip(*columns, strict=True))
    if footer:
        body.insert(len(body) - len(footer), rule)
    return "\n".join(map(line, [*top, rule, *body]))


def _cell(value: object) -> object:
    if type(value) is str:
        return f"'{value}" if value.lstrip(" ").startswith(FORMULA_START) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    return _as_json(value) if isinstance(value, dict | list) else value


def write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([value if type(value := row[name]) is int else _cell(value) for name in columns] for row in rows)


def write_json(rows: Iterable[Mapping[str, object]], out: TextIO) -> None:
    """A list, with a line for each row. Nothing is written until the first is there, so that an error leaves no half of one."""
    start = "[\n"
    for row in rows:
        out.write(f"{start}  {json.dumps(row)}")
        start = ",\n"
    out.write("[]\n" if start == "[\n" else "\n]\n")
