"""The budgets' totals on the fleet's ledger. They follow its log, as an instance's follow its own."""

from collections.abc import Collection
from typing import Final

from spantally_collector.store.budget_totals import FOLLOWER, BudgetTotals
from spantally_collector.store.ledger import Ledger

BYTES_AT_ONCE: Final = 1_000_000


def track(fleet: Ledger, dimensions: Collection[str], zone: str, now: float) -> None:
    BudgetTotals(fleet).track(dimensions, zone, round(now * 1e9))
    if fleet.cursor(FOLLOWER) is None:
        fleet.move_cursor(FOLLOWER, fleet.last_part())


def is_behind(fleet: Ledger) -> bool:
    cursor, totals = fleet.cursor(FOLLOWER), BudgetTotals(fleet)
    if cursor is None:
        return False
    state = totals.state()
    return cursor < fleet.last_part() or not all(totals.is_ready(name, state["zone"]) for name in state["dimensions"])


def follow_spend(fleet: Ledger) -> None:
    """Goes some way towards the end of the log."""
    cursor = fleet.cursor(FOLLOWER)
    if cursor is not None:
        totals = BudgetTotals(fleet)
        if cursor < fleet.last_part():
            parts, cursor = fleet.parts_after(cursor, BYTES_AT_ONCE, only_with_entries=True)
            totals.follow(parts)
            fleet.move_cursor(FOLLOWER, cursor)
        totals.read_history(cursor)
