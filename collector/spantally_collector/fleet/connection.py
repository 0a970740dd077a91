"""Connects to the fleet's ledger, and makes its tables the first time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any, Final

from spantally_collector.config.ledger import Postgres
from spantally_collector.errors import UserError

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise UserError("ledger.postgres needs the postgres extra: pip install 'spantally[postgres]'.") from None

FORMAT: Final = 1
DEFAULTS: Final = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 15, "application_name": "spantally"}

Connection = psycopg.Connection[Any]


def settings_of(postgres: Postgres) -> dict[str, Any]:
    """Errors never quote the URL, which may hold a password."""
    try:
        if url := os.environ.get(postgres.url_env, "").strip():
            return DEFAULTS | conninfo_to_dict(url)
    except psycopg.Error:
        pass
    raise UserError("The environment variable that ledger.postgres.url_env names must be set, to a postgresql:// URL.")


def describe(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def connect(postgres: Postgres, may_create: bool = True) -> Connection:
    connection = psycopg.connect(**settings_of(postgres), autocommit=True)
    try:
        connection.execute("SET search_path = spantally")
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(0)")
            if (
                connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'spantally' AND tablename = 'format'").fetchone()
                is None
            ):
                if not may_create:
                    raise UserError("PostgreSQL has no spantally ledger yet. Start an instance with this config first.")
                connection.execute((resources.files(__package__) / "schema.sql").read_bytes())
            if connection.execute("SELECT 1 FROM format WHERE version > %s", (FORMAT,)).fetchone():
                raise UserError(
                    "The ledger in PostgreSQL was written by a newer spantally, and was left untouched. Upgrade spantally."
                )
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def connected(postgres: Postgres, read_only: bool = False) -> Iterator[Connection]:
    try:
        with connect(postgres, may_create=False) as connection:
            if read_only:
                connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
                with connection.transaction():
                    yield connection
            else:
                yield connection
    except psycopg.Error as error:
        raise UserError(f"Cannot use the fleet's ledger: {describe(error)}. --local reads this instance's alone.") from None
