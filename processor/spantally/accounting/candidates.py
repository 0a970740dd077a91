"""Gathers the views that must be matched together: those that have changed, and all that could be one call with them.

Twins compete for partners, so the search goes on from each view that it finds. In a flood of equal calls it stops after some
hundreds of stored views, whose calls are taken whole, so that each still counts once.
"""

from typing import Final, final

from spantally.accounting.arrivals import Arrivals
from spantally.accounting.filing import declared_key, response_keys
from spantally.accounting.inbox import Inbox
from spantally.accounting.run import Run
from spantally.accounting.workspace import Workspace
from spantally.matching import rules
from spantally.matching.index import SlotsAround, TwinIndex
from spantally.matching.views import ResolvedView
from spantally.model import keys
from spantally.model.call import MODEL_CALL
from spantally.model.record import CALL, PLAIN, Record

MAX_SEARCHED: Final = 256  # stored views, beyond one for each that has changed
MAX_BELOW: Final = 1000  # a view with more nested directly in it is an aggregate
MAX_PARTS_OF_AN_ID: Final = 128
MAX_VIEWS_OF_AN_ID: Final = 64


@final
class Candidates:
    def __init__(self, workspace: Workspace, arrivals: Arrivals, inbox: Inbox, index: TwinIndex) -> None:
        self._workspace = workspace
        self._arrivals = arrivals
        self._inbox = inbox
        self._index = index
        self.views: list[ResolvedView] = []
        self.aggregates: list[ResolvedView] = []  # that have changed
        self.wrappers: list[ResolvedView] = []
        self.current_slots: set[int] = set()
        self._found: list[ResolvedView] = []  # not yet searched from
        self._searches_left = MAX_SEARCHED
        self._has_bare = False
        self._by_id: dict[str, ResolvedView] = {}
        self._by_declared_run: dict[int, ResolvedView] = {}
        self._days: list[int] | None = None
        self._has_replays = workspace.store.nearest_key(keys.first_key(keys.REPLAY), keys.last_key(keys.REPLAY)) is not None

    def gather(self) -> None:
        workspace, arrivals = self._workspace, self._arrivals
        while arrivals.dirty or self._found:
            dirty, arrivals.dirty = arrivals.dirty, []
            found, self._found = self._found, []
            searched = [view for view in found if self._needs_search(view)]
            for record in dirty:
                run = workspace.runs[record.run]
                if run.records.get(record.id) is not record:
                    continue  # another copy has replaced it
                view = workspace.resolved(run, record)
                if record.role != CALL:
                    self.aggregates.append(view)
                elif not view.is_dirty:
                    view.is_dirty = True
                    self._searches_left += 1
                    searched.append(view)
                    if not view.is_gathered:
                        self._take(run, view)
                        found.append(view)
            for view in found:
                self._follow_structure(view)
            self._search_index(searched)
            self._search_ids(searched)
            self._search_declared_runs(searched)

    def _needs_search(self, view: ResolvedView) -> bool:
        """A view that is no call's own is left out only on the strength of what a search finds."""
        self._searches_left -= 1
        earlier = view.earlier
        if self._searches_left > 0 or earlier is None or earlier.kind != MODEL_CALL or rules.may_be_replay(view):
            return True
        # It may be alone because several views could be its twin, and must not join the only one that is at hand.
        return self._has_bare and len(earlier.views) == 1 and view.usage is not None and rules.is_detached(view.record)

    def _take(self, run: Run, view: ResolvedView) -> None:
        view.is_gathered = True
        self._has_bare = self._has_bare or view.usage is None
        view.earlier = self._workspace.call_of(run, view.record.id)
        self.views.append(view)

    def _relate(self, view: ResolvedView, run: Run, record: Record | None) -> None:
        if record is None or record.role != CALL or record.view is None or record is view.record:
            return
        other = self._workspace.resolved(run, record)
        view.has_candidates = other.has_candidates = True
        if not other.is_gathered:
            self._take(run, other)
            self._found.append(other)

    def _open(self, key: bytes) -> Run:
        self._arrivals.open([key])
        return self._workspace.runs[key]

    def _follow_structure(self, view: ResolvedView) -> None:
        run = self._workspace.runs[view.record.run]
        if view.outer is not None:
            self._relate(view, run, view.outer.record)
        if run.is_new():  # all its views are gathered, and the lower ones find the upper
            return
        below = self._nested_in(run, view.record)
        if len(below) > MAX_BELOW:
            view.has_candidates = True
            self.wrappers.append(view)
        else:
            for record in below:
                self._relate(view, run, record)
        earlier = view.earlier
        if earlier is not None and len(earlier.views) > 1:
            for place, span in enumerate(earlier.views):
                home = self._open(earlier.run_of_view(place))
                self._relate(view, home, home.ancestry.find(span))

    def _nested_in(self, run: Run, record: Record) -> list[Record]:
        views: list[Record] = []
        parents = [record]
        while parents and len(views) <= MAX_BELOW:
            children = [child for child in self._workspace.children(run, parents) if child is not record]
            views.extend([child for child in children if child.role == CALL])
            parents = [child for child in children if child.role == PLAIN]
        return views

    def _search_index(self, views: list[ResolvedView]) -> None:
        self._refresh(views)
        hinted: list[tuple[ResolvedView, bytes]] = []
        for view in views:
            for hint in self._index.hints(view.record, view.view, view.usage):
                hinted.append((view, hint))
        self._arrivals.open([hint[:16] for _, hint in hinted])
        for view, hint in hinted:
            run = self._workspace.runs[hint[:16]]
            self._relate(view, run, run.ancestry.find(hint[16:]))

    def _refresh(self, views: list[ResolvedView]) -> None:
        """Another process, or this one before a restart, may have stored views that memory does not have."""
        after: dict[int, int] = {}
        for view in views:
            around = SlotsAround(view.record)
            while (near := around.next()) >= 0:
                if near not in self.current_slots:
                    self.current_slots.add(near)
                    after[near] = self._index.slot(near).last_stored
        for number, row, data in self._workspace.store.slots(after) if after else []:
            slot = self._index.slot(number)
            slot.add_stored(data)
            slot.last_stored = max(slot.last_stored, row)

    def _search_ids(self, views: list[ResolvedView]) -> None:
        wanted: list[int] = []
        for view in views:
            for text in view.view.ids:
                first = self._by_id.setdefault(text, view)
                if first is not view:
                    first.has_candidates = view.has_candidates = True
                digest = keys.hash_of(text)
                others = self._inbox.runs_with(digest, not view.record.part)
                if others:
                    self._arrivals.open(others)
                if rules.may_be_replay(view):
                    wanted.extend([keys.make_key(keys.RESPONSE, day, digest) for day in self._all_days()])
                else:
                    wanted.extend(response_keys(view.record, digest, rules.ID_REACH))
                if self._has_replays:
                    wanted.append(keys.make_key(keys.REPLAY, keys.TIMELESS, digest))
        stored: dict[str, list[Record]] = {}
        for record in self._stored_views(wanted):
            for text in record.view.ids if record.view is not None else ():
                if text in self._by_id:
                    stored.setdefault(text, []).append(record)
        self._arrivals.open([record.run for records in stored.values() for record in records[:MAX_VIEWS_OF_AN_ID]])
        for text, records in stored.items():
            view = self._by_id[text]
            for record in self._most_likely(view, records):
                run = self._open(record.run)
                self._relate(view, run, run.records.get(record.id))

    def _most_likely(self, view: ResolvedView, records: list[Record]) -> list[Record]:
        """Of many views with one id: those that are counted, and among them the nearest in time."""
        if len(records) <= MAX_VIEWS_OF_AN_ID:
            return records
        runs = self._workspace.runs
        ranks = [
            (record.id not in runs[record.run].calls, abs(record.end - view.record.end), place)
            for place, record in enumerate(records)
        ]
        return [records[rank[2]] for rank in sorted(ranks)[:MAX_VIEWS_OF_AN_ID]]

    def _all_days(self) -> list[int]:
        if self._days is None:
            self._days = self._workspace.store.days(keys.RESPONSE)
        return self._days

    def _stored_views(self, wanted: list[int]) -> list[Record]:
        parts = self._workspace.read_keys(wanted, MAX_PARTS_OF_AN_ID) if wanted else []
        return [record for part in parts for record in part.records if record.role == CALL]

    def _search_declared_runs(self, views: list[ResolvedView]) -> None:
        wanted: list[int] = []
        inputs: dict[int | None, ResolvedView] = {}
        for view in views:
            if view.usage is not None and "run_id" in view.labels:
                key = declared_key(view)
                first = self._by_declared_run.setdefault(key, view)
                if first is not view:
                    first.has_candidates = view.has_candidates = True
                inputs[view.usage.input] = view
                wanted.append(key)
                if view.is_dirty:
                    self._workspace.record_keys.append((key, view.record))
        for record in self._stored_views(wanted):
            if record.view is not None and record.view.usage is not None and record.view.usage.input in inputs:
                run = self._open(record.run)
                if run.records.get(record.id) is record:
                    seeker = self._by_declared_run.get(declared_key(self._workspace.resolved(run, record)))
                    if seeker is not None:
                        self._relate(seeker, run, record)
