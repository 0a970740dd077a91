"""A row of the ledger: one real request to a model, merged from all its views, attributed and priced."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from spantally.model.record import NO_LABELS, Labels
from spantally.model.route import Claim, Terms
from spantally.model.sums import Sums
from spantally.model.usage import Usage

UNKNOWN: Final = "unknown"
ERASED: Final = "erased"
# Found on records and inherited from ancestors. Users add their own.
LABEL_DIMENSIONS: Final = (
    "tenant", "user", "session", "agent", "agent_version", "definition", "prompt_version", "task_class", "service", "account",
)  # fmt: skip
DIMENSIONS: Final = (*LABEL_DIMENSIONS, "provider", "model", "outcome", "run_id")

# What a row stands for. Only the first two are spend: the others are notes that the accounting keeps for itself.
MODEL_CALL: Final = 0
AGGREGATE: Final = 1  # what an aggregate shows and no call does
UNDECIDED: Final = 2  # the same, while its run is open and calls may yet turn up
UNEXPLAINED: Final = 3  # what an aggregate has beyond its calls, to be reported when its run closes
WRAPPER: Final = 4  # a view that wraps several calls, and adds nothing to them

# In place of a series of the counters.
WAITING: Final = -1
HISTORY: Final = 0  # it reaches no counter


@final
@mypyc_attr(acyclic=True)
class Call:
    def __init__(
        self,
        run: bytes,
        views: list[bytes],
        at: int,
        labels: Labels,
        emitters: str,
        usage: Usage | None,
        failed: bool,
        sampled: bool,
        claim: Claim | None,
        cost: int,
        ours: int | None,
        terms: Terms,
        requests: int = 1,
        ids: tuple[str, ...] = (),
    ) -> None:
        self.run = run
        self.views = views  # its records' ids, sorted
        self.view_runs: list[bytes] | None = None  # the run of each, if some are in other runs
        self.at = at  # when its answer came, in Unix nanoseconds
        self.labels = labels
        self.emitters = emitters  # sorted, joined by " + "
        self.usage = usage
        self.failed = failed
        self.sampled = sampled
        self.claim = claim
        self.cost = cost  # billionths of `terms.currency`
        self.ours = ours  # our own figure in the same currency, kept when the claim won
        self.terms = terms
        self.requests = requests  # 0 for an aggregate that only completes calls which are already counted
        self.ids = ids  # the provider's response and request ids
        self.kind = MODEL_CALL
        # The settings that derived its cost and its labels. It keeps them until `reprice` or `relabel` says otherwise.
        self.price_revision = ""
        self.lookup_revision = ""
        self.overrides = NO_LABELS  # labels that `relabel --set` gave it

        # Its place in the log.
        self.sign = 1  # -1 for the reversal of an earlier entry
        self.part = 0
        self.is_current = True  # neither a reversal nor reversed

        self.series = WAITING
        self.due = 0.0  # when to look at it again, for its wait is over; 0 if there is no need
        self.counted: Sums | None = None  # what its series has received, when that is not `sums()`

    @property
    def id(self) -> str:
        """Unique in its run, and the same on every instance and in any order of arrival."""
        return self.views[0].hex()

    def run_of_view(self, place: int) -> bytes:
        return self.run if self.view_runs is None else self.view_runs[place]

    def is_spend(self) -> bool:
        return self.kind <= AGGREGATE

    def add_to(self, sums: Sums) -> None:
        sums.calls += self.requests
        sums.cost += self.cost
        usage = self.usage
        if usage is None:
            if not self.failed:
                sums.calls_without_usage += self.requests
            return
        tokens_in = usage.input or 0
        sums.input_tokens += tokens_in
        sums.cache_read_tokens += usage.cache_read or 0
        sums.cache_write_tokens += usage.cache_write or 0
        sums.output_tokens += usage.output or 0
        sums.reasoning_tokens += usage.reasoning or 0
        sums.fresh_input_tokens += max(0, tokens_in - usage.cache)
        if usage.cache_read is not None or usage.cache_write is not None:
            sums.measured_input_tokens += tokens_in

    def sums(self) -> Sums:
        sums = Sums()
        self.add_to(sums)
        return sums

    def copy(self) -> "Call":
        """The same row, with no place in the log or the counters."""
        copy = Call(
            self.run, self.views, self.at, self.labels, self.emitters, self.usage, self.failed, self.sampled, self.claim,
            self.cost, self.ours, self.terms, self.requests, self.ids,
        )  # fmt: skip
        copy.view_runs = self.view_runs
        copy.kind = self.kind
        copy.price_revision = self.price_revision
        copy.lookup_revision = self.lookup_revision
        copy.overrides = self.overrides
        return copy

    def row(self) -> tuple[object, ...]:
        """All that the ledger says of it."""
        return (
            self.run, self.views, self.view_runs, self.at, self.labels, self.emitters, self.usage, self.failed, self.sampled,
            self.claim, self.cost, self.ours, self.terms, self.requests, self.ids, self.kind,
        )  # fmt: skip

    def dimension(self, name: str) -> str:
        """Its value in full, as the ledger keeps it."""
        if name == "model":
            return self.terms.route.model or UNKNOWN
        if name == "provider":
            return self.terms.provider or self.terms.route.provider or UNKNOWN
        if name == "outcome":
            return "error" if self.failed else "ok"
        if name == "run_id":
            return self.labels.get(name) or self.run.hex()
        return self.labels.get(name, UNKNOWN)

    def __repr__(self) -> str:
        return f"Call{self.row()!r}"
