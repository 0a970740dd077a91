from spantally_collector.store.budget_totals import BudgetTotals
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger


def test_a_week_that_began_last_month_is_not_forgotten(tmp_path):
    kept, old = {"2026-W53", "2027-W01", "2027-01", "2027-01-01"}, {"2026-W52", "2026-12", "2026-12-31"}
    with Database(tmp_path, "create") as database, database.transaction():
        totals = BudgetTotals(Ledger(database))
        totals.track(["tenant"], "UTC", 0)
        database.insert("INSERT INTO spend VALUES {}", [("tenant", period, "a", "a", "USD", *[1] * 7) for period in kept | old])
        totals.forget("2027-01", 0)
        assert {period for period in kept | old if totals.spent("tenant", period, "a").calls} == kept
