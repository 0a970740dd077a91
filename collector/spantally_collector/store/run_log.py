"""Reads one run from the log, a few parts at a time, so that its size does not matter."""

from collections.abc import Collection, Iterator, Sequence
from typing import Final

from spantally.model import keys
from spantally.model.part import Part
from spantally_collector.store.ledger import Ledger

PARTS_AT_ONCE: Final = 32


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
    for first in range(0, len(positions), PARTS_AT_ONCE):
        yield from ledger.parts(positions[first : first + PARTS_AT_ONCE], with_records)
