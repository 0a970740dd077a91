"""Turns what a step has added to its runs into parts of the log, and files them under the keys by which they will be found."""

from typing import Final, final

from librt.strings import BytesWriter

from spantally.accounting.copies import instant_of
from spantally.accounting.run import Run
from spantally.accounting.workspace import Workspace
from spantally.matching import rules
from spantally.matching.aggregates import thread_of
from spantally.matching.index import IndexedView, slots_of
from spantally.matching.views import ResolvedView
from spantally.model import keys
from spantally.model.call import MODEL_CALL, Call
from spantally.model.part import Part
from spantally.model.record import CALL, EVENT, RESTATED, SHOWN_AGAIN, Record, View
from spantally.model.usage import Usage

FEW_IDLE_RECORDS: Final = 16  # in a run with calls, fewer are not worth forgetting


def response_keys(record: Record, digest: int, reach: int) -> list[int]:
    first, last = (record.start - reach) >> keys.DAY_BITS, (record.end + reach) >> keys.DAY_BITS
    if first == last:
        return [keys.make_key(keys.RESPONSE, first, digest)]
    moments = (record.start - reach, record.start + reach, record.end - reach, record.end + reach)
    return [keys.make_key(keys.RESPONSE, day, digest) for day in {moment >> keys.DAY_BITS for moment in moments}]


def declared_key(view: ResolvedView) -> int:
    size = 0 if view.view.usage is None else view.view.usage.input
    return keys.make_key(keys.DECLARED, keys.TIMELESS, keys.hash_of(f"{view.labels.get('run_id')} {size}"))


def thread_key(kind: int, thread: str, is_declared: bool, at: int) -> int:
    """A declared run is one thread at any time."""
    return keys.make_key(kind, keys.TIMELESS if is_declared else at >> keys.MINUTE_BITS, keys.hash_of(thread))


def thread_keys(kind: int, call: Call, workspace: Workspace) -> list[int]:
    """Under which a call is found by the aggregates that it may account for, or they by the call."""
    thread = thread_of(call.labels) if call.kind == MODEL_CALL and call.usage is not None else None
    found = [] if thread is None else [thread_key(kind, thread, "run_id" in call.labels, call.at)]
    for key in call.view_runs or [call.run]:
        if workspace.runs[key].summary.is_long:
            found.append(thread_key(kind, key.hex(), False, call.at))
    return found


@final
class Filing:
    def __init__(self, workspace: Workspace, part_size: int, now: float, reason: str) -> None:
        self._workspace = workspace
        self._part_size = part_size
        self._now = now
        self._reason = reason
        self._last_part = workspace.store.last_part()
        self._slots: dict[int, BytesWriter] = {}

    def file(self) -> None:
        """Completes the workspace's changes."""
        workspace, changes = self._workspace, self._workspace.changes
        runs = list(workspace.runs.values())
        for run in runs:
            if run.has_become_long:
                self._file_as_long(run)
            if run.has_new_summary and (run.summary.is_long or run.summary.credit is not None):
                changes.summaries[run.key] = run.summary
        for run in runs:
            records, entries, size = run.new_records, run.new_entries, self._part_size
            if len(records) > size or len(entries) > size:
                for first in range(0, max(len(records), len(entries)), size):
                    self._add_part(run, records[first : first + size], entries[first : first + size])
            elif records or entries:
                part = self._add_part(run, records, entries)
                if run.encoded is not None:
                    changes.encoded[part.id] = run.encoded
        changes.changed_parts = [part for part in workspace.parts.values() if part.has_changed]
        for key, record in workspace.record_keys:
            changes.keys.append(key)
            changes.keys.append(record.part)
        changes.slots = {number: views.getvalue() for number, views in self._slots.items()}

    def _put(self, key: int, part: int) -> None:
        self._workspace.changes.keys.append(key)
        self._workspace.changes.keys.append(part)

    def _add_part(self, run: Run, records: list[Record], entries: list[Call]) -> Part:
        self._last_part += 1
        part = Part(self._last_part, run.key, self._now, self._reason, records, entries)
        self._workspace.changes.new_parts.append(part)
        is_long = run.summary.is_long
        self._put(keys.run_key(keys.LONG_RUN if is_long else keys.RUN, run.key), part.id)
        for record in records:
            record.part = part.id
            if record.view is not None:
                if record.role == CALL:
                    self._file_view(run, record, record.view)
            elif not run.ancestry.is_ancestor(record) and not record.flags & RESTATED:
                part.idle_records += 1
        if (run.calls or is_long) and part.idle_records < max(FEW_IDLE_RECORDS, len(records) // 2):
            part.idle_records = 0
        if is_long:
            self._file_records(run, part)
        last_thread = 0
        for call in entries:
            call.part = part.id
            if call.is_current:
                if is_long or call.view_runs is not None:
                    self._file_views_of(call)
                for key in thread_keys(keys.THREAD, call, self._workspace):
                    if key != last_thread:
                        self._put(key, part.id)
                    last_thread = key
        return part

    def _file_view(self, run: Run, record: Record, view: View) -> None:
        resolved = run.views.get(record.id)
        self._file_counts(record, view, view.usage if resolved is None else resolved.usage)
        for text in view.ids:
            digest = keys.hash_of(text)
            if record.flags & SHOWN_AGAIN or (resolved is not None and rules.may_be_replay(resolved)):
                self._put(keys.make_key(keys.REPLAY, keys.TIMELESS, digest), record.part)
            if not record.flags & SHOWN_AGAIN:
                for key in response_keys(record, digest, 0):
                    self._put(key, record.part)

    def _file_counts(self, record: Record, view: View, usage: Usage | None) -> None:
        indexed = IndexedView(record, view, usage)
        first, last = slots_of(record)
        indexed.write(self._slot(last))
        if first != last:
            indexed.write(self._slot(first))

    def _slot(self, number: int) -> BytesWriter:
        views = self._slots.get(number)
        if views is None:
            views = BytesWriter()
            self._slots[number] = views
        return views

    def _file_records(self, run: Run, part: Part) -> None:
        for record in part.records:
            self._put(keys.span_key(keys.SPAN, run.key, record.id), part.id)
            if record.flags & EVENT:
                self._put(keys.span_key(keys.SPAN, run.key, instant_of(record)), part.id)
        for parent in {record.parent for record in part.records if record.parent}:
            self._put(keys.span_key(keys.CHILDREN, run.key, parent), part.id)

    def _file_views_of(self, call: Call) -> None:
        for place, span in enumerate(call.views):
            run = self._workspace.runs[call.run_of_view(place)]
            if run.summary.is_long:
                record = run.records.get(span)
                if record is None or record.part != call.part:
                    self._put(keys.span_key(keys.SPAN, run.key, span), call.part)
            elif run.key != call.run:
                self._put(keys.run_key(keys.RUN, run.key), call.part)

    def _file_as_long(self, run: Run) -> None:
        for part in run.parts:
            self._put(keys.run_key(keys.LONG_RUN, run.key), part.id)
            self._file_records(run, part)
        for call in run.current_calls():
            if call.part:
                self._file_views_of(call)
                for key in thread_keys(keys.THREAD, call, self._workspace):
                    self._put(key, call.part)
