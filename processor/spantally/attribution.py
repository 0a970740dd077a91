"""What lies above each record of a run, and the labels that a call gets from there.

A dimension comes from the call's own records, else the nearest ancestor in its process, else its resource, else ancestors in
other processes. Chains are walked once and without recursion, since they can be very deep, and can be cycles.
"""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import mypyc_attr

from spantally.model.record import CALL, EVENT, NO_LABELS, PLAIN, REMOTE_PARENT, VOUCHED, Labels, Origin, Record

# How a chain of ancestors ends.
ROOT: Final = 0
REMOTE_GAP: Final = 1  # at a missing parent in another process
GAP: Final = 2


@final
@mypyc_attr(acyclic=True)
class Ancestors:
    """A record's ancestors, summed up."""

    def __init__(
        self,
        local: Labels,
        remote: Labels,
        end: int,
        crosses: bool = False,
        nearest_view: Record | None = None,
        nearest_with_usage: Record | None = None,
        missing: bytes = b"",
    ) -> None:
        self.local = local  # from those in the record's own process
        self.remote = remote
        self.end = end
        self.crosses = crosses  # the part in the record's own process is whole
        self.nearest_view = nearest_view  # unless a tool or an agent is between
        self.nearest_with_usage = nearest_with_usage  # a view or an aggregate, whatever is between
        self.missing = missing  # the id of the parent that a gap stands for
        # Siblings mostly have the same labels.
        self._last_own = NO_LABELS
        self._last_origin: Origin | None = None
        self._last_labels = NO_LABELS

    def labels_of(self, record: Record) -> Labels:
        if record.labels is not self._last_own or record.origin is not self._last_origin:
            labels = overlaid(self.remote, record.origin.labels).copy()
            labels.update(self.local)
            labels.update(record.labels)
            self._last_own, self._last_origin, self._last_labels = record.labels, record.origin, labels
        return self._last_labels

    def layers(self, record: Record) -> list[Labels]:
        """Where a record's labels come from, weakest first."""
        return [self.remote, record.origin.labels, self.local, record.labels]

    def sure_labels(self, record: Record) -> Labels:
        """Those that no ancestor still to come can change."""
        if self.crosses or self.end == ROOT:
            return self.labels_of(record)
        service = record.origin.labels.get("service")  # spans all but never name one
        return overlaid(overlaid({"service": service} if service else NO_LABELS, self.local), record.labels)


def overlaid(weaker: Labels, stronger: Labels) -> Labels:
    if not stronger or weaker is stronger:
        return weaker
    if not weaker:
        return stronger
    labels = weaker.copy()
    labels.update(stronger)
    return labels


@final
class Ancestry:
    """`records` are those of one run, by id. If they are not all there, `fetch` adds one that the store has."""

    def __init__(self, records: dict[bytes, Record], across_processes: bool) -> None:
        self._records = records
        self._across_processes = across_processes
        self.fetch: Callable[[bytes], None] | None = None
        self._below: dict[bytes, Ancestors] = {}  # what each record's children in its own process have above them
        self._cuts: set[bytes] | None = None

    def find(self, span: bytes) -> Record | None:
        record = self._records.get(span)
        if record is None and span and self.fetch is not None:
            self.fetch(span)
            return self._records.get(span)
        return record

    def above(self, record: Record) -> Ancestors:
        if not record.parent:
            return Ancestors(NO_LABELS, NO_LABELS, ROOT)
        parent = self.find(record.parent)
        if parent is None:
            is_remote = record.flags & REMOTE_PARENT != 0
            return Ancestors(NO_LABELS, NO_LABELS, REMOTE_GAP if is_remote else GAP, is_remote, missing=record.parent)
        above = self._below.get(parent.id) or self._walk(parent)
        if self._cuts is not None and record.id in self._cuts:
            return Ancestors(NO_LABELS, NO_LABELS, GAP)
        is_foreign = record.flags & VOUCHED != 0 and _has_other_tenant(record, above.labels_of(parent))
        if not is_foreign and not _is_boundary(record, parent):
            return above
        remote = above.remote | parent.origin.labels | above.local if self._across_processes and not is_foreign else NO_LABELS
        return Ancestors(NO_LABELS, remote, above.end, True, above.nearest_view, above.nearest_with_usage, above.missing)

    def is_ancestor(self, record: Record) -> bool:
        """Of a record whose ancestors have been asked for."""
        return record.id in self._below

    def _walk(self, start: Record) -> Ancestors:
        chain = [start]
        # Brent's way to notice a cycle: the walk comes back to a record that was marked at a power of two.
        marked, next_mark = start, 1
        record = self.find(start.parent)
        while record is not None and record.id not in self._below:
            if record is marked:
                self._cut_cycle(chain[next_mark - 1 :])
                return self._below.get(start.id) or self._walk(start)
            chain.append(record)
            if len(chain) == 2 * next_mark:
                marked, next_mark = record, len(chain)
            record = self.find(record.parent)
        for link in reversed(chain):
            self._below[link.id] = _through(link, self.above(link))
        return self._below[start.id]

    def _cut_cycle(self, cycle: list[Record]) -> None:
        """At its smallest id, so that the cut does not depend on where the walk began."""
        top = self._records[min([record.id for record in cycle])]
        if self._cuts is None:
            self._cuts = set()
        self._cuts.add(top.id)
        self._below[top.id] = _through(top, Ancestors(NO_LABELS, NO_LABELS, GAP))


def _has_other_tenant(record: Record, inherited: Labels) -> bool:
    """A sender that is bound to a tenant could read back whatever it inherited from another's spans."""
    return "tenant" in inherited and inherited["tenant"] != record.labels.get("tenant")


def _is_boundary(record: Record, parent: Record) -> bool:
    if record.flags & EVENT:  # an SDK's logs and traces may have different resources
        return record.origin.labels.get("service") != parent.origin.labels.get("service")
    # Logfire marks the parents of its own model calls as remote.
    if record.view is None and record.flags & REMOTE_PARENT:
        return True
    return record.origin is not parent.origin and record.origin.process != parent.origin.process


def _through(record: Record, above: Ancestors) -> Ancestors:
    view = record if record.role == CALL else above.nearest_view if record.role == PLAIN else None
    with_usage = above.nearest_with_usage if record.view is None else record
    local = overlaid(above.local, record.labels)
    return Ancestors(local, above.remote, above.end, above.crosses, view, with_usage, above.missing)
