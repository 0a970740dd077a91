"""The runs that one step works on. It reads parts from the store as they are needed, and keeps track of the entries to add.

A short run is read whole. A long one is read by the span: its parts are filed under each record and each parent, so one more
call costs the same however long the run has grown.
"""

from collections.abc import Iterable
from functools import partial
from typing import final

from spantally.accounting.run import Run
from spantally.accounting.store import Changes, Store
from spantally.matching.merge import merged_labels, outermost_first
from spantally.matching.views import ResolvedView, with_habits
from spantally.model import keys
from spantally.model.call import WAITING, Call
from spantally.model.part import Part
from spantally.model.record import ACCUMULATES, CONTINUES, Labels, Record, View
from spantally.model.run_summary import Group, add_to_totals, totals_of
from spantally.model.sums import Sums
from spantally.model.usage import Usage, beyond, has_fallen


@final
class Workspace:
    def __init__(self, store: Store, across_processes: bool = True) -> None:
        self.store = store
        self.runs: dict[bytes, Run] = {}
        self.parts: dict[int, Part] = {}
        self.changes = Changes()
        self.record_keys: list[tuple[int, Record]] = []  # to file under the part that has the record, once it has one
        self._across_processes = across_processes

    def close(self) -> None:
        """Long runs point back here, and would wait for the garbage collector."""
        for run in self.runs.values():
            run.ancestry.fetch = None

    def _run(self, key: bytes) -> Run:
        run = self.runs.get(key)
        if run is None:
            run = Run(key, self._across_processes)
            self.runs[key] = run
        return run

    def run(self, key: bytes) -> Run:
        run = self.runs.get(key)
        if run is None or not run.is_open:
            self.open([key])
            return self.runs[key]
        return run

    def open(self, run_keys: Iterable[bytes]) -> list[Run]:
        """Returns those that were not open."""
        runs: list[Run] = []
        for key in run_keys:
            run = self._run(key)
            if not run.is_open:
                run.is_open = True
                runs.append(run)
        wanted = [keys.run_key(keys.RUN, run.key) for run in runs]
        found = self.store.find(wanted) if wanted else {}
        if not found:
            return runs
        stored = [(run, found[key]) for run, key in zip(runs, wanted, strict=True) if key in found]
        summaries = self.store.summaries([run.key for run, _ in stored])
        ids: list[int] = []
        for run, parts in stored:
            run.summary = summaries.get(run.key) or run.summary
            if run.summary.is_long:
                run.is_whole = False
                run.ancestry.fetch = partial(self.fetch_span, run)
            else:
                ids.extend(parts)
        self.read(ids)
        for run, _ in stored:
            if run.is_whole:
                for record in run.records.values():
                    run.summary.note(record)
        return runs

    def read(self, ids: list[int]) -> list[Part]:
        unread = [number for number in dict.fromkeys(ids) if number not in self.parts]
        for part in self.store.parts(unread) if unread else []:
            self.parts[part.id] = part
            run = self._run(part.run)
            run.parts.append(part)
            for record in part.records:
                run.add(record)
            for call in part.entries:
                if call.is_current:
                    if part.due is not None and (call.series == WAITING or call.counted is not None):
                        call.due = part.due
                    for place, view in enumerate(call.views):
                        self._run(call.run_of_view(place)).calls[view] = call
        return [self.parts[number] for number in dict.fromkeys(ids) if number in self.parts]

    def read_keys(self, wanted: Iterable[int], most: int = 0) -> list[Part]:
        found = self.store.find(list(wanted), most)
        return self.read([number for ids in found.values() for number in ids])

    def unfetched(self, run: Run, kind: int, spans: list[bytes]) -> list[int]:
        """The keys of those spans that the store has not been asked about."""
        if run.fetched is None:
            run.fetched = set()
        wanted = [key for key in dict.fromkeys([keys.span_key(kind, run.key, span) for span in spans]) if key not in run.fetched]
        run.fetched.update(wanted)
        return wanted

    def fetch(self, run: Run, kind: int, spans: list[bytes]) -> None:
        wanted = [] if run.is_whole else self.unfetched(run, kind, spans)
        if wanted:
            self.read_keys(wanted)

    def fetch_span(self, run: Run, span: bytes) -> None:
        self.fetch(run, keys.SPAN, [span])

    def read_whole(self, run: Run) -> None:
        if not run.is_whole:
            self.read_keys([keys.run_key(keys.LONG_RUN, run.key)])

    def call_of(self, run: Run, span: bytes) -> Call | None:
        if not run.is_whole and span not in run.calls:
            self.fetch_span(run, span)
        return run.calls.get(span)

    def children(self, run: Run, records: list[Record]) -> list[Record]:
        if not run.is_whole:
            self.fetch(run, keys.CHILDREN, [record.id for record in records])
        return [child for record in records for child in run.children_of(record.id)]

    def parts_with_children(self, run: Run, records: list[Record]) -> dict[bytes, list[int]]:
        """In a long run: for each record that has stored children, the parts that hold them."""
        wanted = [keys.span_key(keys.CHILDREN, run.key, record.id) for record in records]
        found = self.store.find(wanted) if wanted else {}
        return {record.id: found[key] for record, key in zip(records, wanted, strict=True) if key in found}

    def totals(self, run: Run) -> dict[Group, Sums]:
        """Of the calls that have a view in a run."""
        if run.summary.totals is not None:
            return run.summary.totals
        return totals_of(run.key, [call for call in run.current_calls() if call.is_spend()])

    def resolved(self, run: Run, record: Record) -> ResolvedView:
        """Takes a record that has a view."""
        known = run.views.get(record.id)
        if known is not None:
            return known
        first = self._resolve(run, record)
        view = first
        while True:
            above = view.above.nearest_with_usage
            if above is None:
                return first
            known = run.views.get(above.id)
            holder = known or self._resolve(run, above)
            view.holder = holder
            if view.above.nearest_view is above:
                view.outer = holder
            elif view.above.nearest_view is not None:  # with only a step's totals between
                view.outer = self.resolved(run, view.above.nearest_view)
            if known is not None:
                return first
            view = holder

    def observed_labels(self, call: Call) -> Labels:
        """What a call's records say, without lookups and overrides."""
        views: list[ResolvedView] = []
        for place, span in enumerate(call.views):
            run = self.run(call.run_of_view(place))
            record = run.ancestry.find(span)
            if record is not None and record.view is not None:
                views.append(self.resolved(run, record))
        return merged_labels(sorted(views, key=outermost_first), call.run) if views else call.labels

    def _resolve(self, run: Run, record: Record) -> ResolvedView:
        view = record.view
        assert view is not None
        usage = self._usage(run, record, view)
        if usage is not None and record.flags & ACCUMULATES:
            usage = self._growth(run, record, usage)
        resolved = ResolvedView(record, view, run.ancestry.above(record), usage)
        run.views[record.id] = resolved
        return resolved

    def _usage(self, run: Run, record: Record, view: View) -> Usage | None:
        if view.usage is None or run.summary.habits is None:
            return view.usage
        return with_habits(record, view.usage, run.summary.habits_of(view))

    def accumulating_siblings(self, run: Run, record: Record) -> list[Record]:
        """In order of time."""
        self.fetch(run, keys.CHILDREN, [record.parent])
        siblings = [other for other in run.children_of(record.parent) if other.flags & ACCUMULATES and other.view is not None]
        return sorted(siblings, key=_by_start) if record.parent else []

    def _growth(self, run: Run, record: Record, usage: Usage) -> Usage | None:
        """Some emitters give each request of a tool loop the sum so far."""
        if run.previous_siblings is None:
            run.previous_siblings = {}
        if record.parent not in run.previous_siblings:
            counted = [other for other in self.accumulating_siblings(run, record) if other.view and other.view.usage]
            run.previous_siblings[record.parent] = {counted[place].id: counted[place - 1] for place in range(1, len(counted))}
        previous = run.previous_siblings[record.parent].get(record.id)
        if previous is None or previous.view is None or not previous.flags & CONTINUES or previous.end > record.start:
            return usage
        before = self._usage(run, previous, previous.view)
        return usage if before is None or has_fallen(usage, before) else beyond(usage, before)

    def enter(self, call: Call) -> None:
        self.run(call.run).new_entries.append(call)
        self._register(call, 1)

    def remove(self, call: Call) -> None:
        """Spend that the log has gets a reversal."""
        if not call.is_current:
            return
        self._register(call, -1)
        call.is_current = False
        run = self.run(call.run)
        if not call.part:
            run.new_entries.remove(call)
            return
        self.parts[call.part].has_changed = True
        if call.is_spend():
            reversal = call.copy()
            reversal.sign, reversal.is_current = -1, False
            run.new_entries.append(reversal)

    def _register(self, call: Call, times: int) -> None:
        for place, view in enumerate(call.views):
            run = self.run(call.run_of_view(place))
            run.is_touched = True
            if times > 0:
                run.calls[view] = call
            elif run.calls.get(view) is call:
                del run.calls[view]
            totals = run.summary.totals
            if totals is not None and call.is_spend() and place == (call.view_runs or [run.key]).index(run.key):
                add_to_totals(totals, run.key, call, times)
                run.has_new_summary = True


def _by_start(record: Record) -> tuple[int, int, bytes]:
    return record.start, record.end, record.id
