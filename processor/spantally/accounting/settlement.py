"""Decides when a call's labels are sure enough for the counters, and gives the counters only what they have not had.

A counter cannot take anything back. So a settled call keeps its series, and what was counted for a row that later shrinks or
goes is remembered: as the call's `counted`, or as its run's credit, which later calls of the run use up first.
"""

from operator import sub
from typing import Final

from spantally.accounting.counters import Counters, total
from spantally.accounting.inbox import PATIENCE
from spantally.accounting.series_labels import OF_TERMS
from spantally.attribution import GAP, REMOTE_GAP, ROOT
from spantally.matching.merge import Draft
from spantally.matching.resolve import Resolution
from spantally.model.call import HISTORY, NOTHING, UNKNOWN, Amounts, Call
from spantally.model.record import UNTRACED
from spantally.model.run import Run
from spantally.problems import Cause, Problems
from spantally.settings import Rules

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


class Timer:
    """When waits end. They start afresh when the service does."""

    def __init__(self, rules: Rules, started: float) -> None:
        self._waits = rules.waits
        self._listed = rules.listed.difference(OF_TERMS)
        self._started = started

    def call_is_sure_at(self, draft: Draft, home: Resolution) -> float:
        waits = self._waits
        arrived, end = self._started, ROOT
        for view in draft.views:
            if view.arrived > arrived:
                arrived = view.arrived
        for line in draft.lines:
            if line.end > end:
                end = line.end
        if end == ROOT or self._listed <= home.ancestry.sure_labels(draft.views).keys():
            return arrived + waits.grace
        latest = arrived + max(waits.grace, waits.remote_wait if end == REMOTE_GAP else waits.max_wait)
        # What is missing between a call and its root may be just behind the root.
        return min(latest, max(arrived, home.root.arrived) + waits.grace) if home.root else latest

    def next_visit(self, ends: list[float]) -> float:
        """Waits that end close together share one visit."""
        latest = min(ends) + self._waits.grace * (PATIENCE - 1)
        return max([end for end in ends if end <= latest])

    def is_visited_by(self, arrived: float) -> float:
        return arrived + self._waits.grace * PATIENCE

    def run_closes_at(self, home: Resolution) -> float:
        waits, records = self._waits, home.run.records
        if home.root is not None:
            return max(home.root.arrived, self._started) + waits.grace
        quiet_since = max(self._started, *(record.arrived for record in records))
        ends = {GAP if record.flags & UNTRACED else home.ancestry.above(record).end for record in records}
        return quiet_since + max(waits.grace, waits.remote_wait if ends == {REMOTE_GAP} else waits.max_wait)


def received(call: Call) -> Amounts:
    return call.counted or call.amounts()


def add_to(amounts: dict[str, Amounts], currency: str, more: Amounts) -> None:
    amounts[currency] = total([amounts.get(currency, NOTHING), more])


def carry_over(call: Call, earlier: Call, run: Run, counters: Counters) -> None:
    """Continues a settled call."""
    counted, amounts = received(earlier), call.amounts()
    if earlier.terms.currency != call.terms.currency and counted[-1]:
        add_to(run.credit, earlier.terms.currency, (*NOTHING[:-1], counted[-1]))
        counted = (*counted[:-1], 0)
    call.series = earlier.series
    if counted != amounts:
        most = tuple(map(max, counted, amounts))
        counters.grow(call, _less_credit(tuple(map(sub, most, counted)), call, run))
        call.counted = None if most == amounts else most


def retract(call: Call, run: Run) -> None:
    if call.series not in (None, HISTORY):
        add_to(run.credit, call.terms.currency, received(call))


def settle(call: Call, run: Run, counters: Counters, problems: Problems) -> None:
    call.series = counters.series_of(call)
    counters.grow(call, _less_credit(call.amounts(), call, run) if run.credit and call.series else call.amounts())
    if call.usage is None and call.requests and not call.failed:
        problems.note(WITHOUT_USAGE, call.emitters, call.terms.route.model or UNKNOWN)
    if call.sampled:
        problems.note(SAMPLED_UPSTREAM, call.emitters, call.labels.get("service", UNKNOWN))


def _less_credit(growth: Amounts, call: Call, run: Run) -> Amounts:
    credit = run.credit.pop(call.terms.currency, NOTHING)
    used = tuple(map(min, growth, credit))
    if used != credit:
        run.credit[call.terms.currency] = tuple(map(sub, credit, used))
    return tuple(map(sub, growth, used))


def excess(run: Run) -> dict[str, Amounts]:
    """What the counters got for a run beyond what the ledger now holds."""
    found = dict(run.credit)
    for call in run.calls:
        if call.counted and call.series:
            add_to(found, call.terms.currency, tuple(max(0, gap) for gap in map(sub, call.counted, call.amounts())))
    return found
