"""The ledger's tables in PostgreSQL. psycopg is an extra, so import this only when a fleet is configured.

Nothing outlives a transaction: no setting, lock, cursor or prepared statement. So PgBouncer may stand between, in any mode.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any, Final, Literal, Self

import msgspec

from spantally_collector.config.ledger import Postgres
from spantally_collector.errors import UserError
from spantally_collector.store.formats import APPLICATION_ID, FORMAT

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.types.array import ListBinaryDumper
except ImportError:
    raise UserError("ledger.postgres needs the postgres extra: pip install 'spantally[postgres]'.") from None

SCHEMA: Final = "spantally"
APPLICATION: Final = f"spantally (format {FORMAT})"
DEFAULTS: Final = {
    "connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 15, "application_name": APPLICATION,
    "client_encoding": "UTF8",
}  # fmt: skip
# The ledger's SQL is written for loops over indexes, which is how SQLite runs it. Statistics lag behind a table that grows fast.
_PLANS_OFF: Final = ("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "jit")
_SETTINGS: Final = f"SET LOCAL search_path = {SCHEMA}; " + "".join(f"SET LOCAL {name} = off; " for name in _PLANS_OFF)
_BEGIN: Final = {
    "DEFERRED": f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}",
    # A writer that freezes must not keep the others out.
    "IMMEDIATE": f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS} SET LOCAL idle_in_transaction_session_timeout = '60s'; "
    f"SELECT pg_advisory_xact_lock({APPLICATION_ID}, 0); ",
}
_PLACEHOLDER_OR_TEXT: Final = re.compile(r"\?|'[^']*'")
_KEY_OF_TOTALS: Final = ("ON CONFLICT (hour, basis, labels)", "ON CONFLICT (hour, basis, hashtextextended(labels, 0))")
_ARRAY_TYPES: Final = {int: "bigint", float: "float8", str: "text", bytes: "bytea", bytearray: "bytea"}

Error = psycopg.Error


def settings_of(postgres: Postgres) -> dict[str, Any]:
    """Errors never quote the URL, which may hold a password."""
    with suppress(psycopg.Error):
        if url := os.environ.get(postgres.url_env, "").strip():
            return DEFAULTS | conninfo_to_dict(url)
    raise UserError("The environment variable that ledger.postgres.url_env names must be set, to a postgresql:// URL.")


def describe(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def is_outage(error: BaseException) -> bool:
    """False if it is the data that PostgreSQL refuses, so that another try cannot help."""
    refusals = (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.ProgramLimitExceeded)
    return isinstance(error, psycopg.Error) and not isinstance(error, refusals)


def newer_format(version: int) -> UserError:
    return UserError(
        f"The ledger in PostgreSQL was written by a newer spantally (format {version}; this one reads up to {FORMAT}) and was "
        "left untouched. Upgrade spantally."
    )


@lru_cache(512)
def _translated(statement: str) -> bytes:
    places, statement = count(1), statement.replace(*_KEY_OF_TOTALS)
    return _PLACEHOLDER_OR_TEXT.sub(lambda found: f"${next(places)}" if found[0] == "?" else found[0], statement).encode()


def _number_array(numbers: Collection[object]) -> str:
    """Many times quicker than psycopg's own way."""
    return f"{{{msgspec.json.encode(numbers)[1:-1].decode()}}}"


def _column(values: Sequence[object]) -> tuple[str, object]:
    """Its type, and its values as one parameter."""
    kinds = set(map(type, values)) - {type(None)}
    kind = float if float in kinds else next(iter(kinds), int)
    return _ARRAY_TYPES[kind], _number_array(values) if kind in (int, float) else list(values)


class PostgresTables:
    def __init__(self, postgres: Postgres) -> None:
        self.on_rollback: list[Callable[[], None]] = []
        self.now = 0.0  # on the server's clock, when the latest transaction began. It is the one clock of a fleet.
        self._meta: dict[str, str | None] | None = None  # what the open transaction has read or written
        self._connection = psycopg.connect(
            **settings_of(postgres), autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor
        )
        self._connection.adapters.register_dumper(list, ListBinaryDumper)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @property
    def encoding(self) -> str | None:
        return self._connection.info.parameter_status("server_encoding")

    def run_script(self, script: str) -> Any:
        """Statements without values, inside a transaction or outside any. Returns the cursor of the last."""
        cursor = self._connection.execute(script.encode())
        while cursor.nextset():
            pass
        return cursor

    @contextmanager
    def transaction(self, kind: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE", checks_format: bool = True) -> Iterator[None]:
        """Immediate ones take turns, over the whole fleet. A newer spantally may have migrated the tables since the last."""
        version = "(SELECT version FROM format)" if checks_format else FORMAT
        try:
            begun = self.run_script(f"{_BEGIN[kind]} SELECT {version}, extract(epoch FROM clock_timestamp())::float8")
            found, self.now = begun.fetchone()
            if found > FORMAT:
                raise newer_format(found)
            self._meta = {}
            yield
            self.run_script("COMMIT")
        except BaseException:
            with suppress(psycopg.Error):
                self._connection.rollback()
            for forget in self.on_rollback:
                forget()
            raise
        finally:
            self._meta = None

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Any:
        if self._meta is None:
            with self.transaction("DEFERRED" if statement.lstrip().startswith(("SELECT", "WITH")) else "IMMEDIATE"):
                return self.execute(statement, values)
        return self._connection.execute(_translated(statement), values, binary=True)

    def select_in(self, query: str, keys: Iterable[object]) -> Iterator[Any]:
        if wanted := list(keys):
            kind, array = _column(wanted)
            yield from self.execute(query.format(f"SELECT unnest(?::{kind}[])"), (array,)).fetchall()

    def with_numbers(self, statement: str, numbers: Collection[int], values: Sequence[Any] = ()) -> Any:
        return self.execute(statement.format("numbers(?::bigint[])"), (_number_array(numbers), *values))

    def insert_flat(self, statement: str, width: int, values: Sequence[object]) -> None:
        if values:
            kinds, arrays = zip(*(_column(values[first::width]) for first in range(width)), strict=True)
            rows = f"SELECT * FROM unnest({', '.join(f'?::{kind}[]' for kind in kinds)})"
            self.execute(statement.replace("VALUES {}", rows), arrays)

    def get(self, key: str) -> Any:
        known = {} if self._meta is None else self._meta
        if key not in known:
            row = self.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
            known[key] = row[0] if row else None
        return msgspec.json.decode(known[key] or "null")

    def put(self, key: str, value: object) -> None:
        text = msgspec.json.encode(value).decode()
        self.execute("INSERT INTO meta VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value", (key, text))
        if self._meta is not None:
            self._meta[key] = text
