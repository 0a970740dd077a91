"""What has been spent, as the flat integers and booleans that a policy engine takes. The service and the tracker share this."""

import re
from collections.abc import Mapping

from spantally.model.call import Call
from spantally.model.route import UNPRICED
from spantally.model.run_summary import Group
from spantally.model.sums import Sums

BudgetContext = dict[str, int | bool]

# Cedar's integers are 64 bits, and it refuses a context with a larger one.
LARGEST = 2**63 - 1
# The scope of a budget for all spend, which no dimension can be named, and its one value.
COMPANY = "whole company"
EVERYONE = "all"
# A currency that cannot be part of a key.
OTHER = "other"


def micros(nanos: int) -> int:
    """Rounded up, so that a policy never sees less than was spent."""
    return min(-(-nanos // 1000), LARGEST)


def cost_key(prefix: str, currency: str) -> str:
    unit = currency.lower() if re.fullmatch(r"[A-Za-z]{1,16}", currency) else OTHER
    return f"{prefix}_cumulative_cost_{unit}_micros"


class Spent:
    """A running total over calls."""

    __slots__ = ("calls", "cost", "input", "output", "unpriced")

    def __init__(self) -> None:
        self.calls = self.unpriced = self.input = self.output = 0
        self.cost = {"USD": 0}  # billionths, by currency

    @classmethod
    def of_run(cls, totals: Mapping[Group, Sums], tenant: str | None = None) -> "Spent":
        spent = cls()
        for group, sums in totals.items():
            if tenant in (None, group.tenant):
                spent.add(sums, group.currency, group.provenance)
        return spent

    def add(self, sums: Sums, currency: str, provenance: str) -> None:
        unpriced = sums.calls if provenance == UNPRICED else 0
        self.add_sums(sums.calls, unpriced, sums.input_tokens, sums.output_tokens, currency, sums.cost)

    def add_sums(self, calls: int, unpriced: int, tokens_in: int, tokens_out: int, currency: str, cost: int) -> None:
        self.calls += calls
        self.unpriced += unpriced
        self.input += tokens_in
        self.output += tokens_out
        if cost:
            self.cost[currency] = self.cost.get(currency, 0) + cost

    def raise_to(self, other: "Spent") -> None:
        for name in ("calls", "unpriced", "input", "output"):
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        for currency, cost in other.cost.items():
            self.cost[currency] = max(cost, self.cost.get(currency, 0))

    def context(self, prefix: str) -> BudgetContext:
        """The keys of one scope, such as `trace`. Dollars are always there; another currency is once it has been spent."""
        costs: dict[str, int] = {}
        for currency, nanos in self.cost.items():
            key = cost_key(prefix, currency)
            costs[key] = costs.get(key, 0) + nanos
        return {
            f"{prefix}_cumulative_tokens": self.input + self.output,
            f"{prefix}_cumulative_input_tokens": self.input,
            f"{prefix}_cumulative_output_tokens": self.output,
            **{key: micros(nanos) for key, nanos in costs.items()},
            f"{prefix}_cumulative_calls": self.calls,
            f"{prefix}_cumulative_unpriced_calls": self.unpriced,
        }


def trace_context(spent: Spent, turn: Call | None = None, *, seen: bool = False) -> BudgetContext:
    """What a run's calls have spent, and the model call of one turn.

    The keys are the same with or without a turn, since Cedar skips a policy that reads a missing one. `seen` says that the run is
    known although it has no calls.
    """
    of_turn, has_turn = Spent(), turn is not None and turn.is_spend()
    if turn is not None and has_turn:
        of_turn.add(turn.sums(), turn.terms.currency, turn.terms.provenance)
    has_spent = bool(spent.calls or spent.input or spent.output or any(spent.cost.values()))
    return {"trace_seen": seen or has_spent, **spent.context("trace"), "span_seen": has_turn, **of_turn.context("span")}
