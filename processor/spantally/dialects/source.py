"""Where a value is found: `key`, `key#path.in.json`, `key~pattern with a *`, `$name` or `=constant`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache

NAME = "$name"  # the span's or the event's


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    spelled: str
    key: str = ""  # `*` stands for any text; empty for a constant
    # Each step is a member's name, with the rest of the path from there, since names may hold dots.
    path: tuple[tuple[str, str], ...] = ()
    around: tuple[str, str] | None = None  # the text before and after the part that is wanted
    constant: str | None = None
    table: dict[str, str] | None = None  # a lookup, through which the value goes
    skipped: frozenset[str] = frozenset()  # values, in lower case, that count as absent

    @property
    def is_whole(self) -> bool:
        """Whether it takes all of an attribute's value."""
        return self.key not in ("", NAME) and not (self.path or self.around)

    @property
    def plain(self) -> bool:
        """Whether it is an attribute's value as it stands."""
        return self.is_whole and not self.skipped and self.table is None


@lru_cache(maxsize=4096)
def parse_source(spelled: str) -> Source:
    if spelled.startswith("="):
        return Source(spelled, constant=spelled[1:])
    place, tilde, pattern = spelled.partition("~")
    key, hash_sign, path = place.partition("#")
    steps = path.split(".") if hash_sign else []
    if not key.strip() or "" in steps:
        raise ValueError(f"{spelled!r} is not a key: write `key`, or `key#path` to look inside a JSON value")
    if tilde and pattern.count("*") != 1:
        raise ValueError(f"the pattern after `~` in {spelled!r} needs exactly one `*`, for the part to keep")
    before, _, after = pattern.partition("*")
    rests = [".".join(steps[index:]) for index in range(len(steps))]
    return Source(spelled, key.strip(), tuple(zip(steps, rests, strict=True)), (before, after) if tilde else None)


class Patterns:
    """Texts in which `*` stands for anything, and every other character for itself."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._exact = frozenset(pattern for pattern in patterns if "*" not in pattern)
        self._wild = [pattern for pattern in patterns if "*" in pattern]
        self._compiled: re.Pattern[str] | None = None

    def __contains__(self, text: str) -> bool:
        if text in self._exact or not self._wild:
            return text in self._exact
        if self._compiled is None:  # most are never needed, and compiling them all would slow the start
            self._compiled = re.compile("|".join(translate(re.sub(r"([\[?])", r"[\1]", wild)) for wild in self._wild))
        return self._compiled.match(text) is not None
