"""Every way to not count something has a cause, a count and advice. Each module declares its own causes."""

from msgspec import Struct

MOST_ENTRIES = 2000
LONGEST_TEXT = 300
OVERFLOW = "(others)"


class Cause(Struct, frozen=True, cache_hash=True):
    name: str  # the `cause` label of spantally_problems_total
    meaning: str
    advice: str


class Problems:
    """Counts by cause, emitter and detail, in bounded memory. A detail names keys or models, never content."""

    def __init__(self) -> None:
        self.counts: dict[tuple[Cause, str, str], int] = {}

    def note(self, cause: Cause, emitter: str = "", detail: str = "", count: int = 1) -> None:
        key = (cause, emitter[:LONGEST_TEXT], detail[:LONGEST_TEXT])
        if key not in self.counts and len(self.counts) >= MOST_ENTRIES:
            key = (cause, OVERFLOW, "")
        self.counts[key] = self.counts.get(key, 0) + count

    def drain(self) -> dict[tuple[Cause, str, str], int]:
        """Hands over what was noted since the last call."""
        counts, self.counts = self.counts, {}
        return counts
