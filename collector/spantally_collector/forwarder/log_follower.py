"""Follows the ledger's log for what no span can carry: it reports late calls, and gives provisional summaries.

A run is looked at when live telemetry has added entries to it, and again by a timer until it has closed.
"""

import logging
import sqlite3
from collections.abc import Callable
from typing import Final, final

from spantally.accounting.run import Run
from spantally.accounting.workspace import Workspace
from spantally.annotations.notes import Notes
from spantally.annotations.summaries import Summariser, calls_in, provisional_id
from spantally.model.call import HISTORY, UNKNOWN, Call
from spantally.problems import Cause, Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.forwarder.recent_runs import RecentRuns
from spantally_collector.forwarder.resolver import Resolver
from spantally_collector.forwarder.sent_state import SentState
from spantally_collector.store import run_parts, summary_timers
from spantally_collector.store.held import HeldTable
from spantally_collector.store.ledger import Ledger
from spantally_collector.tasks import TASK_FAILED

log = logging.getLogger(__name__)

FOLLOWER: Final = "forward"
PARTS_AT_ONCE: Final = 500
TIMERS_AT_ONCE: Final = 200
RETRY_SECONDS: Final = 3600

LATE_CALLS: Final = Cause(
    "late_calls",
    "Calls arrived after their run's root had been forwarded. They were counted, but are not in its final summary.",
    "Raise runs.grace above the slowest sender's export interval. Work that outlives its request is best given its own trace.",
)


def pause_for(grace: float) -> float:
    """How long to leave alone what waits for the accounting."""
    return max(grace / 4, 0.05)


def stop_following(ledger: Ledger) -> None:
    if ledger.cursor(FOLLOWER) is not None:
        with ledger.tables.transaction():
            ledger.move_cursor(FOLLOWER, None)


@final
class LogFollower:
    def __init__(
        self,
        config: LiveConfig,
        pipeline: Resolver,
        recent: RecentRuns,
        keeps: Callable[[bytes], bool],
        summariser: Summariser,
        outbox: Outbox,
        problems: Problems,
    ) -> None:
        self._config, self._pipeline, self._recent, self._keeps = config, pipeline, recent, keeps
        self._summariser, self._outbox, self._problems = summariser, outbox, problems
        self._database, self._ledger = pipeline.database, pipeline.ledger
        self._held = HeldTable(pipeline.database)
        self.is_final = False  # no wait is kept
        if self._ledger.cursor(FOLLOWER) is None:
            with self._database.transaction():
                self._ledger.move_cursor(FOLLOWER, self._ledger.last_part())

    def follow(self, now: float) -> bool:
        """Goes some way through the log. True if it has not reached the end."""
        cursor, last_part = self._ledger.cursor(FOLLOWER) or 0, self._ledger.last_part()
        if cursor >= last_part:
            return False
        end = min(last_part, cursor + PARTS_AT_ONCE)
        runs = run_parts.received_runs(self._database, cursor, end)
        changed = [key for key, has_entries in runs.items() if has_entries and self._recent.may_need_summary(key)]
        self._look_at([key for key in changed if self._keeps(key)], now, False)
        with self._database.transaction():
            self._wake_deferred(list(runs), now)
            self._ledger.move_cursor(FOLLOWER, end)
        return end < last_part

    def fire_timers(self, now: float) -> bool:
        """True if more may be due."""
        runs = summary_timers.due_runs(self._database, now, TIMERS_AT_ONCE)
        self._look_at(runs, now, True)
        return len(runs) == TIMERS_AT_ONCE

    def _wake_deferred(self, run_keys: list[bytes], now: float) -> None:
        """A long run may have any number of spans that wait, so they are not all looked at for each of its parts."""
        waiting = self._held.deferred_among(run_keys)
        summaries = self._ledger.summaries(waiting)
        endless = {key for key, summary in summaries.items() if summary.is_long and not summary.root}
        self._held.hasten([key for key in waiting if key not in endless], now - self._config.current.runs.grace)

    def _look_at(self, run_keys: list[bytes], now: float, have_timers: bool) -> None:
        """Looking twice does no harm. No run may stop the others."""
        if not run_keys:
            return
        try:
            with self._database.transaction():
                if have_timers:
                    summary_timers.remove_timers(self._database, run_keys)
                self._summarise(run_keys, now)
        except sqlite3.Error:
            raise
        except Exception as error:
            if len(run_keys) > 1:
                self._look_at(run_keys[::2], now, have_timers)
                self._look_at(run_keys[1::2], now, have_timers)
                return
            log.exception("A run could not be summarised.")
            self._problems.note(TASK_FAILED, detail=type(error).__name__)
            summary_timers.set_timers(self._database, {run_keys[0]: now + RETRY_SECONDS})

    def _summarise(self, run_keys: list[bytes], now: float) -> None:
        state = SentState(self._database, self._pipeline.engine.workspace(), self._recent)
        state.open(run_keys)
        timers: dict[bytes, float] = {}
        requests: list[bytes] = []
        for key in run_keys:
            notes = state.notes[key]
            if notes.sent.summarised is not None:
                state.add_totals(key)
                self._report_late_calls(notes, notes.sent.summarised)
            elif not notes.summary.root or notes.sent.has_root:  # otherwise its root is yet to leave, and will carry it
                request, due = self._provisional(state, key, now)
                if request:
                    requests.append(request)
                elif due:
                    timers[key] = due
        state.save(now)
        summary_timers.set_timers(self._database, timers)
        if requests:
            self._outbox.add("traces", len(requests), b"".join(requests))

    def _report_late_calls(self, notes: Notes, summarised: int) -> None:
        calls = calls_in(notes.totals)
        if calls > summarised:
            service = min([call.dimension("service") for call in notes.calls.values()], default=UNKNOWN)
            self._problems.note(LATE_CALLS, detail=service, count=calls - summarised)
            notes.sent.summarised, notes.sent.has_changed = calls, True

    def _provisional(self, state: SentState, key: bytes, now: float) -> tuple[bytes, float]:
        """A request with the run's summary, or else when to look again, or neither if it needs none."""
        notes, span, waits = state.notes[key], provisional_id(key), self._config.current.runs
        state.fetch_sent(key, [span])
        if span in notes.sent.spans:
            return b"", 0.0
        soon = now + pause_for(waits.grace)
        # This much can be told without reading its records.
        earliest = notes.summary.last_arrived + min(waits.remote_wait, waits.max_wait)
        if not self.is_final and not notes.summary.root and earliest > now:
            return b"", earliest
        run = state.workspace.run(key)
        calls = self._some_calls(state.workspace, run)
        if not self.is_final:
            closes_at = self._closes_at(state.workspace, run, calls)
            if closes_at > now:
                return b"", closes_at
            state.find_undecided(key)
            if notes.undecided is not None or key in self._pipeline.inbox.runs or (run.is_whole and not state.has_settled(key)):
                return b"", soon
        state.add_totals(key)
        spend = [call for call in calls if call.is_spend()]
        if not notes.totals or not spend or all(call.series == HISTORY for call in spend):
            return b"", 0.0
        notes.sent.spans.add(span)
        notes.sent.has_changed = True
        return self._summariser.provisional_request(notes, spend, _top_of(run, spend)), 0.0

    def _some_calls(self, workspace: Workspace, run: Run) -> list[Call]:
        """All the rows of a short run, and the first and the last of a long one."""
        if not run.is_whole:
            workspace.read(run_parts.outermost_with_calls(self._database, run.key))
        return [call for call in run.current_calls() if call.run == run.key]

    def _closes_at(self, workspace: Workspace, run: Run, calls: list[Call]) -> float:
        """A run whose calls lack only a parent in another process closes sooner."""
        timer = self._pipeline.engine.timer
        records = [run.ancestry.find(view) for call in calls for view in call.views]
        views = [workspace.resolved(run, record) for record in records if record is not None and record.view is not None]
        if run.summary.root or not views:
            return timer.run_closes_at(run.summary)
        return max([timer.run_closes_at(run.summary, view) for view in views])


def _top_of(run: Run, calls: list[Call]) -> bytes:
    """The run's root, or else the span that its calls hang from."""
    if run.summary.root:
        return run.summary.root
    records = [run.ancestry.find(view) for call in calls for view in call.views]
    missing = [run.ancestry.above(record).missing for record in records if record is not None]
    return min([span for span in missing if span], default=b"")
