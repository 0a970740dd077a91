"""Goes through the JSON that an attribute holds as text, without building it."""

import json
import re
from collections.abc import Callable
from typing import Final, final

import msgspec
from mypy_extensions import i64

from spantally.otlp.json_text import (
    CLOSE_LIST,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    OPEN_LIST,
    OPEN_OBJECT,
    QUOTE,
    SPACE,
    literal_end,
    string_end,
)

# What a token is, beside a bracket, which is its own byte.
END: Final = 0
NAME: Final = 1
STRING: Final = 2
NUMBER: Final = 3

LONGEST_LOOSE_JSON: Final = 2 << 20  # checking such a text builds it, at up to thirty times its size

_START: Final = re.compile(rb'\s*[\[{"]')
_check_strictly: Final[Callable[[bytes], object]] = msgspec.json.Decoder(msgspec.Raw).decode


def is_json(text: bytes) -> bool:
    """Whether it is an object, a list or a string. Line breaks in strings, NaN and half an emoji are allowed."""
    if not text or (text[0] > SPACE and text[0] not in (OPEN_LIST, OPEN_OBJECT, QUOTE)) or not _START.match(text):
        return False
    return _is_strict_json(text) or (len(text) <= LONGEST_LOOSE_JSON and _is_loose_json(text))


def _is_strict_json(text: bytes) -> bool:
    try:
        _check_strictly(text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return False
    return True


def _is_loose_json(text: bytes) -> bool:
    try:
        json.loads(text.decode("utf-8", "replace"), strict=False, parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True


def quote(content: bytes) -> bytes:
    return msgspec.json.encode(content.decode("utf-8", "replace"))


@final
class Tokens:
    """For a text that `is_json`. After `next`, the token is `text[start:end]`. Words such as `true` are passed over."""

    def __init__(self, text: bytes) -> None:
        self._text: Final = text
        self.start: i64 = 0
        self.end: i64 = 0
        self.kind: i64 = END

    def next(self) -> i64:
        self.kind = self._read()
        return self.kind

    def _read(self) -> i64:
        text, at = self._text, self.end
        while at < len(text):
            byte: i64 = text[at]
            self.start = at
            if byte == QUOTE:
                self.end = at = string_end(text, at)
                while at < len(text) and text[at] <= SPACE:
                    at += 1
                return NAME if at < len(text) and text[at] == COLON else STRING
            if byte in (OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST):
                self.end = at + 1
                return byte
            if byte <= SPACE or byte in (COMMA, COLON):
                at += 1
            else:
                at = literal_end(text, at)
                if ord("0") <= text[at - 1] <= ord("9"):
                    self.end = at
                    return NUMBER
        self.end = at
        return END
