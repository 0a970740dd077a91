"""Reads a bill's file as rows of text, whether it is CSV or an API's JSON."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Final

from spantally_collector.errors import UserError
from spantally_collector.files import read_text

LARGEST_BYTES: Final = 256 << 20
DELIMITERS: Final = ",;\t|"
LINES_ABOVE_HEADER: Final = 30

Rows = Iterator[tuple[str, dict[str, str]]]  # each with its place in the file


def plain_name(name: str) -> str:
    """Without case, spaces or punctuation, so that `Cost (USD)` and `cost_usd` are one name."""
    return re.sub(r"[\W_]+", "", name.lower())


class BillFile:
    """Can be read more than once. `is_header` says whether these names are a bill's."""

    def __init__(self, path: Path, is_header: Callable[[set[str]], bool]) -> None:
        self.path = path
        self._text = read_text(path, LARGEST_BYTES)
        self._is_header = is_header
        self.is_json = self._text.lstrip().startswith(("{", "["))
        self.has_more = False

    def rows(self) -> Rows:
        try:
            yield from self._json_rows() if self.is_json else self._csv_rows()
        except (csv.Error, json.JSONDecodeError) as error:
            raise UserError(f"{self.path} cannot be read as {'JSON' if self.is_json else 'CSV'}: {error}.") from None
        except (AttributeError, TypeError, KeyError, RecursionError):
            raise UserError(f"{self.path} is JSON, but not a usage or cost report with `data` and `results`.") from None

    def _reader(self, delimiter: str) -> Any:
        return csv.reader(io.StringIO(self._text, newline=None), delimiter=delimiter, skipinitialspace=True)

    def _csv_rows(self) -> Rows:
        for delimiter in DELIMITERS:
            reader = self._reader(delimiter)
            headings = (list(map(plain_name, cells)) for cells in islice(reader, LINES_ABOVE_HEADER))
            if names := next((names for names in headings if self._is_header(set(names))), None):
                break
        else:
            raise UserError(
                f"{self.path} has no header that spantally knows. It reads OpenAI's and Anthropic's usage and cost exports, "
                "and CSV with the columns `model` and `amount` (and `date`, `account` and `currency` if you have them)."
            )
        if twice := next((name for name in names if name and names.count(name) > 1), None):
            raise UserError(f"{self.path}: two columns are named {twice}.")
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise UserError(
                    f"{self.path}, line {reader.line_num}: more cells than columns. Quote those with a {delimiter!r}."
                )
            is_header_again = bool(cells) and plain_name(cells[0] + cells[-1]) == names[0] + names[-1]  # in joined files
            if any(map(str.strip, cells)) and not is_header_again:
                yield f"line {reader.line_num}", dict.fromkeys(names, "") | dict(zip(names, map(str.strip, cells), strict=False))

    def _pages(self) -> Iterator[Any]:
        """One page, a list of them, or several one after another."""
        decoder, place, text = json.JSONDecoder(parse_float=str, parse_int=str), 0, self._text
        while found := re.compile(r"\S").search(text, place):
            document, place = decoder.raw_decode(text, found.start())
            yield from document if isinstance(document, list) else [document]

    def _json_rows(self) -> Rows:
        count, has_more = 0, False
        for page in self._pages():
            has_more = page.get("has_more") is True
            for bucket in [page] if "results" in page else page["data"]:
                count += 1
                times = _flat({key: value for key, value in bucket.items() if key != "results"})
                for result in bucket["results"] or [{}]:
                    yield f"bucket {count}", times | _flat(result)
        self.has_more = has_more


def _flat(node: dict[str, Any], prefix: str = "") -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in node.items():
        if isinstance(value, dict):
            cells |= _flat(value, prefix + key)
        else:
            cells[plain_name(prefix + key)] = "" if value is None else str(value).strip()
    return cells
