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
    parts: set[int] = set()
    for kind in (keys.RUN, keys.LONG_RUN):
        parts |= ledger.keys.parts_between(keys.make_key(kind, low, 0), keys.make_key(kind, high, keys.LOW_MASK))
    return sorted(run for run in runs_of(ledger, parts) if run.hex().startswith(digits))


def runs_of(ledger: Ledger, positions: Collection[int]) -> set[bytes]:
    rows = ledger.tables.with_numbers("SELECT run FROM parts WHERE id IN (SELECT value FROM {})", positions)
    return {run for (run,) in rows.fetchall()}


def positions_of(ledger: Ledger, runs: Collection[bytes]) -> list[int]:
    """Of all the parts of these runs, and perhaps of some others, in the log's order."""
    found = ledger.find([keys.run_key(kind, run) for run in runs for kind in (keys.RUN, keys.LONG_RUN)])
    return sorted({position for positions in found.values() for position in positions})


def read_parts(ledger: Ledger, positions: Sequence[int], with_records: bool = False) -> Iterator[Part]:
    for first in range(0, len(positions), PARTS_AT_ONCE):
        yield from ledger.parts(positions[first : first + PARTS_AT_ONCE], with_records)
