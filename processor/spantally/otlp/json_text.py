"""JSON's tokens, read in place from its bytes. Reading past the end raises IndexError."""

import json
import re
from collections.abc import Callable
from typing import Final

import msgspec
from librt.strings import BytesWriter
from mypy_extensions import i64

from spantally.otlp import MalformedRequest
from spantally.otlp.ranges import find_byte

SPACE: Final = 0x20
QUOTE: Final = 0x22
COMMA: Final = 0x2C
COLON: Final = 0x3A
OPEN_LIST: Final = 0x5B
BACKSLASH: Final = 0x5C
CLOSE_LIST: Final = 0x5D
OPEN_OBJECT: Final = 0x7B
CLOSE_OBJECT: Final = 0x7D

NOT_JSON: Final = "the body is not valid JSON"
# A longer string is decoded in pieces, since a `str` can take four times its bytes.
PIECE_BYTES: Final = 1 << 20
# An invalid byte becomes three, and `0,` can become eight.
MAX_GROWTH: Final = 32 << 20
GROWS_TOO_MUCH: Final = "the body's JSON would be over 32 MiB larger as protobuf"

_LOW_SURROGATE: Final = re.compile(rb"\\u[dD][c-fC-F]")
_decode_string: Final[Callable[[bytes], str]] = msgspec.json.Decoder(str).decode


def valid_unicode(text: str) -> str:
    """Without halves of surrogate pairs, which JSON and Python allow and UTF-8 does not."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def skip_space(data: bytes, at: i64) -> i64:
    while data[at] in (SPACE, 0x0A, 0x09, 0x0D):
        at += 1
    return at


def literal_end(data: bytes, at: i64) -> i64:
    """The end of the number or word at `at`."""
    while at < len(data):
        byte: i64 = data[at]
        if byte <= SPACE or byte in (COMMA, CLOSE_OBJECT, CLOSE_LIST):
            break
        at += 1
    return at


def string_end(data: bytes, at: i64) -> i64:
    """Just past the closing quote of the string that opens at `at`."""
    while True:
        at = find_byte(data, QUOTE, at + 1, len(data))
        if at < 0:
            raise IndexError
        if data[at - 1] != BACKSLASH or not _is_escaped(data, 0, at):
            return at + 1


def _is_escaped(data: bytes, start: i64, at: i64) -> bool:
    first = at
    while first > start and data[first - 1] == BACKSLASH:
        first -= 1
    return (at - first) & 1 == 1


def string_content(data: bytes, start: i64, end: i64, is_ascii: bool) -> bytes:
    """The string `data[start:end]` as valid UTF-8, without its quotes and escapes. `is_ascii` says that all of `data` is."""
    if end - start > PIECE_BYTES:
        return _long_content(data, start + 1, end - 1)
    content = data[start + 1 : end - 1]
    if BACKSLASH in content:
        return _unescape(data[start:end])
    return content if is_ascii or content.isascii() else content.decode("utf-8", "replace").encode()


def _unescape(string: bytes) -> bytes:
    try:
        return _decode_string(string).encode()
    except (ValueError, msgspec.DecodeError):  # it refuses line breaks, half an emoji and invalid UTF-8
        return _unescape_leniently(string)


def _unescape_leniently(string: bytes) -> bytes:
    try:
        return valid_unicode(json.loads(string.decode("utf-8", "replace"), strict=False)).encode()
    except ValueError:
        raise MalformedRequest(NOT_JSON) from None


def _long_content(data: bytes, start: i64, end: i64) -> bytes:
    content = BytesWriter()
    at = start
    while at < end:
        cut = _between_characters(data, at, at + PIECE_BYTES) if at + PIECE_BYTES < end else end
        content.write(_unescape(b'"' + data[at:cut] + b'"'))
        at = cut
        if len(content) > end - start + MAX_GROWTH:
            raise MalformedRequest(GROWS_TOO_MUCH)
    return content.getvalue()


def _between_characters(data: bytes, start: i64, at: i64) -> i64:
    """A position near `at` that is inside no escape, surrogate pair or UTF-8 sequence."""
    escape: i64 = data.rfind(b"\\", at - 6, at + 1)
    if escape < 0:
        first = at
        while first > at - 3 and data[first] & 0xC0 == 0x80:
            first -= 1
        return first if data[first] >= 0xC0 else at
    if _is_escaped(data, start, escape):
        return escape - 1
    return escape + 6 if _LOW_SURROGATE.match(data, escape) else escape
