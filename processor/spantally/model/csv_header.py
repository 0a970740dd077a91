"""Looks for the header of a CSV file, which spreadsheets save with any separator and with titles above it."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import Final, NamedTuple

DELIMITERS: Final = ",;\t|"
MAX_ROWS_ABOVE_HEADER: Final = 30


class Header(NamedTuple):
    cells: list[str]
    delimiter: str
    line: int  # on which it ends
    above: list[list[str]]


def possible_headers(text: str) -> Iterator[Header]:
    """Each of the first rows, under each separator in turn. Raises csv.Error."""
    for delimiter in DELIMITERS:
        rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        above: list[list[str]] = []
        for cells in islice(rows, MAX_ROWS_ABOVE_HEADER):
            yield Header(cells, delimiter, rows.line_num, above)
            above = [*above, cells]
