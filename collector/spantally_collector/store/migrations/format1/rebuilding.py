"""Writes old runs into today's ledger. Each call is stored as it stands, and its records are filed as if they had just come."""

from collections.abc import Callable, Iterable, Iterator
from typing import Final

from spantally.accounting.arrivals import Arrivals, Limits
from spantally.accounting.coverage import Coverage, adds_spend
from spantally.accounting.engine import Engine, Outcome
from spantally.accounting.filing import declared_key
from spantally.accounting.inbox import Inbox
from spantally.accounting.run import Run
from spantally.accounting.settlement import Settlement
from spantally.accounting.workspace import Workspace
from spantally.matching.aggregates import decide, mark_below
from spantally.matching.merge import MergedCall
from spantally.matching.views import MAX_NESTING, ResolvedView
from spantally.model.call import AGGREGATE, HISTORY, UNDECIDED, WAITING, WRAPPER, Call
from spantally.model.part import MIGRATION
from spantally.model.record import CALL, RESTATED, Record
from spantally.model.sums import Sums, add_by_currency
from spantally.model.times import DAY
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.migrations.format1.revisions import RevisionFinder
from spantally_collector.store.migrations.format1.runs import ConvertedRun
from spantally_collector.store.migrations.format1.structs import OldRun, sums_of
from spantally_collector.store.retention import add_totals

RECORDS_AT_ONCE: Final = 5000
ALL_AT_ONCE: Final = Limits(step_records=1 << 30)


class Rebuilder:
    def __init__(self, ledger: Ledger, config: Config, now: float, is_remembered: Callable[[bytes], bool]) -> None:
        self._ledger, self._now, self._is_remembered = ledger, now, is_remembered
        self._engine = Engine(config.rules(Problems()), Problems(), ledger)
        self._engine.reason = MIGRATION
        self._finder = RevisionFinder(self._engine)

    def add_runs(self, olds: Iterable[OldRun], note_done: Callable[[int], None]) -> None:
        batch: list[ConvertedRun] = []
        size = 0
        for old in olds:
            batch.append(ConvertedRun(old, self._is_remembered, self._finder))
            size += len(batch[-1].records) + 1
            if size >= RECORDS_AT_ONCE:
                self._store(batch)
                note_done(len(batch))
                batch, size = [], 0
        self._store(batch)
        note_done(len(batch))

    def add_running_totals(self, totals: list[Record], keeps_all: bool) -> None:
        """Unless `keeps_all`, those are left out whose own records the ledger has."""
        workspace = self._engine.workspace()
        for run in workspace.open([total.run for total in totals]):
            workspace.read_whole(run)
        known = {
            (record.run, record.end)
            for run in workspace.runs.values()
            for record in run.aggregates
            if record.view is not None and record.view.running and not record.flags & RESTATED
        }
        workspace.close()
        workspace = self._with_records([total for total in totals if keeps_all or (total.run, total.end) not in known])
        Coverage(workspace, list(self._new_views(workspace)))  # it files them by their series
        self._save(workspace)

    def add_reduced(self, totals: list[tuple[Call, Sums]]) -> None:
        """Call it after all the runs are added, since a reduced day takes no further records."""
        for call, _ in totals:
            self._finder.name_family(call)
        add_totals(self._ledger, totals)
        self._ledger.tables.put("reduced_days", sorted({*self._ledger.reduced_days(), *(call.at // DAY for call, _ in totals)}))

    def _with_records(self, records: Iterable[Record]) -> Workspace:
        workspace, inbox = self._engine.workspace(), Inbox(self._ledger.dictionary)
        for record in records:
            inbox.add(record, ALL_AT_ONCE.step_records)
        Arrivals(workspace, inbox, ALL_AT_ONCE, Problems(), False).open(list(inbox.runs))
        workspace.changes.revisits.clear()
        return workspace

    def _new_views(self, workspace: Workspace) -> Iterator[ResolvedView]:
        for run in list(workspace.runs.values()):
            yield from (workspace.resolved(run, record) for record in run.new_records if record.view is not None)

    def _store(self, batch: list[ConvertedRun]) -> None:
        workspace = self._with_records(record for converted in batch for record in converted.records)
        settlement = Settlement(workspace.changes, None)
        views = list(self._new_views(workspace))
        for converted in batch:
            for call in converted.calls:
                self._enter(workspace, converted, call)
            self._keep_credit(workspace.run(converted.old.key), converted.old)
        wrappers = self._mark_wrappers(workspace, views)
        for view in views:
            if view.record.role == CALL and view.usage is not None and "run_id" in view.labels:
                workspace.record_keys.append((declared_key(view), view.record))
        coverage = Coverage(workspace, [view for view in views if view.record.role != CALL] + wrappers)
        for key, old in {converted.old.key: converted.old for converted in batch}.items():
            run = workspace.runs[key]
            for total in coverage.aggregates_of(run):
                self._watch(workspace, run, total, coverage, old)
        for run in workspace.runs.values():
            for call in run.new_entries:
                settlement.note(call, 1)
        self._save(workspace)

    def _enter(self, workspace: Workspace, converted: ConvertedRun, call: Call) -> None:
        run = workspace.run(call.run)
        observed, ids = [], set[str]()
        for span in call.views:
            view = run.views.get(span)
            record = view.record if view is not None else converted.guests.get(span)
            if record is not None and record.view is not None:
                observed.append(view.labels if view is not None else record.labels)
                ids.update(record.view.ids)
                if record.role != CALL:
                    call.kind = AGGREGATE
                elif len(call.views) == 1:
                    call.ids = record.view.ids
        if len(call.views) > 1:
            call.ids = tuple(sorted(ids))
        self._finder.assign(call, observed)
        if call.series == WAITING:
            call.due = converted.old.due or self._now
        workspace.enter(call)

    def _keep_credit(self, run: Run, old: OldRun) -> None:
        for currency, amounts in old.credit.items():
            run.summary.credit = run.summary.credit or {}
            add_by_currency(run.summary.credit, currency, sums_of(amounts))
            run.has_new_summary = True

    def _mark_wrappers(self, workspace: Workspace, views: list[ResolvedView]) -> list[ResolvedView]:
        """A view over several successful calls is an aggregate. Format 1 worked that out afresh each time."""
        below: dict[ResolvedView, set[Call]] = {}
        for view in views:
            call, outer = workspace.runs[view.record.run].calls.get(view.record.id), view.outer
            if call is None or call.failed or view.record.role != CALL:
                continue
            for _ in range(MAX_NESTING):
                if outer is None:
                    break
                below.setdefault(outer, set()).add(call)
                outer = outer.outer
        wrappers = []
        for view, calls in below.items():
            own = workspace.call_of(workspace.runs[view.record.run], view.record.id)
            if len(calls) > 1 and not view.record.part and (own is None or len(own.views) == 1):
                wrappers.append(view)
                if own is not None:
                    own.kind, own.ids = AGGREGATE, ()
        return wrappers

    def _watch(self, workspace: Workspace, run: Run, total: ResolvedView, coverage: Coverage, old: OldRun) -> None:
        """Deciding files an aggregate under all that can change it. The verdict is used only if its run is still open."""
        merged, call = decide(total, coverage), workspace.call_of(run, total.record.id)
        total.is_pending = False
        if call is None and not total.record.part:
            is_open = not old.closed and total.record.id not in old.accounted
            if is_open and merged is not None and merged.kind == AGGREGATE:
                merged.kind = UNDECIDED
                call = self._engine.rows.row(merged, None)
                call.due = old.due or self._now
            elif total.record.role == CALL:
                merged = MergedCall(total)
                merged.kind, merged.usage, merged.claim, merged.requests = WRAPPER, None, None, 0
                call = self._engine.rows.row(merged, None)
                call.series = HISTORY
            if call is not None:
                workspace.enter(call)
        if call is not None and adds_spend(call):
            mark_below(call, total)

    def _save(self, workspace: Workspace) -> None:
        workspace.close()
        self._engine.save(Outcome(workspace, set(), set()), self._now)
