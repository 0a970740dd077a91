"""Says which parts of some bytes may hold a secret, so that only those are opened. It errs only towards suspicion.

RE2 reads far faster than it can be called. So each search runs on from the part that is asked about to the next match, however
far that is, and a request without one costs a single search.
"""

from typing import Any, Final, final

from mypy_extensions import i64

from spantally.redaction.patterns import MAX_MATCHES

# Searches, matches, masked texts and JSON tokens in one record: about half a second's work. Past it, its texts are masked unread.
MAX_EFFORT: Final = 200_000
_NEVER: Final = 1 << 60


@final
class Effort:
    def __init__(self) -> None:
        self._left: i64 = MAX_EFFORT

    def spend(self, amount: i64 = 1) -> bool:
        """False if there is none left."""
        self._left -= amount
        return self._left >= 0

    def is_spent(self) -> bool:
        return self._left < 0

    def renew(self) -> None:
        self._left = MAX_EFFORT


@final
class _Search:
    """One pattern's latest match."""

    def __init__(self, pattern: Any, allowed: i64) -> None:
        self.pattern: Final = pattern
        self.allowed = allowed
        self.start: i64 = 0
        self.end: i64 = 0


@final
class Suspects:
    def __init__(self, data: bytes, hints: list[Any], user_hints: list[Any], effort: Effort) -> None:
        self._data: Final = data
        self._effort: Final = effort
        self._searches: Final = [_Search(hint, _NEVER) for hint in hints] + [_Search(hint, MAX_MATCHES) for hint in user_hints]

    def touch(self, start: i64, end: i64) -> bool:
        """Whether a match overlaps this range. Each `start` must be at or after the one before."""
        for search in self._searches:
            if search.end <= start:
                if search.allowed == 0 or not self._effort.spend():
                    return True
                search.allowed -= 1
                match = search.pattern.search(self._data, start)
                if match is None:
                    search.start = search.end = _NEVER
                else:
                    first, last = match.span()
                    search.start = first
                    search.end = max(last, first + 1)
            if search.start < end:
                return True
        return False
