"""The patterns of aliases and conditions: `*` stands for any text, and case is ignored."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def _each(patterns: str | list[str]) -> list[str]:
    return [pattern.strip() for pattern in ([patterns] if isinstance(patterns, str) else patterns)]


def matches(patterns: str | list[str], values: Iterable[str]) -> bool:
    # Brackets are part of some models' names, as in claude-sonnet-4-6[1m].
    globs = [pattern.lower().replace("[", "[[]").replace("?", "[?]") for pattern in _each(patterns)]
    return any(fnmatchcase(value.lower(), glob) for value in values for glob in globs)


def literals(patterns: str | list[str]) -> list[str]:
    """The patterns that spell one name in full."""
    return [pattern for pattern in _each(patterns) if "*" not in pattern]
