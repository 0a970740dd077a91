"""Prices stored calls again, under today's settings. Each change is a reversal and a new entry."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from msgspec.structs import replace

from spantally.accounting.engine import Engine
from spantally.accounting.workspace import Workspace
from spantally.model.call import Call
from spantally.model.part import REPRICE
from spantally.problems import Problems
from spantally.settings import Rules
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.ledger import Ledger

# The service waits for each transaction.
ENTRIES_AT_ONCE: Final = 2000

Change = Callable[[Call, Workspace], Call | None]


class Repriced(NamedTuple):
    model: str
    old_currency: str
    new_currency: str


@dataclass
class Move:
    calls: int = 0
    old_cost: int = 0
    new_cost: int = 0


def amend_calls(ledger: Ledger, engine: Engine, period: Period, change: Change, apply: bool) -> None:
    """Shows `change` each current call of a period once, and with `apply` stores what it makes of them."""

    def change_in_period(call: Call, workspace: Workspace) -> Call | None:
        return change(call, workspace) if period.since <= call.at < period.until else None

    cursor, end = 0, ledger.last_part()
    while cursor < end:
        with ledger.tables.transaction("IMMEDIATE" if apply else "DEFERRED"):
            ids, cursor = ledger.parts_between(period.since, period.until, cursor, end, ENTRIES_AT_ONCE)
            outcome = engine.amend(ids, change_in_period)
            if apply:
                engine.save(outcome, time.time())


def reprice(ledger: Ledger, rules: Rules, where: Sequence[Filter], period: Period, apply: bool) -> dict[Repriced, Move]:
    engine = Engine(rules, Problems(), ledger)
    engine.reason = REPRICE
    moves: dict[Repriced, Move] = defaultdict(Move)

    def priced(call: Call, _: Workspace) -> Call | None:
        if not all(test.holds(call) for test in where):
            return None
        new = call.copy()
        new.cost, new.ours, new.terms = rules.pricer.price(
            call.terms.route, call.usage, call.claim, call.at, call.labels, call.failed
        )
        new.price_revision = engine.revisions.current_prices
        # A new revision with the same result is no reason for an entry.
        old_terms = replace(call.terms, revision=new.terms.revision, rates=new.terms.rates, family=new.terms.family)
        if (new.cost, new.ours, new.terms) == (call.cost, call.ours, old_terms):
            return None
        move = moves[Repriced(call.dimension("model"), call.terms.currency, new.terms.currency)]
        move.calls += 1
        move.old_cost += call.cost
        move.new_cost += new.cost
        return new

    amend_calls(ledger, engine, period, priced, apply)
    return moves
