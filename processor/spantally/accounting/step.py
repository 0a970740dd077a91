"""One step of the accounting: from changed records to the ledger's new entries and the counters' growth.

It resolves again all that the records can bear on, and compares the result with the ledger. So the rows do not depend on order,
batching or repetition, and a late record takes the same path as the first.
"""

from typing import Final, final

from spantally.accounting.arrivals import Arrivals
from spantally.accounting.candidates import Candidates
from spantally.accounting.coverage import Coverage, adds_spend
from spantally.accounting.inbox import MAX_GRACES
from spantally.accounting.rows import RowMaker
from spantally.accounting.run import Run
from spantally.accounting.settlement import Settlement
from spantally.accounting.waits import Timer
from spantally.accounting.workspace import Workspace
from spantally.matching.aggregates import decide, mark_below, thread_of
from spantally.matching.merge import MergedCall, merge
from spantally.matching.pairing import group_views
from spantally.matching.rivals import UNCERTAIN_TWIN
from spantally.matching.views import ResolvedView
from spantally.model.call import AGGREGATE, HISTORY, MODEL_CALL, UNDECIDED, UNEXPLAINED, UNKNOWN, WAITING, WRAPPER, Call
from spantally.model.part import Part
from spantally.model.record import CALL, IMPORTED
from spantally.model.times import DAY
from spantally.prices import Pricer
from spantally.problems import Cause, Problems

WITHOUT_USAGE: Final = Cause(
    "call_without_usage",
    "A call succeeded but none of its records had token counts, so only the call was counted.",
    "For streamed OpenAI calls, set `stream_options: {include_usage: true}`. Otherwise upgrade the instrumentation, or add a "
    "row under `dialects` that names its keys.",
)
SAMPLED_UPSTREAM: Final = Cause(
    "sampled_upstream",
    "Calls came from traces that were sampled before they reached spantally, so the totals are too low.",
    "Set OTEL_TRACES_SAMPLER=always_on in the sender, or move the Collector's sampler behind spantally.",
)
UNEXPLAINED_TOTAL: Final = Cause(
    "unexplained_total",
    "An agent's or a workflow's total had more tokens than the calls that we saw for it. Only the calls were counted.",
    "Some calls may not be traced, or their spans are filtered or sampled: trace them all. If this emitter shows only some of "
    "its requests, give it a row under `dialects` with the quirk `trusted_total`, and the difference will count. If its totals "
    "run over a session, the quirk is `running_totals`.",
)


@final
class Step:
    """`has_counters` is false for a ledger that no counters follow. With `is_final`, no wait is kept."""

    def __init__(
        self,
        workspace: Workspace,
        arrivals: Arrivals,
        rows: RowMaker,
        timer: Timer,
        settlement: Settlement,
        problems: Problems,
        now: float,
    ) -> None:
        self._workspace = workspace
        self._arrivals = arrivals
        self._rows = rows
        self._timer = timer
        self._settlement = settlement
        self._problems = problems
        self._now = now
        self.has_counters = True
        self.is_final = False
        self.oldest_unseen: float | None = None  # when the oldest record arrived that stays in the inbox
        self.precedents: dict[bytes, Call] = {}  # rows from another ledger, by each view's run and id
        self._earlier: dict[Call, bool] = {}  # the rows that it has touched, and whether a new one has taken each over
        self._results: list[tuple[MergedCall, Call]] = []
        self._changed: list[Call] = []

    def resolve(self, candidates: Candidates, pricer: Pricer) -> None:
        for call in self._arrivals.orphaned:
            self._withdraw(call)
        self._arrivals.mark_views(self._arrivals.orphaned)
        candidates.gather()
        aggregates = candidates.aggregates + self._match(candidates, pricer)
        for call in self._arrivals.orphaned:
            self._workspace.remove(call)
        for call, is_taken in self._earlier.items():
            if not is_taken:
                self._lose(call)
        coverage = Coverage(self._workspace, aggregates)
        coverage.wake_watchers(self._changed)
        for run in [run for run in self._workspace.runs.values() if run.is_touched]:
            for total in coverage.aggregates_of(run):
                self._decide(run, total, coverage)
        self._settle()

    def _match(self, candidates: Candidates, pricer: Pricer) -> list[ResolvedView]:
        """Returns the views that turn out to be aggregates."""
        related: list[ResolvedView] = []
        for view in candidates.views:
            if view.earlier is not None:
                self._withdraw(view.earlier)
            if view.has_candidates:
                related.append(view)
            else:
                self._apply(MergedCall(view))
        wrappers: list[ResolvedView] = []
        for group in group_views(related, candidates.wrappers, pricer) if related else []:
            if group.is_wrapper:
                wrappers.extend(group.views)
                continue
            call = self._apply(MergedCall(group.views[0]) if len(group.views) == 1 else merge(group, pricer))
            if group.doubt and not call.part:
                worth = call.cost if call.terms.currency == "USD" else 0
                self._problems.note(UNCERTAIN_TWIN, call.emitters, call.terms.route.model or UNKNOWN, worth=worth)
        return wrappers

    def _withdraw(self, call: Call) -> None:
        if call not in self._earlier:
            self._earlier[call] = False
            self._settlement.note(call, -1)

    def _lose(self, call: Call) -> None:
        """An aggregate's row stays until it is decided again, since that may give the same."""
        if call.kind == MODEL_CALL and call.is_current:
            self._workspace.remove(call)
            self._changed.append(call)
        if not call.is_current:
            self._note_loss(call)

    def _note_loss(self, call: Call) -> None:
        for place in range(len(call.views)):
            self._workspace.runs[call.run_of_view(place)].has_lost_spend = True

    def _predecessor(self, merged: MergedCall) -> Call | None:
        """The row whose series a call takes over: a settled one if there is one, and of those the first that was stored."""
        best: Call | None = None
        for view in merged.views:
            call = view.earlier
            if call is not None and not self._earlier[call] and (best is None or _seniority(call) < _seniority(best)):
                best = call
        return best

    def _model_for(self, merged: MergedCall) -> Call | None:
        """The row whose prices and lookups a call keeps."""
        first: Call | None = None
        for view in merged.views:
            call = view.earlier
            if call is not None and call.is_spend() and (first is None or call.part < first.part):
                first = call
        if first is None and self.precedents:
            for view in merged.views:
                first = first or self.precedents.get(view.record.run + view.record.id)
        return first

    def _apply(self, merged: MergedCall) -> Call:
        workspace = self._workspace
        call, earlier = self._rows.row(merged, self._model_for(merged)), self._predecessor(merged)
        if earlier is not None:
            self._earlier[earlier] = True
            if earlier.is_current and call.row() == earlier.row() and earlier not in self._arrivals.orphaned:
                self._results.append((merged, earlier))
                return earlier
            if call.is_spend() and earlier.is_spend():
                self._settlement.carry_over(call, earlier, workspace.run(call.run))
            else:
                self._settlement.retract(earlier, workspace.run(earlier.run))
            if call.views != earlier.views or call.usage != earlier.usage or call.terms.provenance != earlier.terms.provenance:
                self._note_loss(earlier)
        for view in merged.views:
            if view.earlier is not None and view.earlier.is_current:
                workspace.remove(view.earlier)
                self._changed.append(view.earlier)
        workspace.enter(call)
        self._changed.append(call)
        self._results.append((merged, call))
        return call

    def _decide(self, run: Run, total: ResolvedView, coverage: Coverage) -> None:
        if not total.is_gathered:
            total.earlier = self._workspace.call_of(run, total.record.id)
        earlier = total.earlier
        if earlier is not None:
            self._withdraw(earlier)
        is_expired = total.record.start // DAY in self._arrivals.reduced_days  # its calls may be gone
        merged = None if is_expired else decide(total, coverage)
        total.is_pending = False
        has_counted = earlier is not None and earlier.kind == AGGREGATE
        if merged is not None and not (has_counted and merged.kind == AGGREGATE):
            if self._closes_at(run, total) <= self._now or self.is_final:
                if merged.kind == UNEXPLAINED:
                    if not total.record.part or (earlier is not None and earlier.kind == UNEXPLAINED):
                        row = self._rows.row(merged, None)
                        worth = row.cost if row.terms.currency == "USD" else 0
                        self._problems.note(UNEXPLAINED_TOTAL, merged.emitters, merged.labels.get("agent", ""), worth=worth)
                    merged = None
            elif merged.kind == AGGREGATE:
                merged.kind = UNDECIDED
        if merged is None and total.record.role == CALL:
            merged = MergedCall(total)
            merged.kind, merged.usage, merged.claim, merged.requests = WRAPPER, None, None, 0
        if merged is not None:
            call = self._apply(merged)
            if adds_spend(call):
                mark_below(call, total)
        elif earlier is not None:
            self._workspace.remove(earlier)

    def _closes_at(self, run: Run, total: ResolvedView) -> float:
        if total.record.flags & IMPORTED:
            return 0.0
        closes_at = self._timer.run_closes_at(run.summary, total)
        if self._arrivals.is_behind(run):
            return max(closes_at, self._now + self._timer.grace)
        # Calls that came in time, in other runs, may account for it.
        unseen = self.oldest_unseen
        if unseen is not None and unseen < closes_at <= self._now and thread_of(total.labels) is not None:
            return closes_at + self._timer.grace * MAX_GRACES
        return closes_at

    def _settle(self) -> None:
        workspace, settlement = self._workspace, self._settlement
        for call, is_taken in self._earlier.items():
            if not is_taken:
                workspace.remove(call)
                settlement.retract(call, workspace.run(call.run))
        for merged, call in self._results:
            series, due = call.series, call.due
            call.due = self._advance(merged, call, workspace.runs[call.run])
            if call.series == WAITING or call.counted is not None:
                settlement.note(call, 1)
            if call.part and (call.series != series or call.due != due):
                workspace.parts[call.part].has_changed = True

    def settle_left_over(self, due: list[Part]) -> None:
        """A row whose records retention has taken cannot be resolved again, and must not wait for ever."""
        for call in [call for part in due for call in part.entries if call.is_current and call.due]:
            if call not in self._earlier:
                self._settlement.note(call, -1)
                call.due = 0.0
                if call.series == WAITING and not (
                    call.is_spend() and self._settlement.settle(call, self._workspace.run(call.run))
                ):
                    call.series = HISTORY
                self._settlement.note(call, 1)

    def _advance(self, merged: MergedCall, call: Call, run: Run) -> float:
        """Takes a row as far towards the counters as it can go, and returns when to look at it again."""
        if call.kind == WRAPPER:
            call.series = HISTORY
        elif not call.is_spend():
            return self._closes_at(run, merged.views[0])
        elif call.series > HISTORY:
            if call.counted is not None and not self._settlement.deliver_growth(call, call.counted, run):
                return self._now
        elif merged.flags & IMPORTED or not self.has_counters:
            if call.series == WAITING:
                self._report(call)
            call.series = HISTORY
        else:
            call.series = WAITING
            sure_at = self._timer.call_is_sure_at(merged, run.summary)
            if (sure_at > self._now and not self.is_final) or not self._settlement.settle(call, run):
                return sure_at
            self._report(call)
        return 0.0

    def _report(self, call: Call) -> None:
        if call.usage is None and call.requests and not call.failed:
            self._problems.note(WITHOUT_USAGE, call.emitters, call.terms.route.model or UNKNOWN)
        if call.sampled:
            self._problems.note(SAMPLED_UPSTREAM, call.emitters, call.labels.get("service", UNKNOWN))


def _seniority(call: Call) -> tuple[bool, bool, int]:
    return call.series <= HISTORY, not call.is_spend(), call.part
