"""Prices stored calls again, under today's settings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from spantally.accounting.settlement import excess
from spantally.model.call import Call
from spantally.model.run import Change
from spantally.prices import Pricer
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import RUN_COLUMNS, Ledger

# The service waits for each transaction.
RUNS_AT_ONCE: Final = 500

# By model, old currency and new currency: calls, old cost, new cost.
Moves = dict[tuple[str, str, str], list[int]]


def reprice(database: Database, pricer: Pricer, where: Sequence[Filter], period: Period, apply: bool) -> Moves:
    ledger = Ledger(database)
    moves: Moves = defaultdict(lambda: [0, 0, 0])

    def priced(call: Call) -> Call:
        if not period.since <= call.at < period.until or not all(test.holds(call) for test in where):
            return call
        cost, ours, terms = pricer.price(call.terms.route, call.usage, call.claim, call.at, call.labels, call.failed)
        # A new revision with the same result is no reason to rewrite a row.
        revised = replace(call.terms, revision=terms.revision, rates=terms.rates, family=terms.family)
        if (cost, ours, terms) == (call.cost, call.ours, revised):
            return call
        move = moves[call.dimension("model"), call.terms.currency, terms.currency]
        move[:] = move[0] + 1, move[1] + call.cost, move[2] + cost
        # The counters keep what they had, and must not get the difference at the run's next visit.
        return replace(call, cost=cost, ours=ours, terms=terms, counted=call.counted and (*call.counted[:-1], cost))

    place = (period.since, -1, -1)
    while True:
        with database.transaction("IMMEDIATE" if apply else "DEFERRED"):
            query = f"""SELECT last_at, first_at, {RUN_COLUMNS}, NULL FROM runs
                        WHERE (last_at, first_at, id) > (?, ?, ?) AND last_at IS NOT NULL AND first_at < ?"""
            rows = database.execute(
                f"{query} ORDER BY last_at, first_at, id LIMIT {RUNS_AT_ONCE}", (*place, period.until)
            ).fetchall()
            if not rows:
                return moves
            place, changes = rows[-1][:3], []
            for row in rows:
                run = ledger.run_of(row[2:])
                change = Change(run, run.calls, run.pending, excess(run))
                run.calls = list(map(priced, run.calls))
                if any(new is not old for new, old in zip(run.calls, change.before, strict=True)):
                    changes.append(change)
            if apply:
                ledger.amend(changes)
