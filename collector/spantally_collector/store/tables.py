"""What the ledger needs of a database. Its SQL is what SQLite and PostgreSQL have in common, with `?` for values."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol


class Tables(Protocol):
    # Called after a rollback, for what was learnt during the transaction to be forgotten.
    on_rollback: list[Callable[[], None]]

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Any:
        """Returns a cursor."""

    def select_in(self, query: str, keys: Iterable[object]) -> Iterator[Any]:
        """Runs a query that has `IN ({})`, for any number of keys."""

    def with_numbers(self, statement: str, numbers: Collection[int], values: Sequence[Any] = ()) -> Any:
        """Runs one in which `{}` is a table of integers, with the column `value`. `values` are for what follows it."""

    def insert_flat(self, statement: str, width: int, values: Sequence[object]) -> None:
        """Runs one that has `VALUES {}`, with rows that are laid end to end."""

    def transaction(self, kind: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE") -> AbstractContextManager[None]:
        """An immediate one is the only writer. A deferred one gives a reader one view of the ledger."""

    def get(self, key: str) -> Any:
        """From the table `meta`."""

    def put(self, key: str, value: object) -> None: ...


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL, and SQLite's functions stop at one."""
    return text.replace("\0", "\ufffd")


def blob(data: bytes) -> bytearray:
    """sqlite3 looks for an adapter for each `bytes` that it binds, which takes longer than this copy."""
    return bytearray(data)
