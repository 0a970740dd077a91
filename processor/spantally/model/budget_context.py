"""What has been spent, as the flat integers and booleans that a policy engine takes. The service and the tracker share this."""

import re
from collections.abc import Iterable

from spantally.model.call import Call
from spantally.model.route import UNPRICED

BudgetContext = dict[str, int | bool]

# Cedar's integers are 64 bits, and it refuses a context with a larger one.
LARGEST = 2**63 - 1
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

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self.calls = self.unpriced = self.input = self.output = 0
        self.cost = {"USD": 0}  # billionths, by currency
        for call in calls:
            self.add(call)

    def add(self, call: Call) -> None:
        calls, tokens_in, _, _, tokens_out, _, cost = call.amounts()
        self.add_sums(calls, calls if call.terms.provenance == UNPRICED else 0, tokens_in, tokens_out, call.terms.currency, cost)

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


def trace_context(calls: Iterable[Call], span_id: bytes | None = None, *, seen: bool = False) -> BudgetContext:
    """What a run's calls have spent, and the turn whose model call has `span_id` among its views.

    The keys are the same with or without a span, since Cedar skips a policy that reads a missing one. `seen` says that the run is
    known although it has no calls.
    """
    calls = list(calls)
    turn = [call for call in calls if span_id in call.views] if span_id else []
    return {
        "trace_seen": seen or bool(calls),
        **Spent(calls).context("trace"),
        "span_seen": bool(turn),
        **Spent(turn).context("span"),
    }
