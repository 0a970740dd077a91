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
SEPARATOR: Final = "\x1f"  # no bound value has one
USUAL_OWNERS: Final = ("tenant",)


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


def tracked_name(dimension: str, owners: tuple[str, ...]) -> str:
    """Totals are split by their owner, so that a bound token gets only its own. The owner is the tenant, unless the name lists
    other dimensions, as `user/team` does.
    """
    return dimension if owners in ((), USUAL_OWNERS) else "/".join([dimension, *owners])


def split_name(name: str) -> tuple[str, tuple[str, ...]]:
    """The dimension, and those of the owner."""
    names = name.split("/")
    return names[0], tuple(names[1:]) or USUAL_OWNERS


def _owner_of(call: Call, owners: tuple[str, ...]) -> str:
    if len(owners) == 1:
        return call.dimension(owners[0])
    return SEPARATOR.join([call.dimension(name).replace(SEPARATOR, "\ufffd") for name in owners])


def sum_entries(
    parts: list[Part], name: str, since: int, periods: dict[int, tuple[str, ...]]
) -> dict[tuple[str, str, str, str], SpendSums]:
    """By period, value, owner and currency. `periods` gives those of each quarter of an hour."""
    dimension, owners = split_name(name)
    sums: dict[tuple[str, str, str, str], SpendSums] = {}
    for part in parts:
        for call in part.entries:
            if not call.is_spend() or call.at < since or (dimension == SESSION and SESSION not in call.labels):
                continue
            value, owner, sign = value_of(call, dimension), _owner_of(call, owners), call.sign
            for period in FOR_ALL_TIME if dimension == SESSION else periods[call.at // QUARTER_HOUR]:
                key = period, value, owner, call.terms.currency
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
