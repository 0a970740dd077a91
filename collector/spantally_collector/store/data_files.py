"""Reads other people's Parquet and large CSV files through DuckDB, in bounded memory and with nothing fetched."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Final, NamedTuple

from spantally_collector.files import GZIP, ZSTD

if TYPE_CHECKING:
    import duckdb

SETTINGS: Final[dict[str, str | bool | int]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "300MB",
    "threads": 2,
}
ROWS_PER_FETCH: Final = 5000


class DataFileError(Exception):
    pass


class Parquet(NamedTuple):
    path: Path


class Csv(NamedTuple):
    """Its first line is its header. Its columns are named by their places, from 0."""

    path: Path
    delimiter: str
    width: int


class Field(NamedTuple):
    path: tuple[str, ...]  # a column, and the fields of the structs inside it
    pattern: str | None = None  # its first group is the part of the text that is wanted
    key: str | None = None  # the same part, if the column is a map
    kind: str = "varchar"
    is_summed: bool = False
    is_searched: bool = False
    is_detail: bool = False


def _quoted(text: str, quote: str = "'") -> str:
    return quote + text.replace(quote, 2 * quote) + quote


@contextmanager
def _connected() -> Iterator["duckdb.DuckDBPyConnection"]:
    import duckdb  # takes a fifth of a second, and most bills do not need it

    try:
        with TemporaryDirectory() as spill, duckdb.connect(config={**SETTINGS, "temp_directory": spill}) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        raise DataFileError(str(error).splitlines()[0].rstrip(".")) from None


def _numbered_rows(file: Parquet | Csv) -> str:
    path = _quoted(glob.escape(str(file.path.absolute())))
    if isinstance(file, Parquet):
        return f"SELECT *, file_row_number + 1 AS row_place FROM read_parquet({path}, hive_partitioning = false)"
    with file.path.open("rb") as start:
        magic = start.read(len(ZSTD))
    compression = "gzip" if magic.startswith(GZIP) else "zstd" if magic == ZSTD else "none"
    columns = ", ".join(f"'{place}': 'VARCHAR'" for place in range(file.width))
    return f"""
        SELECT *, row_number() OVER () AS row_place
        FROM read_csv({path}, auto_detect = false, header = true, hive_partitioning = false, columns = {{{columns}}},
                      delim = {_quoted(file.delimiter)}, quote = '"', escape = '"',
                      nullstr = ['', 'NULL', 'null'], compression = '{compression}', buffer_size = 8000000)"""


def fields_of(file: Parquet) -> list[Field]:
    def flattened(path: tuple[str, ...], kind: "duckdb.sqltypes.DuckDBPyType") -> Iterator[Field]:
        if kind.id != "struct":
            yield Field(path, kind=kind.id)
            return
        for name, inner in kind.children:
            yield from flattened((*path, name), inner)  # type: ignore[arg-type]

    with _connected() as connection:
        relation = connection.sql(_numbered_rows(file))
        return [field for name, kind in zip(relation.columns, relation.types, strict=True) for field in flattened((name,), kind)]


def _text(field: Field) -> str:
    value = ".".join(["file", *(_quoted(name, '"') for name in field.path)])
    if field.kind == "map" and field.key:
        return f"{value}[{_quoted(field.key)}]::VARCHAR"
    text = f"to_json({value})::VARCHAR" if field.kind in ("list", "map") else f"{value}::VARCHAR"
    return f"regexp_extract({text}, {_quoted(field.pattern)}, 1)" if field.pattern else text


def _query(file: Parquet | Csv, fields: Sequence[Field], pattern: str | None) -> str:
    texts = ", ".join(f"{_text(field)} AS c{place}" for place, field in enumerate(fields))
    rows = f"SELECT row_place, {texts} FROM ({_numbered_rows(file)}) AS file"
    if pattern is None:
        return f"SELECT row_place, 1, * EXCLUDE (row_place) FROM ({rows})"
    searched = " OR ".join(f"regexp_matches(c{place}, $pattern)" for place, field in enumerate(fields) if field.is_searched)
    results, keys = [], []
    for place, field in enumerate(fields):
        cell = f"CASE WHEN is_found THEN c{place} END" if field.is_detail else f"c{place}"
        results.append(f"sum(nullif({cell}, '')::DECIMAL(38, 18))::VARCHAR" if field.is_summed else cell)
        keys.append(f"nullif({cell}, '') IS NULL" if field.is_summed else cell)  # an empty cell is not a zero
    return f"""
        SELECT min(row_place), count(*), {", ".join(results)}
        FROM (SELECT *, {searched or "$pattern = ''"} AS is_found FROM ({rows})) GROUP BY {", ".join(keys)}"""


def read(file: Parquet | Csv, fields: Sequence[Field], pattern: str | None = None) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's number, how many rows it stands for, and its fields as text. Raises DataFileError.

    With a pattern, rows that differ only in the summed fields are added up, in no order. Those in whose searched fields the
    pattern is not found lose their details first, so that many more of them are alike.
    """
    with _connected() as connection:
        connection.execute(_query(file, fields, pattern), None if pattern is None else {"pattern": pattern})
        while rows := connection.fetchmany(ROWS_PER_FETCH):
            for number, count, *cells in rows:
                yield number, count, [cell or "" for cell in cells]
