"""What CSV, JSON and Parquet have in common: rows of text, under columns whose names may be spelled in many ways."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from spantally_collector.store.data_files import Field


@lru_cache(4096)
def plain_name(name: str) -> str:
    """Without case, spaces or punctuation, so that `Cost (USD)` and `cost_usd` are one name."""
    return re.sub(r"[\W_]+", "", name.lower())


def has_column(names: Collection[str], column: str) -> bool:
    """`a#b` is the key `b` inside the column `a`, or a column that has both names."""
    return plain_name(column) in names or plain_name(column.partition("#")[0]) in names


def key_pattern(key: str) -> str:
    """Finds a key's value in a map that is written as JSON, or as Athena's `{a=b, c=d}`. Python and DuckDB both read it."""
    return rf"""(?i)[{{,\s"']{re.escape(key)}["']?\s*[:=]\s*["']?([^"',}}]*)"""


class Row(NamedTuple):
    line: int
    cells: Sequence[str]
    label: str = ""  # its first cell that is not empty, in any column, where a spreadsheet says `Total`
    repeats: int = 1  # how many rows were added up to make it


class Page(NamedTuple):
    """One answer of an API that gives a report in several."""

    first_row: int
    last_row: int
    has_more: bool
    number: int | None
    pages: int | None


class Grouping(NamedTuple):
    """How the rows of a large file may be added up before Python sees them. Columns are given by their places."""

    summed: Collection[int]
    searched: Collection[int]
    pattern: str  # a row in whose `searched` columns this is not found is of little interest
    details: Collection[int]  # and these columns may be emptied in it

    def fields(self, fields: Sequence[Field]) -> list[Field]:
        return [
            field._replace(is_summed=place in self.summed, is_searched=place in self.searched, is_detail=place in self.details)
            for place, field in enumerate(fields)
        ]


class Table(ABC):
    names: Collection[str]  # plain
    place = "row"  # what its rows' numbers count
    is_from_spreadsheet = False  # its numbers and dates may have been respelled
    delimiter = ","

    def __init__(self, name: str) -> None:
        self.name = name
        self.above_header: dict[str, str] = {}  # such as `Currency,AUD`, by plain name
        self.currencies: dict[str, str] = {}  # those that columns' names have, such as `Cost (EUR)`, by plain name
        self.pages: list[Page] = []  # known once all rows have been read

    def may_have(self, column: str) -> bool:
        return has_column(self.names, column)

    @abstractmethod
    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        """Can be read more than once."""

    def grouped_rows(self, columns: Sequence[str], grouping: Grouping) -> Iterator[Row] | None:
        """Fewer rows with the same sums, if that is quicker. May raise DataFileError, where `rows` would be more lenient."""
        return None
