"""Reads one run from the log, a few parts at a time, so that its size does not matter."""

from collections.abc import Collection, Iterator, Sequence
from typing import Final

from spantally.model import keys
from spantally.model.part import Part
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.part_codec import COLUMNS, decode_part

PARTS_AT_ONCE: Final = 32
_WITHOUT_RECORDS: Final = COLUMNS.replace(", records", ", substr(records, 1, 0)")


def runs_starting_with(ledger: Ledger, digits: str) -> list[bytes]:
    """Takes the start of a trace id, in lower-case hex."""
    low, high = (keys.run_prefix(bytes.fromhex(digits.ljust(32, filler))) for filler in "0f")
    query = "SELECT DISTINCT parts.run FROM keys JOIN parts ON parts.id = keys.part WHERE keys.key BETWEEN ? AND ?"
    found: set[bytes] = set()
    for kind in (keys.RUN, keys.LONG_RUN):
        edges = keys.make_key(kind, low, 0), keys.make_key(kind, high, keys.LOW_MASK)
        found.update(run for (run,) in ledger.tables.execute(query, edges).fetchall() if run.hex().startswith(digits))
    return sorted(found)


def positions_of(ledger: Ledger, runs: Collection[bytes]) -> list[int]:
    """Of all the parts of these runs, and perhaps of some others, in the log's order."""
    found = ledger.find([keys.run_key(kind, run) for run in runs for kind in (keys.RUN, keys.LONG_RUN)])
    return sorted({position for positions in found.values() for position in positions})


def read_parts(ledger: Ledger, positions: Sequence[int], with_records: bool = False) -> Iterator[Part]:
    columns = COLUMNS if with_records else _WITHOUT_RECORDS
    query = f"SELECT {columns} FROM parts WHERE id IN (SELECT value FROM {{}}) ORDER BY id"
    for first in range(0, len(positions), PARTS_AT_ONCE):
        for row in ledger.tables.with_numbers(query, positions[first : first + PARTS_AT_ONCE]).fetchall():
            yield decode_part(row, ledger.dictionary)
