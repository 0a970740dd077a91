"""The format in which this version stores a ledger, and the tables that it has. store/migrations/ knows the older ones."""

import sqlite3
from collections.abc import Collection, Iterator
from importlib import resources
from typing import Final

FORMAT: Final = 2
APPLICATION_ID: Final = int.from_bytes(b"sptl")


def schema_statements(without: Collection[str] = ()) -> Iterator[str]:
    """Those of the files in schema/, for SQLite."""
    for file in sorted((resources.files(__package__) / "schema").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".sql") and file.name not in without:
            statement = ""
            for line in file.read_text(encoding="utf-8").splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    yield statement.strip()
                    statement = ""
