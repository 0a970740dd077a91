"""CSV as clouds write it and as spreadsheets save it: any separator, with titles above the header and totals below."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Final, TextIO

from spantally.model.csv_header import possible_headers
from spantally_collector.bills.parsing import currency_named
from spantally_collector.bills.tables import Grouping, Row, Table, key_pattern, plain_name
from spantally_collector.errors import UserError
from spantally_collector.store import data_files
from spantally_collector.store.data_files import Field

START_LENGTH: Final = 1 << 20
MAX_CELL_LENGTH: Final = 64 << 20  # a gateway's log may hold prompts
LARGE_BYTES: Final = 4 << 20
IN_BRACKETS: Final = re.compile(r"(.+)[(\[]([^()\[\]]+)[)\]]\s*")

Opener = Callable[[], AbstractContextManager[io.BufferedReader]]


@contextmanager
def open_text(opener: Opener) -> Iterator[TextIO]:
    with opener() as file:
        yield io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))  # UTF-8, or UTF-16 as Windows saves it


class NoHeader(Exception):
    def __init__(self, names: list[str]) -> None:
        self.names = names  # the likeliest ones


class CsvTable(Table):
    place = "line"
    is_from_spreadsheet = True

    def __init__(self, name: str, opener: Opener, path: Path | None, is_header: Callable[[Collection[str]], bool]) -> None:
        """`path` is where DuckDB can read it, if anywhere."""
        super().__init__(name)
        csv.field_size_limit(MAX_CELL_LENGTH)
        self._opener, self._path = opener, path
        with open_text(opener) as text:
            start = text.read(START_LENGTH)
        widest: list[str] = []
        for header in possible_headers(start):
            self._read_header(header.cells)
            if is_header(self.names):
                self.delimiter, self._header_line = header.delimiter, header.line
                self.above_header = {plain_name(cells[0]): cells[1].strip() for cells in header.above if len(cells) > 1}
                return
            widest = max(widest, header.cells, key=len)
        raise NoHeader(widest)

    def _read_header(self, cells: list[str]) -> None:
        self._header, self.currencies = cells, {}
        self._places: dict[str, list[int]] = {}
        for place, cell in enumerate(cells):
            names = {plain_name(cell)}
            if (found := IN_BRACKETS.fullmatch(cell)) and (currency := currency_named(found[2])):
                names.add(plain_name(found[1]))
                self.currencies |= dict.fromkeys(names, currency)
            for name in names:
                self._places.setdefault(name, []).append(place)
        self.names = self._places.keys()

    def _locate(self, column: str) -> tuple[int, str | None]:
        """Its place, and the pattern that finds it inside that cell."""
        whole, _, key = column.partition("#")
        name, pattern = (
            (plain_name(column), None) if plain_name(column) in self._places else (plain_name(whole), key_pattern(key))
        )
        exact = [place for place in self._places[name] if plain_name(self._header[place]) == name]
        if len(exact) > 1:
            raise UserError(f"{self.name}: two columns are named {self._header[exact[0]].strip()}.")
        return (exact or self._places[name])[0], pattern

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        located, width = [self._locate(column) for column in columns], len(self._header)
        pick = itemgetter(*(place for place, _ in located), 0, 0)  # always a tuple
        inside = [(index, pattern) for index, (_, pattern) in enumerate(located) if pattern]
        header_ends = plain_name(self._header[0] + self._header[-1])
        for line, cells in self._records():
            if len(cells) != width:
                cells = self._fitted(cells, line)
            label = cells[0].strip() or next(filter(None, map(str.strip, cells)), "")
            is_header_again = cells[-1] == self._header[-1] and plain_name(cells[0] + cells[-1]) == header_ends
            if label and not is_header_again:
                picked = list(pick(cells))
                for index, pattern in inside:
                    picked[index] = _value_in(picked[index], pattern)
                yield Row(line, picked, label)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """An empty line is added at the end. If it does not come out as one, an open quote has swallowed it."""
        with open_text(self._opener) as text:
            lines = chain(islice(text, self._header_line, None), ["\n"])
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
            line = following = self._header_line + 1
            cells: list[str] = []
            try:
                for cells in reader:
                    line, following = following, self._header_line + reader.line_num + 1
                    yield line, cells
            except csv.Error as error:
                raise UserError(f"{self.name}, line {following}: {error}. A quote may not be closed.") from None
        if cells:
            raise UserError(f"{self.name}, line {line}: a quote is never closed. The file may be cut short.")

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        width = len(self._header)
        if any(map(str.strip, cells[width:])):
            raise UserError(f"{self.name}, line {line}: more cells than columns. Quote those with a {self.delimiter!r}.")
        return (cells + [""] * width)[:width]

    def grouped_rows(self, columns: Sequence[str], grouping: Grouping) -> Iterator[Row] | None:
        # DuckDB may count the lines above a header otherwise, and no cloud writes any.
        if self._path is None or self._header_line > 1 or self._path.stat().st_size < LARGE_BYTES:
            return None
        fields = grouping.fields([Field((str(place),), pattern) for place, pattern in map(self._locate, columns)])
        file = data_files.Csv(self._path, self.delimiter, len(self._header))
        return (
            Row(self._header_line + first, cells, "", count)
            for first, count, cells in data_files.read(file, fields, grouping.pattern)
        )


@lru_cache(1024)
def _value_in(cell: str, pattern: str) -> str:
    found = re.search(pattern, cell)
    return found[1] if found else ""
