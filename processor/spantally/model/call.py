"""A row of the ledger: one real request to a model, merged from all its views, attributed and priced."""

from typing import Final

from msgspec import Struct

from spantally.model.record import Labels
from spantally.model.route import Claim, Terms
from spantally.model.usage import Usage

UNKNOWN: Final = "unknown"
# Found on records and inherited from ancestors. Users add their own.
LABEL_DIMENSIONS: Final = (
    "tenant", "user", "session", "agent", "agent_version", "definition", "prompt_version", "task_class", "service", "account",
)  # fmt: skip
DIMENSIONS: Final = (*LABEL_DIMENSIONS, "provider", "model", "outcome", "run_id")

# What counters add up: calls, input, cache_read, cache_write, output, reasoning, cost.
Amounts = tuple[int, ...]
NOTHING: Final[Amounts] = (0,) * 7

# The series of a call that came from `import`: it is history, and shows in no counter.
HISTORY: Final = 0


class Call(Struct, gc=False):
    run: bytes
    views: tuple[bytes, ...]  # its records' ids, sorted; some may be in other runs
    at: int  # when its answer came, in Unix nanoseconds
    labels: Labels
    emitters: str  # sorted, joined by " + "
    usage: Usage | None
    failed: bool
    sampled: bool
    claim: Claim | None
    cost: int  # billionths of `terms.currency`
    ours: int | None  # our own figure in the same currency, kept when the claim won
    terms: Terms
    requests: int = 1  # 0 for an aggregate's cost that stands in for its unpriced calls
    series: int | None = None  # the counters' series; None until it settles
    counted: Amounts | None = None  # what that series has received, when it is not `amounts()`
    ids: tuple[str, ...] = ()  # the provider's response and request ids

    @property
    def id(self) -> str:
        """Unique in its run, and the same on every instance and in any order of arrival."""
        return self.views[0].hex()

    def amounts(self) -> Amounts:
        usage = self.usage
        if usage is None:
            return (self.requests, 0, 0, 0, 0, 0, self.cost)
        return (
            self.requests,
            usage.input or 0,
            usage.cache_read or 0,
            usage.cache_write or 0,
            usage.output or 0,
            usage.reasoning or 0,
            self.cost,
        )

    def dimension(self, name: str) -> str:
        """Its value in full, as the ledger keeps it."""
        match name:
            case "model":
                return self.terms.route.model or UNKNOWN
            case "provider":
                return self.terms.provider or self.terms.route.provider or UNKNOWN
            case "outcome":
                return "error" if self.failed else "ok"
            case "run_id":
                return self.labels.get(name) or self.run.hex()
        return self.labels.get(name, UNKNOWN)
