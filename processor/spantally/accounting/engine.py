"""The accounting as its users see it: add records, and resolve them into a store, a step at a time."""

from collections.abc import Callable
from typing import final

from spantally.accounting.arrivals import Arrivals, Limits
from spantally.accounting.candidates import Candidates
from spantally.accounting.counters import Counters
from spantally.accounting.filing import Filing
from spantally.accounting.inbox import Inbox
from spantally.accounting.revisions import Revisions
from spantally.accounting.rows import RowMaker
from spantally.accounting.settlement import Settlement
from spantally.accounting.step import Step
from spantally.accounting.store import Changes, Store
from spantally.accounting.waits import Timer
from spantally.accounting.workspace import Workspace
from spantally.matching.index import TwinIndex
from spantally.model.call import WAITING, Call
from spantally.model.part import RECEIVED, Revisit
from spantally.model.record import CALL, Record
from spantally.problems import Problems
from spantally.settings import Rules


@final
class Work:
    """What one step is to do."""

    def __init__(
        self,
        runs: list[bytes] | None = None,
        due: list[int] | None = None,
        revisits: list[Revisit] | None = None,
        is_final: bool = False,
    ) -> None:
        self.runs = runs or []  # whose records in the inbox are to be resolved
        self.due = due or []  # parts in which a wait is over
        self.revisits = revisits or []
        self.is_final = is_final  # no wait is kept
        # Rows that another ledger has for these records, by each view's run and id. New rows keep their prices and lookups.
        self.precedents: dict[bytes, Call] = {}

    def halves(self) -> list["Work"]:
        """Empty if it cannot be divided."""
        runs, due, revisits, is_final = self.runs, self.due, self.revisits, self.is_final
        if len(runs) + len(due) + len(revisits) <= 1:
            return []
        if (runs and (due or revisits)) or (due and revisits):
            kinds = [Work(runs, None, None, is_final), Work(None, due, None, is_final), Work(None, None, revisits, is_final)]
            return [work for work in kinds if work.runs or work.due or work.revisits]
        return [Work(runs[first::2], due[first::2], revisits[first::2], is_final) for first in (0, 1)]


@final
class Outcome:
    def __init__(self, workspace: Workspace, taken: set[bytes], current_slots: set[int]) -> None:
        self.workspace = workspace
        self.changes: Changes = workspace.changes
        self.taken = taken
        self.current_slots = current_slots


@final
class Engine:
    """A step is `resolve`, then `save` in the same transaction, and `confirm` once that has been committed."""

    def __init__(self, rules: Rules, problems: Problems, store: Store, started: float = 0.0, revisions: Revisions | None = None):
        self.store = store
        self.inbox = Inbox(store.dictionary)
        self.limits = Limits()
        self.counters: Counters | None = None  # only the service has them
        self.has_counters = True  # false for a ledger that no service's counters follow
        self.reason = RECEIVED
        self.rereads = False  # records that were stored under other settings are replaced
        self._problems = problems
        self._started = started
        self._index = TwinIndex()
        self.rules = rules
        self.revisions = revisions or Revisions(rules, store)
        self.rows = RowMaker(self.revisions)
        self.timer = Timer(rules, self.rows.lookups, started)

    def reconfigure(self, rules: Rules, revisions: Revisions) -> None:
        self.rules = rules
        self.revisions = revisions
        self.rows = RowMaker(revisions)
        self.timer = Timer(rules, self.rows.lookups, self._started)

    def add(self, records: list[Record]) -> None:
        for record in records:
            self.inbox.add(record, self.limits.step_records)
            view = record.view
            if view is not None and record.role == CALL:
                self._index.add(record, view, view.usage)

    def workspace(self) -> Workspace:
        return Workspace(self.store, self.rules.across_processes)

    def resolve(self, work: Work, now: float) -> Outcome:
        """Works out the new rows, and gives the counters their growth. The store is only read."""
        workspace = self.workspace()
        try:
            arrivals = Arrivals(workspace, self.inbox, self.limits, self._problems, self.rereads)
            arrivals.open(work.runs)
            for revisit in work.revisits:
                arrivals.revisit(revisit)
            due = workspace.read(work.due)
            arrivals.wake(due)
            settlement = Settlement(workspace.changes, self.counters)
            step = Step(workspace, arrivals, self.rows, self.timer, settlement, self._problems, now)
            step.has_counters, step.is_final, step.precedents = self.has_counters, work.is_final, work.precedents
            step.oldest_unseen = self.inbox.oldest(arrivals.taken)
            candidates = Candidates(workspace, arrivals, self.inbox, self._index)
            step.resolve(candidates, self.rules.pricer)
            step.settle_left_over(due)
            self._follow_runs(workspace, now)
        finally:
            workspace.close()
        return Outcome(workspace, arrivals.taken, candidates.current_slots)

    def _follow_runs(self, workspace: Workspace, now: float) -> None:
        for run in workspace.runs.values():
            if self.counters is not None and run.summary.context is not None:
                for record in run.new_records:
                    if record.context is not None:
                        labels = self.rows.lookups.apply(run.ancestry.above(record).labels_of(record), record.end)
                        self.counters.observe(labels, record.context, record.end)
            if run.has_new_root and not run.is_new():
                # Calls that are not below the root have waited for it too.
                due = max(now, run.summary.root_arrived + self.timer.grace)
                if not run.is_whole:
                    workspace.changes.hastened[run.key] = due
                for part in run.parts:
                    for call in part.entries:
                        if call.due > due and call.series == WAITING:
                            call.due, part.has_changed = due, True

    def amend(self, parts: list[int], change: Callable[[Call, Workspace], Call | None]) -> Outcome:
        """Replaces each call of these parts by what `change` makes of it, if anything. The counters keep what they had."""
        workspace = self.workspace()
        settlement = Settlement(workspace.changes, None)
        for call in [call for part in workspace.read(parts) for call in part.entries if call.is_current and call.is_spend()]:
            changed = change(call, workspace)
            if changed is not None:
                settlement.note(call, -1)
                changed.series, changed.due = call.series, call.due
                if call.counted is not None:
                    changed.counted = call.counted.copy()
                    changed.counted.cost = changed.cost
                settlement.note(changed, 1)
                workspace.remove(call)
                workspace.enter(changed)
        workspace.close()
        return Outcome(workspace, set(), set())

    def save(self, outcome: Outcome, now: float) -> None:
        changes = outcome.changes
        Filing(outcome.workspace, self.limits.part_size, now, self.reason).file()
        for part in changes.new_parts + changes.changed_parts:
            part.due = self.timer.next_due(part.entries)
        changes.revisions = self.revisions.texts
        self.store.save(changes)

    def confirm(self, outcome: Outcome) -> None:
        self.inbox.remove(outcome.taken)
        for number in outcome.changes.slots:
            if number in outcome.current_slots:  # memory has had these views since they arrived
                self._index.slot(number).last_stored = outcome.changes.new_parts[-1].id
        self._index.trim(self.inbox.oldest())

    def step(self, work: Work, now: float) -> Outcome:
        """For a store that has no transactions."""
        outcome = self.resolve(work, now)
        self.save(outcome, now)
        self.confirm(outcome)
        return outcome
