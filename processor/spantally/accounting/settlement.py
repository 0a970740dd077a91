"""Gives the counters what they have not had of each call, and keeps the sums of what waits and of what they have too much.

A counter cannot take anything back. So a settled call keeps its series, and what was counted for a row that later shrinks or
goes is remembered: as the call's `counted`, or as its run's credit, which later calls of the run use up first.
"""

from typing import final

from spantally.accounting.counters import Counters
from spantally.accounting.run import Run
from spantally.accounting.store import Changes
from spantally.model.call import HISTORY, UNEXPLAINED, WAITING, Call
from spantally.model.sums import Sums, add_by_currency


@final
class Settlement:
    """With no counters, as in a command beside the service, calls that should reach them are left for the service."""

    def __init__(self, changes: Changes, counters: Counters | None) -> None:
        self._changes = changes
        self._counters = counters

    def note(self, call: Call, times: int) -> None:
        """Adds a row to the gauges, or takes it out before it changes."""
        if call.series == WAITING and call.kind != UNEXPLAINED:
            sums = call.sums()
            sums.calls = 1
            add_by_currency(self._changes.pending, call.terms.currency, sums, times)
        elif call.counted is not None:
            add_by_currency(self._changes.excess, call.terms.currency, call.counted.above(call.sums()), times)

    def carry_over(self, call: Call, earlier: Call, run: Run) -> None:
        """A row takes over from an earlier one."""
        call.series = earlier.series
        if earlier.series > HISTORY:
            counted = (earlier.counted or earlier.sums()).copy()
            if earlier.terms.currency != call.terms.currency and counted.cost:
                self._add_credit(run, earlier.terms.currency, Sums(cost=counted.cost))
                counted.cost = 0
            call.counted = None if counted == call.sums() else counted

    def retract(self, call: Call, run: Run) -> None:
        if call.series > HISTORY:
            self._add_credit(run, call.terms.currency, call.counted or call.sums())

    def settle(self, call: Call, run: Run) -> bool:
        """False if it has to wait for the service."""
        counters = self._counters
        if counters is None:
            return False
        call.series = counters.series_of(call)
        if run.summary.credit:
            counters.grow(call, self._less_credit(call.sums(), call, run))
        else:
            counters.count(call)
        return True

    def deliver_growth(self, call: Call, counted: Sums, run: Run) -> bool:
        """False if it has to wait for the service."""
        sums = call.sums()
        growth = sums.above(counted)
        if not growth.is_zero():
            if self._counters is None:
                return False
            counted.add(growth)
            self._counters.grow(call, self._less_credit(growth, call, run))
        call.counted = None if counted == sums else counted
        return True

    def _add_credit(self, run: Run, currency: str, sums: Sums, times: int = 1) -> None:
        if run.summary.credit is None:
            run.summary.credit = {}
        add_by_currency(run.summary.credit, currency, sums, times)
        add_by_currency(self._changes.excess, currency, sums, times)
        run.has_new_summary = True

    def _less_credit(self, growth: Sums, call: Call, run: Run) -> Sums:
        credit = (run.summary.credit or {}).get(call.terms.currency)
        if credit is None:
            return growth
        left = growth.above(credit)
        growth.add(left, -1)
        self._add_credit(run, call.terms.currency, growth, -1)
        return left
