"""Runs a user's own query. It can read the ledger, and nothing else: no other file, no network and no setting."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spantally_collector.errors import UserError
from spantally_collector.store.columnar.columns import literal
from spantally_collector.store.columnar.duck import ROWS_AT_ONCE
from spantally_collector.store.columnar.snapshot import Snapshot
from spantally_collector.store.columnar.views import shown


class Result(NamedTuple):
    columns: list[str]
    rows: Iterator[Sequence[Any]]


def _unique(names: Sequence[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        found.append(next(new for number in range(len(names)) if (new := f"{name}_{number}" if number else name) not in found))
    return found


def run_query(snapshot: Snapshot, text: str, dimensions: Sequence[str]) -> Result:
    """The snapshot is of no other use afterwards."""
    import duckdb

    connection = snapshot.duck.connection
    snapshot.duck.run(
        f"""CREATE VIEW calls AS {shown(snapshot, snapshot.calls(), dimensions)};
            CREATE VIEW entries AS {shown(snapshot, snapshot.entries(), dimensions)};
            SET TimeZone = 'UTC'; SET allowed_directories = [{literal(f"{snapshot.folder}/")}];
            SET enable_external_access = false; SET lock_configuration = true"""
    )

    def refusal(error: Exception) -> UserError:
        if isinstance(error, duckdb.PermissionException):
            return UserError("A query can read only the tables `calls` and `entries`, and no file or address.")
        return UserError(f"{error}\nThe tables are `calls` and `entries`. `spantally sql 'DESCRIBE calls'` lists the columns.")

    def rows() -> Iterator[Sequence[Any]]:
        try:
            while some := connection.fetchmany(ROWS_AT_ONCE):
                yield from some
        except duckdb.Error as error:
            raise refusal(error) from None

    try:
        statements = connection.extract_statements(text.encode(errors="replace").decode())
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise UserError("Give one query that only reads, such as SELECT, DESCRIBE or SUMMARIZE.")
        columns = connection.execute(statements[0]).description
        # To fetch a time with a zone, DuckDB would need pytz.
        has_zone = ["WITH TIME ZONE" in str(kind) for _, kind, *_ in columns]
        if any(has_zone):
            cells = ", ".join(f"#{place}{'::VARCHAR' * is_cast}" for place, is_cast in enumerate(has_zone, 1))
            connection.execute(f"SELECT {cells} FROM query({literal(statements[0].query)})")
        return Result(_unique([name for name, *_ in columns]), rows())
    except duckdb.Error as error:
        raise refusal(error) from None
