"""When a call's labels are sure enough for the counters, and when a run closes. Waits start afresh with the service."""

from typing import Final, final

from spantally.accounting.series_labels import OF_TERMS
from spantally.attribution import GAP, REMOTE_GAP, ROOT
from spantally.matching.merge import MergedCall
from spantally.matching.views import ResolvedView
from spantally.model.call import Call
from spantally.model.lookups import Lookups
from spantally.model.record import UNTRACED, Labels
from spantally.model.run_summary import RunSummary
from spantally.settings import Rules

# Waits in one part that end within this many graces of each other end together, at the last.
SHARED_WAIT: Final = 0.5


@final
class Timer:
    def __init__(self, rules: Rules, lookups: Lookups, started: float) -> None:
        self.grace: float = rules.waits.grace
        self._remote_wait: float = max(self.grace, rules.waits.remote_wait)
        self._max_wait: float = max(self.grace, rules.waits.max_wait)
        self._listed = [name for name in rules.listed if name not in OF_TERMS]
        self._lookups = lookups
        self._started = started

    def call_is_sure_at(self, call: MergedCall, summary: RunSummary) -> float:
        arrived, end = self._started, ROOT
        for view in call.views:
            arrived = max(arrived, view.record.arrived)
            if view.record.run == call.run:
                end = max(end, view.above.end)
        if end == ROOT or self._has_listed_labels(call):
            return arrived + self.grace
        latest = arrived + (self._remote_wait if end == REMOTE_GAP else self._max_wait)
        # What is missing between a call and its root may be just behind the root.
        return min(latest, max(arrived, summary.root_arrived) + self.grace) if summary.root else latest

    def _has_listed_labels(self, call: MergedCall) -> bool:
        sure: Labels = {}
        for view in call.views if self._listed else []:
            sure.update(view.above.sure_labels(view.record))
        if self._lookups:
            sure = self._lookups.apply(sure, call.end)
        return all(name in sure for name in self._listed)

    def run_closes_at(self, summary: RunSummary, total: ResolvedView | None = None) -> float:
        """For one of its aggregates, or for the run as a whole."""
        if summary.root:
            return max(self._started, summary.root_arrived, 0.0 if total is None else total.record.arrived) + self.grace
        end = GAP if total is None or total.record.flags & UNTRACED else total.above.end
        return max(self._started, summary.last_arrived) + (self._remote_wait if end == REMOTE_GAP else self._max_wait)

    def next_due(self, entries: list[Call]) -> float | None:
        ends = [call.due for call in entries if call.due and call.is_current]
        if not ends:
            return None
        latest = min(ends) + self.grace * SHARED_WAIT
        return max([end for end in ends if end <= latest])
