"""Joins an instance's account of a run with the fleet's. A retry or a change of routing can split a run over instances."""

from spantally.accounting.run_store import MemoryShelf
from spantally.model.run import Run

from spantally.accounting.engine import Books
from spantally.model.record import View
from spantally.problems import Problems
from spantally.settings import Rules
from spantally_collector.fleet.rows import Shared
from spantally_collector.store.ledger import Ledger


class _OneRun(MemoryShelf):
    def __init__(self, run: Run, ledger: Ledger) -> None:
        super().__init__()
        self.runs[run.key], self._ledger = run, ledger

    def total_before(self, series: bytes, end: int) -> View | None:
        return super().total_before(series, end) or self._ledger.total_before(series, end)


def whole(parts: list[Run]) -> Run:
    run = parts[-1]
    if len(parts) == 1:
        return run
    ended = next((part.ended for part in parts if part.ended), None)
    calls = [call for part in parts for call in part.calls]
    return Run(run.key, calls=calls, seen=b"".join(part.seen for part in parts), ended=ended, closed=run.closed)


def merged(own: Run, instance: str, known: Shared | None, rules: Rules, ledger: Ledger) -> Shared:
    if known is None or known.writer == instance:
        return Shared(own, instance)
    theirs = known.run
    if not (own.records and theirs.records):  # all that is left to compare is which views each call has
        taken = {view for call in theirs.calls for view in call.views}
        new = [call for call in own.calls if taken.isdisjoint(call.views)]
        theirs.calls += new
        return Shared(theirs, None if new else known.writer)

    own_ids, their_ids = ({record.id for record in run.records} for run in (own, theirs))
    if own_ids <= their_ids and known.writer is not None:
        return known
    if own_ids >= their_ids:
        return Shared(own, instance)
    # Rows that come later are preferred, so the calls that this instance has keep its prices.
    links = list({link.anchor: link for link in theirs.links + own.links}.values())
    run = Run(own.key, calls=theirs.calls + own.calls, links=links, accounted=own.accounted)
    Books(rules, Problems(), _OneRun(run, ledger)).visit({run.key: theirs.records + own.records}, 0, final=True)
    run.closed = own.closed or theirs.closed
    return Shared(run, None)
