"""Every way to not count something has a cause, a count and advice. Each module declares its own causes."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from spantally.redaction.identities import mask_credentials

MAX_ENTRIES = 2000
MAX_TEXT_LENGTH = 300
OVERFLOW = "(others)"


class Cause(Struct, frozen=True, cache_hash=True):
    name: str  # the `cause` label of spantally_problems_total
    meaning: str
    advice: str


ProblemKey = tuple[Cause, str, str]  # with the emitter and the detail


class Lookalike(NamedTuple):
    """An attribute's key that no dimension reads, though it looks like one's."""

    dimension: str
    key: str
    service: str  # empty when that is not known


class Problems:
    """Counts by cause, emitter and detail, in bounded memory. A detail names keys or models, never content."""

    def __init__(self) -> None:
        self.counts: dict[ProblemKey, int] = {}
        self.worths: dict[ProblemKey, int] = {}  # only of those that have one
        self.lookalikes: set[Lookalike] = set()  # no problems, but what `status` suggests for spend that is `unknown`

    def note(self, cause: Cause, emitter: str = "", detail: str = "", count: int = 1, worth: int = 0) -> None:
        """`worth` is the money that may be miscounted, for all of `count`, in billionths of a US dollar."""
        key = (cause, emitter[:MAX_TEXT_LENGTH], detail[:MAX_TEXT_LENGTH])
        if key not in self.counts:
            key = (cause, mask_credentials(key[1]), mask_credentials(key[2]))
        if key not in self.counts and len(self.counts) >= MAX_ENTRIES:
            key = (cause, OVERFLOW, "")
        self.counts[key] = self.counts.get(key, 0) + count
        if worth:
            self.worths[key] = self.worths.get(key, 0) + abs(worth)

    def note_lookalike(self, lookalike: Lookalike) -> None:
        if len(self.lookalikes) < MAX_ENTRIES:
            self.lookalikes.add(lookalike)

    def drain(self) -> dict[ProblemKey, int]:
        """Forgets what was noted since the last call, and hands over its counts."""
        counts, self.counts, self.worths = self.counts, {}, {}
        self.lookalikes = set()
        return counts


def by_cause(amounts: dict[ProblemKey, int]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for (cause, _, _), amount in amounts.items():
        sums[cause.name] += amount
    return sums
