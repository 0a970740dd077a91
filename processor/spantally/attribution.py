"""What lies above each record of a run, and the labels that a call gets from there.

A dimension comes from the call's own records, else the nearest ancestor in its process, else its resource, else ancestors in
other processes. Chains are walked once and without recursion, since they can be very deep, and can be cycles.
"""

from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct

from spantally.model.lookups import look_up
from spantally.model.record import CALL, EVENT, PLAIN, REMOTE_PARENT, Labels, Record
from spantally.settings import Rules

# How a chain of ancestors ends.
ROOT: Final = 0
REMOTE_GAP: Final = 1  # at a missing parent in another process
GAP: Final = 2

NO_LABELS: Final[Labels] = {}
# Relations between views are followed this far up.
MOST_STEPS: Final = 32


class Line(Struct, gc=False):
    """A record's ancestors, summed up."""

    local: Labels
    remote: Labels
    end: int
    crosses: bool = False  # the part in the record's own process is whole
    view: Record | None = None  # the nearest view above, unless a tool or an agent is between
    holder: Record | None = None  # the nearest view or aggregate above, whatever is between
    missing: bytes = b""  # the id of the parent that a gap stands for


AT_ROOT: Final = Line(NO_LABELS, NO_LABELS, ROOT)
AT_CUT: Final = Line(NO_LABELS, NO_LABELS, GAP)


class Ancestry:
    __slots__ = ("_below", "_cuts", "has_cycles", "records", "rules")

    def __init__(self, records: dict[bytes, Record], rules: Rules) -> None:
        self.records = records
        self.rules = rules
        self._below: dict[bytes, Line] = {}  # what each record's children in its own process have above them
        self._cuts: set[bytes] = set()
        self.has_cycles = False

    def above(self, record: Record) -> Line:
        parent = self.records.get(record.parent)
        if parent is None:
            if not record.parent:
                return AT_ROOT
            is_remote = bool(record.flags & REMOTE_PARENT)
            return Line(NO_LABELS, NO_LABELS, REMOTE_GAP if is_remote else GAP, is_remote, missing=record.parent)
        line = self._below.get(parent.id) or self._walk(parent)
        if self.has_cycles and record.id in self._cuts:
            return AT_CUT
        if (parent.origin is record.origin and not record.flags & REMOTE_PARENT) or not _is_boundary(record, parent):
            return line
        remote = line.remote | parent.origin.labels | line.local if self.rules.across_processes else NO_LABELS
        return Line(NO_LABELS, remote, line.end, True, line.view, line.holder, line.missing)

    def _walk(self, start: Record) -> Line:
        records, below = self.records, self._below
        chain = {start.id: start}
        record = records.get(start.parent)
        while record is not None and record.id not in below:
            if record.id in chain:
                self._cut_cycle(list(chain.values()), record)
                return below.get(start.id) or self._walk(start)
            chain[record.id] = record
            record = records.get(record.parent)
        for record in reversed(chain.values()):
            line = below[record.id] = _through(record, self.above(record))
        return line

    def _cut_cycle(self, chain: list[Record], again: Record) -> None:
        """At its smallest id, so that the cut does not depend on where the walk began."""
        top = min(chain[[record.id for record in chain].index(again.id) :], key=lambda record: record.id)
        self.has_cycles = True
        self._cuts.add(top.id)
        self._below[top.id] = _through(top, AT_CUT)

    def nesting(self, record: Record) -> Iterator[Record]:
        """The views that a record is nested in, nearest first."""
        for _ in range(MOST_STEPS):
            if (view := self.above(record).view) is None:
                return
            yield (record := view)

    def holders(self, record: Record) -> Iterator[Record]:
        """The views and aggregates above a record, nearest first."""
        while (holder := self.above(record).holder) is not None:
            yield (record := holder)

    def labels(self, views: Sequence[Record], lines: Sequence[Line] = ()) -> Labels:
        """Of a call whose views are given outermost first."""
        labels: Labels = {}
        for layer in layers(views, lines or list(map(self.above, views))):
            if layer:
                labels |= layer
        return look_up(labels, self.rules.lookups) if self.rules.lookups else labels

    def sure_labels(self, views: Sequence[Record]) -> Labels:
        """Those that no ancestor still to come can change."""
        labels: Labels = {}
        for view in views:
            line = self.above(view)
            labels |= self.labels([view]) if line.crosses or line.end == ROOT else line.local | view.labels
            if "service" in view.origin.labels:  # spans all but never name one
                labels.setdefault("service", view.origin.labels["service"])
        return look_up(labels, self.rules.lookups)


def layers(views: Sequence[Record], lines: Sequence[Line]) -> Sequence[Labels]:
    """Where a call's labels come from, weakest first: other processes, resources, ancestors, and its own records."""
    if len(views) == 1:
        return lines[0].remote, views[0].origin.labels, lines[0].local, views[0].labels
    each = [layers([view], [line]) for view, line in zip(views, lines, strict=True)]
    return [layer for rank in zip(*reversed(each), strict=True) for layer in rank]


def _is_boundary(record: Record, parent: Record) -> bool:
    if record.flags & EVENT:  # an SDK's logs and traces may have different resources
        return record.origin.labels.get("service") != parent.origin.labels.get("service")
    # Logfire marks the parents of its own model calls as remote.
    return record.origin.process != parent.origin.process or (record.view is None and bool(record.flags & REMOTE_PARENT))


def _through(record: Record, line: Line) -> Line:
    role, own, local = record.role, record.labels, line.local
    if own and own is not local:
        local = local | own if local else own
    view = record if role == CALL else line.view if role == PLAIN else None
    return Line(local, line.remote, line.end, line.crosses, view, line.holder if record.view is None else record, line.missing)
