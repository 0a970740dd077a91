"""One run while it is being visited: its records, and the calls that they describe within it."""

from typing import Final

from msgspec import msgpack

from spantally.attribution import Ancestry
from spantally.matching.merge import Draft
from spantally.matching.within_run import match
from spantally.model.call import Call
from spantally.model.record import CALL, EVENT, VOUCHED, Record
from spantally.model.run import Run
from spantally.settings import Rules

NO_DRAFTS: Final[list[Draft]] = []


def _fullness(record: Record) -> tuple[int, int, bytes]:
    usage = record.view and record.view.usage
    content = (record.parent, record.role, record.flags, record.labels, record.origin, record.start, record.view, record.context)
    return record.end, usage.total if usage else 0, msgpack.encode(content, order="sorted")


def _supersedes(record: Record, known: Record) -> bool:
    """A span is sent again as it was, or else was sent unfinished. Which came first must not matter."""
    if (record.end, record.labels, record.view) == (known.end, known.labels, known.view):
        return False
    if record.flags & VOUCHED and record.labels.get("tenant") != known.labels.get("tenant"):
        return False
    is_reread = record.view and known.view and record.end == known.end and record.view.dialect != known.view.dialect
    return not is_reread and _fullness(record) > _fullness(known)


class Resolution:
    __slots__ = (
        "_by_view", "aggregates", "ancestry", "before", "drafts", "fresh", "has_running_totals", "prior", "root", "run", "tag",
        "with_context", "with_views",
    )  # fmt: skip

    def __init__(self, run: Run, new: list[Record], rules: Rules) -> None:
        self.run = run
        self.tag = run.tag
        self.before: list[Call] = run.calls
        self.prior: list[Call] = run.calls  # the same, but for calls that have moved to or from another run
        self._by_view: dict[bytes, Draft] | None = None
        records = self._absorb(new)
        self.ancestry = Ancestry(records, rules)

        views: list[Record] = []
        self.aggregates: list[Record] = []
        self.with_context: list[Record] = []
        self.with_views: list[bytes] = []
        self.has_running_totals = False
        self.root: Record | None = None
        for record in run.records:
            if record.view is not None:
                self.with_views.append(record.id)
                if record.role == CALL:
                    views.append(record)
                else:
                    self.aggregates.append(record)
                    self.has_running_totals |= record.view.running
            if record.context is not None:
                self.with_context.append(record)
            if not record.parent and not record.flags & EVENT and (self.root is None or record.id < self.root.id):
                self.root = record
        self.drafts = NO_DRAFTS
        if views:
            self.drafts, wrappers = match(views, self.ancestry)
            self.aggregates += wrappers

    def _absorb(self, new: list[Record]) -> dict[bytes, Record]:
        run = self.run
        if run.earlier:
            new = run.without_replays(new)
        records = {record.id: record for record in new}
        self.fresh: dict[bytes, Record] = records
        if run.records or len(records) < len(new):
            records, self.fresh = {record.id: record for record in run.records}, {}
            for record in new:
                known = records.get(record.id)
                if known is None or _supersedes(record, known):
                    records[record.id] = self.fresh[record.id] = record
            new = list(records.values())
        run.records = new
        return records

    def draft_with(self, view_id: bytes) -> Draft | None:
        if self._by_view is None:
            self._by_view = {view: draft for draft in self.drafts for view in draft.ids}
        return self._by_view.get(view_id)
