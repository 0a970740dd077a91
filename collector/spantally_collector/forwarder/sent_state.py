"""Gathers, within one transaction, what the ledger says of some runs and what has been forwarded of them already."""

from collections.abc import Collection
from typing import final

from spantally.accounting.inbox import Inbox
from spantally.accounting.run import Run
from spantally.accounting.workspace import Workspace
from spantally.annotations.notes import Notes, Sent
from spantally.annotations.span_ids import SpanIds
from spantally.model import keys
from spantally.model.call import UNDECIDED, WAITING, Call
from spantally_collector.forwarder.recent_runs import RecentRuns
from spantally_collector.store import run_parts
from spantally_collector.store import sent as sent_table
from spantally_collector.store.database import Database


@final
class SentState:
    def __init__(self, database: Database, workspace: Workspace, recent: RecentRuns) -> None:
        recent.check(workspace.store.last_part(), database.get("erased") or 0)
        self._database = database
        self._recent = recent
        self._runs: dict[bytes, Run] = {}
        self.workspace = workspace
        self.notes: dict[bytes, Notes] = {}
        self.sent: dict[bytes, Sent] = {}  # also of the runs that those in `notes` share calls with

    def open(self, run_keys: Collection[bytes]) -> None:
        new = [key for key in run_keys if key not in self.notes]
        self._load_sent(new)
        unread: list[bytes] = []
        for key in new:
            recent = self._recent.get(key)
            if recent is None:
                unread.append(key)
            else:
                self._add(recent.run)
        if unread:
            self.workspace.open(unread)
            for key in unread:
                run = self.workspace.run(key)
                self._add(run)
                self._recent.keep_read(run, self.sent[key])

    def _add(self, run: Run) -> None:
        sent = self.sent[run.key]
        sent.has_calls = len(run.calls) > 0 or run.summary.is_long
        self._runs[run.key] = run
        self.notes[run.key] = Notes(run.calls, run.summary, sent)

    def _load_sent(self, run_keys: list[bytes]) -> None:
        unread: list[bytes] = []
        for key in run_keys:
            if key not in self.sent:
                recent = self._recent.get(key)
                if recent is None or recent.sent is None:
                    unread.append(key)
                else:
                    self.sent[key] = recent.sent
        if unread:
            stored = sent_table.load(self._database, unread)
            for key in unread:
                self.sent[key] = stored.get(key) or Sent(key)

    def gather(self, ids: SpanIds) -> None:
        """All that correcting these spans needs."""
        self.open(ids.by_run)
        self._fetch_spans(ids.by_run)
        for key in ids.rooted:
            if not self.sent[key].has_root:
                self.add_totals(key)
                self.find_undecided(key)

    def _fetch_spans(self, spans: dict[bytes, list[bytes]]) -> None:
        """Reads their calls, and what has left of all those calls' views."""
        other_views: dict[bytes, list[bytes]] = {}
        for key, ids in spans.items():
            run, is_long = self._runs[key], self.sent[key].is_long
            self.workspace.fetch(run, keys.SPAN, ids)
            self.fetch_sent(key, ids)
            for span in ids:
                call = run.calls.get(span)
                if call is not None and len(call.views) > 1 and (is_long or call.view_runs is not None):
                    for place, view in enumerate(call.views):
                        other_views.setdefault(call.run_of_view(place), []).append(view)
        if other_views:
            self._load_sent(list(other_views))
            for key, ids in other_views.items():
                self.fetch_sent(key, ids)

    def fetch_sent(self, key: bytes, spans: list[bytes]) -> None:
        sent = self.sent[key]
        if sent.is_long:
            sent_table.fetch_spans(self._database, sent, spans)

    def have_settled(self, ids: SpanIds) -> bool:
        return all(self.has_settled(key, None if key in ids.rooted else spans) for key, spans in ids.by_run.items())

    def has_settled(self, key: bytes, spans: list[bytes] | None = None) -> bool:
        """Whether the calls of these spans, or all the run's, are known to have settled."""
        run = self._runs[key]
        if spans is None and not run.is_whole:
            return False
        for span in list(run.calls) if spans is None else spans:
            call = run.calls.get(span)
            if call is not None and call.series == WAITING and call.is_spend():
                return False
        return True

    def add_totals(self, key: bytes) -> None:
        notes = self.notes[key]
        totals = self.workspace.totals(self._runs[key])
        notes.totals = {group: sums for group, sums in totals.items() if group.is_own}

    def find_undecided(self, key: bytes) -> None:
        notes = self.notes[key]
        notes.undecided = _first_undecided(notes.calls)
        if notes.undecided is None and not self._runs[key].is_whole:
            for number in run_parts.possibly_undecided(self._database, key):
                self.workspace.read([number])
                notes.undecided = _first_undecided(notes.calls)
                if notes.undecided is not None:
                    return

    def save(self, now: float) -> None:
        changed = [sent for sent in self.sent.values() if sent.has_changed]
        sent_table.save(self._database, changed, now)
        for sent in changed:
            sent.has_changed = False
            self._recent.drop_if_done(sent)


def is_in_inbox(ids: SpanIds, inbox: Inbox, arrived_by: float) -> bool:
    """Whether any of these runs has unresolved records that are as old as that."""
    for key in ids.by_run:
        waiting = inbox.runs.get(key)
        if waiting is not None and waiting.first_arrived <= arrived_by:
            return True
    return False


def _first_undecided(calls: dict[bytes, Call]) -> Call | None:
    for call in calls.values():
        if call.kind == UNDECIDED:
            return call
    return None
