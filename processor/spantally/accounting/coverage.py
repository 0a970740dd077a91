"""Finds the aggregates that a step can have changed, and reads the calls around them."""

from typing import Final, final

from spantally.accounting.filing import thread_key, thread_keys
from spantally.accounting.run import Run
from spantally.accounting.running_totals import RunningTotals
from spantally.accounting.workspace import Workspace
from spantally.matching.aggregates import Surroundings, mark_below, thread_of
from spantally.matching.views import ResolvedView
from spantally.model import keys
from spantally.model.call import AGGREGATE, MODEL_CALL, UNDECIDED, Call
from spantally.model.record import CALL, TRUSTED_TOTAL, Record

# Of a long run, what lies below an aggregate is read only this far, once a call with usage is among it.
MAX_BELOW: Final = 20_000
MAX_PARTS_OF_A_MINUTE: Final = 256


def adds_spend(call: Call) -> bool:
    return call.is_spend() or call.kind == UNDECIDED


def _depth(total: ResolvedView, depths: dict[bytes, int]) -> int:
    chain: list[bytes] = []
    view: ResolvedView | None = total
    while view is not None and view.record.id not in depths:
        chain.append(view.record.id)
        view = view.holder
    depth = 0 if view is None else depths[view.record.id]
    for span in reversed(chain):
        depth += 1
        depths[span] = depth
    return depth


@final
class Coverage(Surroundings):
    def __init__(self, workspace: Workspace, changed: list[ResolvedView]) -> None:
        """`changed` are the aggregates and wrappers that are new, or whose ancestors are."""
        self._workspace = workspace
        self._running_totals = RunningTotals(workspace, [total for total in changed if total.view.running])
        self._entered: dict[str, list[Call]] | None = None
        for total in changed + self._running_totals.affected():
            self._add(total)

    def _add(self, total: ResolvedView) -> None:
        if not total.is_pending:
            total.is_pending = True
            run = self._workspace.runs[total.record.run]
            run.pending_aggregates.append(total)
            run.is_touched = True

    def _add_if_aggregate(self, run: Run, record: Record) -> None:
        if record.view is not None:
            call = self._workspace.call_of(run, record.id) if record.role == CALL else None
            if record.role != CALL or (call is not None and call.kind != MODEL_CALL):
                self._add(self._workspace.resolved(run, record))

    def wake_watchers(self, changed_calls: list[Call]) -> None:
        workspace = self._workspace
        if changed_calls and workspace.store.nearest_key(keys.first_key(keys.WATCH), keys.last_key(keys.WATCH)) is not None:
            for part in workspace.read_keys({key for call in changed_calls for key in thread_keys(keys.WATCH, call, workspace)}):
                run = workspace.run(part.run)
                for record in part.records:
                    self._add_if_aggregate(run, record)

    def aggregates_of(self, run: Run) -> list[ResolvedView]:
        """Those to decide, innermost first, each knowing the calls below it."""
        workspace = self._workspace
        if run.is_whole:
            for record in run.aggregates:
                self._add(workspace.resolved(run, record))
            if run.parts:
                for span, call in run.calls.items():
                    if call.kind != MODEL_CALL and span in run.records:
                        self._add(workspace.resolved(run, run.records[span]))
        else:
            self._add_above_changes(run)
            self._read_below(run)
        totals = run.pending_aggregates
        if not totals:
            return totals
        for span, call in list(run.calls.items()):
            own = run.records.get(span)
            if own is not None and own.view is not None and adds_spend(call):
                view = workspace.resolved(run, own)
                if not view.is_pending:
                    mark_below(call, view)
        if len(totals) == 1:
            return totals
        depths: dict[bytes, int] = {}
        order = sorted([(-_depth(total, depths), total.record.end, total.record.id) for total in totals])
        return [run.views[rank[2]] for rank in order]

    def _add_above_changes(self, run: Run) -> None:
        """A further call changes nothing for an aggregate that adds nothing."""
        seen: set[bytes] = set()
        for view in [view for view in run.views.values() if view.is_gathered or view.is_pending]:
            holder = view.holder
            while holder is not None and holder.record.id not in seen:
                record = holder.record
                seen.add(record.id)
                has_row = self._workspace.call_of(run, record.id) is not None
                if has_row or run.has_lost_spend or view.is_pending or record.flags & TRUSTED_TOTAL:
                    self._add_if_aggregate(run, record)
                holder = holder.holder

    def _read_below(self, run: Run) -> None:
        read: set[bytes] = set()
        for total in list(run.pending_aggregates):
            if total.record.id not in read:
                total.is_partly_read = not self._read_subtree(run, total.record, read)

    def _read_subtree(self, run: Run, top: Record, read: set[bytes]) -> bool:
        """Depth first and a part at a time, so that it can stop early. False if it did."""
        workspace = self._workspace
        size, has_usage = 0, False
        stack = [(top, number) for number in workspace.parts_with_children(run, [top]).get(top.id, [0])]
        while stack:
            if size > MAX_BELOW and has_usage and not top.flags & TRUSTED_TOTAL:
                return False
            parent, number = stack.pop()
            workspace.read([number] if number else [])
            children = [child for child in run.children_of(parent.id) if child.id not in read and child is not top]
            workspace.fetch(run, keys.SPAN, [child.id for child in children if child.view is not None])
            below = workspace.parts_with_children(run, children)
            for child in children:
                read.add(child.id)
                call = run.calls.get(child.id)
                has_usage = has_usage or (call is not None and call.usage is not None and call.kind == MODEL_CALL)
                self._add_if_aggregate(run, child)
                stack.extend([(child, number) for number in below.get(child.id, [0])])
            size += len(children)
        return True

    def views_of(self, call: Call, run: bytes) -> list[ResolvedView]:
        home = self._workspace.runs[run]
        records = [home.ancestry.find(span) for place, span in enumerate(call.views) if call.run_of_view(place) == run]
        return [self._workspace.resolved(home, record) for record in records if record is not None and record.view is not None]

    def total_before(self, total: ResolvedView) -> ResolvedView | None:
        return self._running_totals.before(total)

    def calls_in_run(self, total: ResolvedView, since: int, until: int) -> list[Call]:
        run = self._workspace.runs[total.record.run]
        if run.summary.is_long:
            self._read_thread(total, run.key.hex(), False, since, until)
        return [call for call in run.current_calls() if adds_spend(call) and not self._is_pending(run, call)]

    def _is_pending(self, run: Run, call: Call) -> bool:
        view = run.views.get(call.views[0]) if call.kind == AGGREGATE or call.kind == UNDECIDED else None
        return view is not None and view.is_pending

    def calls_in_thread(self, total: ResolvedView, since: int, until: int) -> list[Call]:
        thread = thread_of(total.labels) or ""
        stored = self._read_thread(total, thread, "run_id" in total.labels, since, until)
        if self._entered is None:
            self._entered = {}
            for run in self._workspace.runs.values():
                for call in run.new_entries:
                    self._entered.setdefault(thread_of(call.labels) or "", []).append(call)
        return [call for call in stored + self._entered.get(thread, []) if call.is_current and thread_of(call.labels) == thread]

    def _read_thread(self, total: ResolvedView, thread: str, is_declared: bool, since: int, until: int) -> list[Call]:
        """From then on, a change to these calls wakes the aggregate."""
        minutes = range(since >> keys.MINUTE_BITS, (until >> keys.MINUTE_BITS) + 1)
        times = [since] if is_declared else [minute << keys.MINUTE_BITS for minute in minutes]
        for at in times:
            self._workspace.record_keys.append((thread_key(keys.WATCH, thread, is_declared, at), total.record))
        wanted = [thread_key(keys.THREAD, thread, is_declared, at) for at in times]
        return [
            call
            for part in self._workspace.read_keys(wanted, 0 if is_declared else MAX_PARTS_OF_A_MINUTE)
            for call in part.entries
        ]
