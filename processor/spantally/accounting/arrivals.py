"""Adds records to their runs, and works out which views and aggregates that can have changed."""

from typing import Final, final

from spantally.accounting.copies import instant_of, supersedes
from spantally.accounting.inbox import Inbox
from spantally.accounting.run import Run
from spantally.accounting.workspace import Workspace
from spantally.model import keys
from spantally.model.call import Call
from spantally.model.part import Part, Revisit
from spantally.model.record import ACCUMULATES, EVENT, IMPORTED, RESTATED, Record
from spantally.model.times import DAY
from spantally.problems import Cause, Problems

PART_WEIGHT: Final = 4  # reading a part costs about as much as this many records

EXPIRED_DAY: Final = Cause(
    "expired_day",
    "Calls arrived for a day that retention has reduced to totals. They may be in those already, so they were not counted.",
    "Nothing is lost if they were sent or imported before. To add a backlog, raise ledger.retention before its days expire.",
)


@final
class Limits:
    """They bound a step's time and memory, and never change what is counted."""

    def __init__(self, step_records: int = 4096, short_run: int = 256, part_size: int = 512, step_parts: int = 16) -> None:
        self.step_records = step_records
        self.short_run = short_run  # a run with more records becomes long when it gets further ones
        self.part_size = part_size  # records, and entries
        self.step_parts = step_parts  # that are read because their records lie below new ones


@final
class Arrivals:
    def __init__(self, workspace: Workspace, inbox: Inbox, limits: Limits, problems: Problems, rereads: bool) -> None:
        self._workspace = workspace
        self._inbox = inbox
        self._limits = limits
        self._problems = problems
        self._rereads = rereads
        self.reduced_days = workspace.store.reduced_days()
        self._next_part = workspace.store.last_part() + 1
        self._records_left = 2 * limits.step_records
        self._parts_left = limits.step_parts
        self.taken: set[bytes] = set()  # the runs that have had records from the inbox
        self.dirty: list[Record] = []  # views and aggregates that are to be resolved
        self.orphaned: list[Call] = []  # rows of records that have been replaced

    def open(self, run_keys: list[bytes]) -> None:
        """A run that is opened takes its records from the inbox, so that no call settles with its twin waiting there."""
        for run in self._workspace.open(run_keys):
            waiting = self._inbox.runs.get(run.key)
            if waiting is not None and self._records_left > 0:
                self._records_left -= waiting.count
                self.taken.add(run.key)
                self._absorb(run, self._inbox.decode(waiting))
                if len(run.new_records) == waiting.count and not run.has_copies:
                    run.encoded = waiting

    def is_behind(self, run: Run) -> bool:
        return self._inbox.has_later(run.key) if run.key in self.taken else run.key in self._inbox.runs

    def _absorb(self, run: Run, records: list[Record]) -> None:
        workspace, summary = self._workspace, run.summary
        is_new, had_root, has_new_habit = run.is_new(), summary.root, False
        if not run.is_whole:
            events = [instant_of(record) for record in records if record.flags & EVENT]
            workspace.fetch(run, keys.SPAN, [record.id for record in records] + [record.parent for record in records] + events)
        elif not is_new and len(run.records) + len(records) + PART_WEIGHT * len(run.parts) > self._limits.short_run:
            summary.totals = workspace.totals(run)
            summary.is_long = run.has_become_long = True
        instants = {} if is_new else {instant_of(record): record for record in run.records.values() if record.flags & EVENT}
        for record in records:
            known = run.records.get(record.id)
            if known is None and instants and record.flags & EVENT:
                known = instants.get(instant_of(record))
                known = known if known is not None and known.origin.reading != record.origin.reading else None
            if known is not None and not self._replace(run, known, record):
                continue
            if self.reduced_days and record.view is not None and record.end // DAY in self.reduced_days:
                self._problems.note(EXPIRED_DAY, record.view.emitter)
                continue
            run.add(record)
            run.new_records.append(record)
            has_new_habit = summary.note(record) or has_new_habit
        if not run.new_records:
            return
        run.is_touched = run.has_new_summary = True
        run.has_new_root = summary.root != had_root
        self._mark(run.new_records)
        if not is_new:
            self._mark_related(run, has_new_habit)

    def _replace(self, run: Run, known: Record, record: Record) -> bool:
        """False if the known copy stays."""
        run.has_copies = True
        is_live = not known.flags & record.flags & IMPORTED
        is_reread = self._rereads and record.origin.reading != known.origin.reading and self._may_reread(run, known)
        if not is_reread and not supersedes(record, known):
            if is_live and known.flags & IMPORTED:
                known.flags &= ~IMPORTED
                known.arrived = record.arrived
                self._note_change(known)
                self._mark([known])
            return False
        if is_live:
            record.flags &= ~IMPORTED
        run.drop(known)
        if not known.part:
            run.new_records.remove(known)
            return True
        self._workspace.parts[known.part].records.remove(known)
        self._note_change(known)
        call = self._workspace.call_of(run, known.id)
        if call is not None:
            self.orphaned.append(call)
        # What lay above the old copy may have been counting on it.
        self._mark([other for other in run.records.values() if other.part])
        run.has_lost_spend = True
        return True

    def _may_reread(self, run: Run, known: Record) -> bool:
        """The restated views of one call hold together only among themselves."""
        if not known.flags & RESTATED:
            return True
        call = self._workspace.call_of(run, known.id)
        return call is not None and len(call.views) == 1

    def _note_change(self, record: Record) -> None:
        if record.part:
            self._workspace.parts[record.part].has_changed = True

    def _mark(self, records: list[Record]) -> None:
        for record in records:
            if record.view is not None:
                self.dirty.append(record)

    def _mark_related(self, run: Run, has_new_habit: bool) -> None:
        workspace = self._workspace
        loops = {record.parent: record for record in run.new_records if record.flags & ACCUMULATES}
        for record in loops.values():
            self._mark(workspace.accumulating_siblings(run, record))
        if not has_new_habit:
            self._mark_below(run, run.new_records, self._next_part)
            return
        self._mark(list(run.records.values()))
        if not run.is_whole:
            for ids in workspace.store.find([keys.run_key(keys.LONG_RUN, run.key)]).values():
                workspace.changes.revisits.extend([Revisit(run.key, number, b"", self._next_part) for number in ids])

    def _mark_below(self, run: Run, parents: list[Record], since: int) -> None:
        """Records that came before `since` have new ancestors. What does not fit in this step is left for later ones."""
        while parents:
            if not run.is_whole:
                self._read_children(run, parents, since)
            parents = [child for parent in parents for child in run.children_of(parent.id) if 0 < child.part < since]
            self._mark(parents)

    def _read_children(self, run: Run, parents: list[Record], since: int) -> None:
        workspace = self._workspace
        for parent, ids in workspace.parts_with_children(run, parents).items():
            for number in ids:
                if number in workspace.parts or number >= since:
                    continue
                if self._parts_left > 0:
                    self._parts_left -= 1
                    workspace.read([number])
                else:
                    workspace.changes.revisits.append(Revisit(run.key, number, parent, since))

    def revisit(self, revisit: Revisit) -> None:
        self.open([revisit.run])
        self._workspace.changes.finished_revisits.append(revisit.id)
        for part in self._workspace.read([revisit.part]):
            records = [record for record in part.records if not revisit.parent or record.parent == revisit.parent]
            self._mark(records)
            if revisit.parent:
                self._mark_below(self._workspace.run(revisit.run), records, revisit.since)

    def mark_views(self, calls: list[Call]) -> None:
        spans: dict[bytes, list[bytes]] = {}
        for call in calls:
            for place, view in enumerate(call.views):
                spans.setdefault(call.run_of_view(place), []).append(view)
        self.open(list(spans))
        for key, ids in spans.items():
            run = self._workspace.run(key)
            self._workspace.fetch(run, keys.SPAN, ids)
            self._mark([run.records[span] for span in ids if span in run.records])

    def wake(self, parts: list[Part]) -> None:
        """Takes parts in which some wait is over."""
        for part in parts:
            part.has_changed = True
        self.mark_views([call for part in parts for call in part.entries if call.is_current and call.due])
