"""The ledger is a log of parts. A part holds what one step added to one run: records, and entries for the calls that changed.

Records are what was observed, and entries are what was derived from them. An entry is never overwritten: a call that changes
gets a reversal and a new entry, in a new part.
"""

from typing import Final, final

from mypy_extensions import mypyc_attr

from spantally.model.call import Call
from spantally.model.record import Record

# Why a part was written.
RECEIVED: Final = "received"
IMPORT: Final = "import"
REPRICE: Final = "reprice"
RELABEL: Final = "relabel"
MIGRATION: Final = "migration"


@final
@mypyc_attr(acyclic=True)
class Part:
    def __init__(self, id: int, run: bytes, written: float, reason: str, records: list[Record], entries: list[Call]) -> None:
        self.id = id  # its position in the log
        self.run = run
        self.written = written  # Unix seconds
        self.reason = reason
        self.records = records
        self.entries = entries
        self.due: float | None = None  # when the wait of some of its calls ends
        self.idle_records = 0  # how many of its records no call is known to need; they are forgotten in time
        self.has_changed = False  # since it was read from the store


@final
class Revisit:
    """Work that did not fit in one step: the records of a part that lie below a span whose ancestry has changed."""

    def __init__(self, run: bytes, part: int, parent: bytes, since: int, id: int = 0) -> None:
        self.run = run
        self.part = part
        self.parent = parent  # empty for all the part's records
        self.since = since  # records in this part and later ones came after the change
        self.id = id
