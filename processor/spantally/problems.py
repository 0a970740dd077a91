"""Every way to not count something has a cause, a count and advice. Each module declares its own causes."""

from collections import Counter

from msgspec import Struct

MAX_ENTRIES = 2000
MAX_TEXT_LENGTH = 300
OVERFLOW = "(others)"


class Cause(Struct, frozen=True, cache_hash=True):
    name: str  # the `cause` label of spantally_problems_total
    meaning: str
    advice: str


ProblemKey = tuple[Cause, str, str]  # with the emitter and the detail


class Problems:
    """Counts by cause, emitter and detail, in bounded memory. A detail names keys or models, never content."""

    def __init__(self) -> None:
        self.counts: dict[ProblemKey, int] = {}
        self.worths: dict[ProblemKey, int] = {}  # only of those that have one

    def note(self, cause: Cause, emitter: str = "", detail: str = "", count: int = 1, worth: int = 0) -> None:
        """`worth` is the money that may be miscounted, for all of `count`, in billionths of a US dollar."""
        key = (cause, emitter[:MAX_TEXT_LENGTH], detail[:MAX_TEXT_LENGTH])
        if key not in self.counts and len(self.counts) >= MAX_ENTRIES:
            key = (cause, OVERFLOW, "")
        self.counts[key] = self.counts.get(key, 0) + count
        if worth:
            self.worths[key] = self.worths.get(key, 0) + abs(worth)

    def drain(self) -> dict[ProblemKey, int]:
        """Forgets what was noted since the last call, and hands over its counts."""
        counts, self.counts, self.worths = self.counts, {}, {}
        return counts


def by_cause(amounts: dict[ProblemKey, int]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for (cause, _, _), amount in amounts.items():
        sums[cause.name] += amount
    return sums
