"""Spend that is `unknown` in runs whose roots have not arrived. Most of it is about to get its labels, so no alert counts it."""

from spantally.model.budget_context import Spent
from spantally.model.call import Call
from spantally.model.sums import Sums
from spantally_collector.query.periods import Period
from spantally_collector.store.database import Database
from spantally_collector.store.spend_sums import QUARTER_HOUR


class Unlabelled:
    def __init__(self, database: Database) -> None:
        self._database = database

    def has_any(self) -> bool:
        return bool(self._database.execute("SELECT 1 FROM unlabelled LIMIT 1").fetchone())

    def add(self, run: bytes, until: float, entries: list[tuple[str, Call]]) -> None:
        """Takes an open run, when it closes at the latest, and entries of it, each with a dimension that it lacks."""
        sums: dict[tuple[str, int, str], Sums] = {}
        for dimension, call in entries:
            sums.setdefault((dimension, call.at // QUARTER_HOUR, call.terms.currency), Sums()).add(call.sums(), call.sign)
        self._database.insert(
            """INSERT INTO unlabelled VALUES {} ON CONFLICT DO UPDATE
               SET tokens = tokens + excluded.tokens, cost = cost + excluded.cost""",
            [(run, *key, float(found.tokens), float(found.cost), until) for key, found in sums.items()],
        )
        self._database.execute("UPDATE unlabelled SET until = ? WHERE run = ?", (until, run))

    def drop(self, runs: list[bytes], now: float) -> set[str]:
        """Drops the runs that have ended, and those that have closed by now. Returns the dimensions that they lacked."""
        rows = [*self._database.select_in("DELETE FROM unlabelled WHERE run IN ({}) RETURNING dimension", runs)]
        rows += self._database.execute("DELETE FROM unlabelled WHERE until <= ? RETURNING dimension", (now,))
        return {dimension for (dimension,) in rows}

    def take_from(self, spent: Spent, dimension: str, period: Period) -> None:
        query = """SELECT currency, total(tokens), total(cost) FROM unlabelled
                   WHERE dimension = ? AND quarter >= ? AND quarter < ? GROUP BY currency"""
        for currency, tokens, cost in self._database.execute(query, (dimension, *(edge // QUARTER_HOUR for edge in period))):
            spent.add_sums(0, 0, -round(tokens), 0, currency, -round(cost))
