"""What the forwarder asks about the ledger's parts without decoding them."""

from collections.abc import Iterator
from typing import Final

from spantally.model import keys
from spantally.model.call import UNDECIDED
from spantally.model.part import RECEIVED
from spantally_collector.store.tables import Tables

_OF_LONG_RUN: Final = "FROM keys CROSS JOIN parts ON parts.id = keys.part WHERE keys.key = ? AND parts.run = ?"


def received_runs(tables: Tables, after: int, up_to: int) -> dict[bytes, bool]:
    """The runs that live telemetry added to in this stretch of the log, and whether each got entries."""
    query = "SELECT run, marks <> '' FROM parts WHERE id > ? AND id <= ? AND reason = ?"
    runs: dict[bytes, bool] = {}
    for run, has_entries in tables.execute(query, (after, up_to, RECEIVED)).fetchall():
        runs[run] = bool(has_entries) or runs.get(run, False)
    return runs


def possibly_undecided(tables: Tables, long_run: bytes) -> Iterator[int]:
    """Its parts that are waiting, and have or had an undecided aggregate."""
    query = f"SELECT parts.id {_OF_LONG_RUN} AND due > 0 AND instr(entries, ?)"
    values = (keys.run_key(keys.LONG_RUN, long_run), long_run, f'{{"kind":{UNDECIDED}')
    return (number for (number,) in tables.execute(query, values).fetchall())


def outermost_with_calls(tables: Tables, long_run: bytes) -> list[int]:
    """Its first and its last part that has a current entry."""
    query = f"SELECT parts.id {_OF_LONG_RUN} AND instr(marks, '1') ORDER BY keys.part {{}} LIMIT 1"
    values = (keys.run_key(keys.LONG_RUN, long_run), long_run)
    return [number for order in ("ASC", "DESC") for (number,) in tables.execute(query.format(order), values).fetchall()]
