"""Splits keys and names into their words, whatever their case and separators."""

import re

from spantally.cache import Memo, in_bytes

Words = tuple[str, ...]

# A lifetime such as `5m` or `1hr` is one word.
_WORD = re.compile(r"\d+(?:m|min|h|hr)(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Some stores and bridges take the case out of a key, as in `inputtokens`.
_JOINED_WORD = re.compile(r"tokens?|count|input|output|prompt|completion|total|max|cached?|read|write|creation|reasoning")
_JOINED = re.compile(rf"(?=.*token)(?:{_JOINED_WORD.pattern})+")
_SEPARATOR = re.compile(r"[.:/#]")


def _split(text: str) -> Words:
    words = [word.lower() for word in _WORD.findall(text)]
    return tuple([part for word in words for part in (_JOINED_WORD.findall(word) if _JOINED.fullmatch(word) else [word])])


words_of = Memo[str, Words](_split, 2**20, in_bytes(copies=8)).__getitem__


def segments_of(key: str) -> list[Words]:
    """The words of each part of a dotted key. There are none for a key of a list's item, which is content."""
    parts = _SEPARATOR.split(key)
    if any(part.isdecimal() for part in parts):
        return []
    return [words for part in parts if (words := words_of(part))]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
