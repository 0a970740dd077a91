"""Reads a lookup's values from CSV, as spreadsheets and HR systems save it."""

import csv
import io
import json
import re
from itertools import islice
from pathlib import Path
from typing import Final

from spantally.model.csv_header import possible_headers

MAX_BYTES: Final = 64 << 20


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().casefold()


def read_lookup_file(path: Path, source: str, dimension: str) -> dict[str, str]:
    """From the two columns that are named after `source` and `dimension`. Raises ValueError."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is larger than {MAX_BYTES >> 20} MiB")
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        for header in possible_headers(text):
            names = list(map(_plain, header.cells))
            if _plain(source) in names and _plain(dimension) in names:
                lines = islice(io.StringIO(text, newline=None), header.line, None)
                rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
                numbered = [(header.line + rows.line_num, row) for row in rows if row != header.cells]
                return _values(path, numbered, names.index(_plain(source)), names.index(_plain(dimension)))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except csv.Error as error:
        raise ValueError(f"{path} is not CSV: {error}") from None
    raise ValueError(f"{path} needs a header row with the columns {source} and {dimension}")


def _values(path: Path, rows: list[tuple[int, list[str]]], source_column: int, value_column: int) -> dict[str, str]:
    values: dict[str, str] = {}
    for line, row in rows:
        source, value = (row[column].strip() if column < len(row) else "" for column in (source_column, value_column))
        if source and value and values.setdefault(source, value) != value:
            raise ValueError(
                f"{path}:{line} repeats an earlier row's name with {value} for {values[source]}: "
                "for a change over time, use two lookups with since and until"
            )
    return values
