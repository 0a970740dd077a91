"""JSON as rows: a list of objects, a line for each, or the pages of an API."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Final

from spantally_collector.bills.csv_table import Opener, open_text
from spantally_collector.bills.tables import Page, Row, Table, plain_name
from spantally_collector.errors import UserError
from spantally_collector.json_files import BadJson, documents, items_of

Node = dict[str, Any]

ROWS_SAMPLED: Final = 2000
CHUNK_LENGTH: Final = 1 << 20
MAX_DEPTH: Final = 3


class JsonTable(Table):
    def __init__(self, name: str, opener: Opener) -> None:
        super().__init__(name)
        self._opener = opener
        self.names = {name for node in islice(self._objects(), ROWS_SAMPLED) for name in _names(node)}

    def may_have(self, column: str) -> bool:
        """Keys without a value are often left out, so any may first come late in the file."""
        return True

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        names = list(map(plain_name, columns))
        prefixes = {name[:length] for name in names for length in range(1, len(name) + 1)}
        for number, node in enumerate(self._objects(), 1):
            cells: dict[str, str] = {}
            _pick(node, "", prefixes, cells)
            yield Row(number, [cells.get(name, "") for name in names])

    def _objects(self) -> Iterator[Node]:
        self.pages, count = [], 0
        try:
            with open_text(self._opener) as text:
                for _, document in documents(iter(partial(text.read, CHUNK_LENGTH), ""), numbers_as_text=True):
                    first = count + 1
                    for node in self._objects_in(document):
                        count += 1
                        yield node
                    if "data" in document:
                        numbers = (document.get(key) for key in ("page", "total_pages"))
                        number, pages = (int(text) if str(text).isdecimal() and len(text) < 9 else None for text in numbers)
                        self.pages.append(Page(first, count, document.get("has_more") is True, number, pages))
        except BadJson as error:
            raise UserError(f"{self.name} cannot be read: {error}.") from None

    def _objects_in(self, document: object) -> Iterator[Node]:
        """OpenAI and Anthropic have a bucket for each period, with its `results` inside."""
        for node in self._items(self._object(document).get("data", [document])):
            if "results" not in node:
                yield node
                continue
            times = {key: value for key, value in node.items() if key != "results"}
            yield from (times | result for result in self._items(node["results"] or [{"no_results": None}]))

    def _items(self, array: object) -> Iterator[Node]:
        return map(self._object, items_of(array) if items_of(array) is array else [None])

    def _object(self, value: object) -> Node:
        if not isinstance(value, dict):
            raise UserError(f"{self.name} is JSON, but not a usage or cost report: it should have an object for each row.")
        return value


def _names(node: Node, prefix: str = "", depth: int = 1) -> Iterator[str]:
    for key, value in node.items():
        if not isinstance(value, dict):
            yield prefix + plain_name(key)
        elif depth < MAX_DEPTH:
            yield from _names(value, prefix + plain_name(key), depth + 1)


def _pick(node: Node, prefix: str, prefixes: set[str], cells: dict[str, str]) -> None:
    """Goes only where a wanted name leads, since a row may hold a whole conversation."""
    for key, value in node.items():
        name = prefix + plain_name(key)
        if value is None or name == prefix or name not in prefixes:
            continue
        if isinstance(value, dict):
            _pick(value, name, prefixes, cells)
        else:
            cells[name] = value if isinstance(value, str) else json.dumps(value, default=list)
