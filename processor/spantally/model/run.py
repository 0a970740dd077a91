"""A run as it is stored, and the waits that decide when its calls settle."""

import sys
from dataclasses import dataclass

from msgspec import Struct

from spantally.model.call import Amounts, Call
from spantally.model.record import Context, Labels, Record

# A run's part is sealed at this size and the run goes on in a new part, so that one visit's time and memory are bounded.
MOST_RECORDS = 120_000


@dataclass(frozen=True)
class Waits:
    grace: float = 10
    remote_wait: float = 120
    max_wait: float = 3600


class Guest(Struct, array_like=True, gc=False):
    """The views of a call that were seen in another run, with the labels that they had there."""

    views: list[Record]
    labels: Labels


class Link(Struct, array_like=True, gc=False):
    """Says that a call of this run has twins in others."""

    anchor: bytes  # the smallest id of its views here
    partners: list[tuple[bytes, bytes]]  # each twin's run tag and anchor
    rule: str
    guests: list[Guest]  # the twins if the call belongs to this run; empty if it belongs to another


class Run(Struct, gc=False):
    """One part of a run. Most runs have one; another starts when records come after the earlier ones were forgotten."""

    key: bytes
    part: int = 0
    row: int | None = None  # the store's handle
    records: list[Record] = []
    calls: list[Call] = []
    links: list[Link] = []
    seen: bytes = b""  # the ids of its views and aggregates, joined; they outlive the records, to recognise a replay
    earlier: bytes = b""  # the same of earlier parts
    earlier_until: int = 0  # when their last call was answered
    ended: str | None = None  # its root's outcome, `ok` or `error`, once the root has arrived
    closed: bool = False  # its root's grace or a longer wait is over
    undecided: tuple[bytes, ...] = ()  # aggregates that will count if no call turns up before it closes
    accounted: tuple[bytes, ...] = ()  # aggregates that calls in other runs account for
    due: float | None = None  # when a wait ends
    pending: dict[str, Amounts] = {}  # by currency: what is in it and not yet in the counters
    credit: dict[str, Amounts] = {}  # by currency: what the counters got for rows that are gone
    context: Context | None = None  # the latest
    sealed: bool = False  # its records are not kept

    @property
    def tag(self) -> bytes:
        """Names this part."""
        return self.key + self.part.to_bytes(4) if self.part else self.key

    def next_part(self) -> "Run":
        until = max([self.earlier_until, *(call.at for call in self.calls)])
        return Run(self.key, self.part + 1, earlier=self.earlier + self.seen, earlier_until=until)

    def without_replays(self, records: list[Record]) -> list[Record]:
        """Those that no earlier part has counted. Its ids are only passed over, since there may be millions."""
        by_number = {int.from_bytes(record.id, sys.byteorder) for record in records}
        replayed = {number.to_bytes(8, sys.byteorder) for number in by_number.intersection(memoryview(self.earlier).cast("Q"))}
        return [record for record in records if record.id not in replayed]


class Change(Struct, gc=False):
    """A run after a visit, with what it had before."""

    run: Run
    before: list[Call]
    pending_before: dict[str, Amounts]
    excess_before: dict[str, Amounts]
    was_stored: bool = True

    def difference(self) -> tuple[list[Call], list[Call]]:
        """The calls that are gone or changed, as they were, and those that are new or changed, as they are."""
        if not self.before:
            return [], self.run.calls
        known = {call.views: call for call in self.before}
        same = {call.views for call in self.run.calls if known.get(call.views) == call}
        gone = [call for call in self.before if call.views not in same]
        return gone, [call for call in self.run.calls if call.views not in same]
