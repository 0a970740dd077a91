"""Running totals by dimension, for budgets. A dimension costs nothing until it is tracked; then its history is read in once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Final

from spantally.model.run import Change, Run

from spantally.cache import Memo
from spantally.model.budget_context import Spent
from spantally.model.call import Call
from spantally.model.money import NANOS
from spantally.model.route import UNPRICED
from spantally_collector.config.section import zone_named
from spantally_collector.query.periods import FOREVER, around
from spantally_collector.store.database import Database

SESSION: Final = "session"
ALL_TIME: Final = ""
QUARTER_HOUR: Final = 900 * 10**9  # every time zone's midnight falls on one
RUNS_AT_ONCE: Final = 300
SUMS: Final = ("calls", "unpriced", "input", "output", "cost_units", "cost_nanos")
_ADD: Final = (
    "INSERT INTO spend VALUES {} "
    f"ON CONFLICT DO UPDATE SET {', '.join(f'{name} = {name} + excluded.{name}' for name in SUMS)}, "
    "last_at = max(last_at, excluded.last_at)"
)


def _periods(key: tuple[int, str]) -> tuple[str, str]:
    at, zone = key[0] * QUARTER_HOUR, zone_named(key[1])
    return around(at, "day", zone)[0], around(at, "month", zone)[0]


class Spend:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._periods = Memo(_periods)

    def state(self) -> dict[str, Any]:
        """For each dimension, the last run that its totals include, and the time before which they leave calls out."""
        return self._database.get("tracked") or {"zone": "UTC", "dimensions": {}}

    def track(self, dimensions: Iterable[str], zone: str, now: int) -> None:
        state = self.state()
        names = {*dimensions, *state["dimensions"]}
        if zone != state["zone"]:
            self._database.execute("DELETE FROM spend")
            state = {"zone": zone, "dimensions": {}}
        for name in names:
            state["dimensions"].setdefault(name, [0, 0 if name == SESSION else around(now, "month", zone_named(zone))[1].since])
        self._database.put("tracked", state)

    def is_ready(self, dimension: str) -> bool:
        return bool(self.state()["dimensions"].get(dimension, [0])[0] == FOREVER)

    def catch_up(self, load: Callable[[int, int, int], list[Run]]) -> bool:
        """Reads in some more runs. True if more are left. `load` takes a row to start after, a time, and a number of runs."""
        state = self.state()
        for name, progress in state["dimensions"].items():
            if progress[0] != FOREVER:
                runs = load(progress[0], progress[1], RUNS_AT_ONCE)
                self._add(name, state["zone"], progress[1], [(call, 1) for run in runs for call in run.calls])
                progress[0] = runs[-1].row if len(runs) == RUNS_AT_ONCE else FOREVER
                self._database.put("tracked", state)
                return True
        return False

    def follow(self, changes: list[Change]) -> None:
        state = self.state()
        for name, (last_run, since) in state["dimensions"].items():
            known = [change for change in changes if (change.run.row or 0) <= last_run]
            moves = [
                (call, sign)
                for change in known
                for calls, sign in zip(change.difference(), (-1, 1), strict=True)
                for call in calls
            ]
            self._add(name, state["zone"], since, moves)

    def _add(self, dimension: str, zone: str, since: int, moves: list[tuple[Call, int]]) -> None:
        sums: dict[tuple[str, ...], list[int]] = defaultdict(lambda: [0] * 5)
        for call, sign in moves:
            if call.at >= since and (dimension != SESSION or SESSION in call.labels):
                calls, tokens_in, _, _, tokens_out, _, cost = call.amounts()
                amounts = (calls, calls if call.terms.provenance == UNPRICED else 0, tokens_in, tokens_out, cost)
                periods: tuple[str, ...] = self._periods[call.at // QUARTER_HOUR, zone]
                for period in (ALL_TIME,) if dimension == SESSION else periods:
                    found = sums[dimension, period, call.dimension(dimension), call.dimension("tenant"), call.terms.currency]
                    found[:] = [known + sign * amount for known, amount in zip(found, amounts, strict=True)]
        last_at = max((call.at for call, _ in moves), default=0)
        rows = [(*key, *found[:4], *divmod(found[4], NANOS), last_at) for key, found in sums.items() if any(found)]
        self._database.insert(_ADD, rows)

    def spent(self, dimension: str, period: str, value: str, tenant: str | None = None) -> Spent:
        query = f"SELECT value, currency, {', '.join(SUMS)} FROM spend WHERE dimension = ? AND period = ?"
        rows = self._database.execute(
            f"{query} AND value = ? AND tenant = coalesce(?, tenant)", (dimension, period, value, tenant)
        )
        return by_value(rows).get(value) or Spent()

    def highest(self, dimension: str, period: str, currency: str | None, tenant: str | None, most: int) -> list[str]:
        """By cost in a currency, or else by tokens."""
        measure = "total(iif(currency = :currency, cost_units + cost_nanos / 1e9, 0))" if currency else "total(input + output)"
        query = f"""SELECT value FROM spend
                    WHERE dimension = :dimension AND period = :period AND tenant = coalesce(:tenant, tenant)
                    GROUP BY value ORDER BY {measure} DESC LIMIT :most"""
        bound = {"dimension": dimension, "period": period, "currency": currency, "tenant": tenant, "most": most}
        return [value for (value,) in self._database.execute(query, bound)]

    def forget_sessions(self, before: int) -> None:
        self._database.execute("DELETE FROM spend WHERE dimension = ? AND last_at < ?", (SESSION, before))

    def forget(self, before_month: str) -> None:
        for name in self.state()["dimensions"]:
            self._database.execute("DELETE FROM spend WHERE dimension = ? AND period > '' AND period < ?", (name, before_month))


def by_value(rows: Iterable[tuple[Any, ...]]) -> dict[str, Spent]:
    found: dict[str, Spent] = defaultdict(Spent)
    for value, currency, calls, unpriced, tokens_in, tokens_out, units, nanos in rows:
        found[value].add_sums(
            int(calls), int(unpriced), int(tokens_in), int(tokens_out), currency, int(units) * NANOS + int(nanos)
        )
    return dict(found)
