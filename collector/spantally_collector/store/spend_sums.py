"""What some entries of the log add to the budgets' totals."""

from typing import Final, final

from spantally.model.budget_context import COMPANY, EVERYONE
from spantally.model.call import Call
from spantally.model.part import Part
from spantally.model.route import UNPRICED

SESSION: Final = "session"
ALL_TIME: Final = ""
QUARTER_HOUR: Final = 900 * 10**9  # every time zone's midnight falls on one
FOR_ALL_TIME: Final = (ALL_TIME,)
PERIODS: Final = ("day", "week", "month")


@final
class SpendSums:
    def __init__(self) -> None:
        self.calls = 0
        self.unpriced = 0
        self.input = 0
        self.output = 0
        self.cost = 0
        self.last_at = 0


def value_of(call: Call, dimension: str) -> str:
    return EVERYONE if dimension == COMPANY else call.dimension(dimension)


def sum_entries(
    parts: list[Part], dimension: str, since: int, periods: dict[int, tuple[str, ...]]
) -> dict[tuple[str, str, str, str], SpendSums]:
    """By period, value, tenant and currency. `periods` gives those of each quarter of an hour."""
    sums: dict[tuple[str, str, str, str], SpendSums] = {}
    for part in parts:
        for call in part.entries:
            if not call.is_spend() or call.at < since or (dimension == SESSION and SESSION not in call.labels):
                continue
            value, tenant, sign = value_of(call, dimension), call.dimension("tenant"), call.sign
            for period in FOR_ALL_TIME if dimension == SESSION else periods[call.at // QUARTER_HOUR]:
                key = period, value, tenant, call.terms.currency
                found = sums.get(key)
                if found is None:
                    found = SpendSums()
                    sums[key] = found
                found.calls += sign * call.requests
                if call.terms.provenance == UNPRICED:
                    found.unpriced += sign * call.requests
                if call.usage is not None:
                    found.input += sign * (call.usage.input or 0)
                    found.output += sign * (call.usage.output or 0)
                found.cost += sign * call.cost
                found.last_at = max(found.last_at, call.at)
    return sums
