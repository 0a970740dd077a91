"""Overwrites erased names in a protobuf export request with as many asterisks, so that every size in it stays right.

A name is overwritten where it is a whole value, or a token: no letter or digit joins it on either side. So `customer-1` goes from
`customer-1:2` and from the middle of a prompt, and `customer-123` stays. A very short name or a short number turns up by chance,
so it goes only as a whole value or a whole quoted string. Ids and the keys of attributes are never touched.
"""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Final, final
from urllib.parse import quote

from mypy_extensions import i64

from spantally.otlp import MalformedRequest, schema, tags
from spantally.otlp.encode import any_value, fits_int64
from spantally.otlp.json_text import QUOTE
from spantally.otlp.schema import Message
from spantally.otlp.wire import MAX_DEPTH, last_field, read_field
from spantally.redaction import json_tokens
from spantally.redaction.json_tokens import Tokens, is_json
from spantally.redaction.patterns import any_of
from spantally.redaction.suspects import Effort, Suspects

SHORTEST_TOKEN: Final = 3
SHORTEST_NUMBER: Final = 8
BLOT: Final = b"*"

_ENDS_IN_ESCAPE: Final = re.compile(rb"(?:\\[nrtbf]|\\u([0-9a-fA-F]{4})|%[0-9a-fA-F]{2})\Z")
_ESCAPE: Final = re.compile(rb"\\u([0-9a-fA-F]{4})")
_FIRST_UNSPACED_SCRIPT: Final = "\u2e80"  # Chinese, Japanese and Korean, where a Latin name has no spaces around it


def overwrite_names(signal: str, body: bytes, names: Iterable[str], user_keys: Iterable[str] = ()) -> bytes:
    """Under `user_keys` a value is someone's name, so only a whole one is overwritten there, even if it is sent as an integer."""
    wanted = frozenset(names) - {""}
    return _eraser(wanted, frozenset(user_keys)).erase(signal, body) if wanted else body


@lru_cache(1)
def _eraser(names: frozenset[str], user_keys: frozenset[str]) -> "_Eraser":
    return _Eraser(names, user_keys)


@final
class _Eraser:
    def __init__(self, names: frozenset[str], user_keys: frozenset[str]) -> None:
        self.user_keys: Final = {key.encode() for key in user_keys}
        # Whether each spelling is taken as a token.
        self.spellings: Final[dict[bytes, bool]] = {}
        self.integers: Final[set[bytes]] = set()
        for name in names:
            is_token = len(name) >= (SHORTEST_NUMBER if name.isdecimal() else SHORTEST_TOKEN) or not name.isascii()
            for spelling in (name, json.dumps(name)[1:-1], json.dumps(name, ensure_ascii=False)[1:-1], quote(name, safe="")):
                self.spellings[spelling.encode("utf-8", "replace")] = is_token
            if user_keys and re.fullmatch(r"-?[1-9][0-9]{0,18}", name) and fits_int64(int(name)):
                self.integers.add(any_value(int(name)))
        self.sizes: Final = sorted({len(spelling) for spelling in self.spellings}, reverse=True)
        self.patterns: Final[list[Any]] = any_of([*self.spellings, *self.integers])

    def erase(self, signal: str, body: bytes) -> bytes:
        walk = _Walk(self, body)
        walk.message(schema.request_of(signal), 0, len(body), False, 0)
        return body if walk.edited is None else bytes(walk.edited)


@final
class _Walk:
    def __init__(self, eraser: _Eraser, body: bytes) -> None:
        self._eraser: Final = eraser
        self._body: Final = body
        self._effort: Final = Effort()
        self._suspects: Final = Suspects(body, eraser.patterns, [], self._effort)
        self.edited: bytearray | None = None

    def message(self, message: Message, first: i64, end: i64, is_user: bool, depth: i64) -> None:
        """A part that cannot be read is searched as one text."""
        if depth > MAX_DEPTH:
            self._text(first, end)
            return
        try:
            self._fields(message, first, end, is_user, depth)
        except MalformedRequest:
            self._text(first, end)

    def _fields(self, message: Message, at: i64, end: i64, is_user: bool, depth: i64) -> None:
        body, eraser = self._body, self._eraser
        if message.role == schema.PAIR:
            start, stop = last_field(body, at, end, tags.KEY)
            is_user = body[start:stop] in eraser.user_keys
        elif is_user and body[at:end] in eraser.integers:
            self._write(at, any_value("*" * (end - at - 2)))
            return
        while at < end:
            tag, start, at = read_field(body, at, end)
            member = message.by_tag(tag)
            if member is None or tag & 7 != tags.DELIMITED or member.kind == schema.ID:
                continue
            if depth < 3:
                self._effort.renew()
            if not self._suspects.touch(start, at):
                continue
            if member.message is not None:
                self.message(member.message, start, at, is_user, depth + 1)
            elif message.role == schema.PAIR:
                continue  # a key
            elif body[start:at] in eraser.spellings:
                self._write(start, BLOT * (at - start))
            elif not is_user or is_json(body[start:at]):
                self._text(start, at)

    def _text(self, offset: i64, end: i64) -> None:
        text = self._body[offset:end]
        for pattern in self._eraser.patterns:
            at: i64 = 0
            numbers: Tokens | None = None
            while True:
                if not self._effort.spend():
                    self._write(offset, BLOT * len(text))
                    return
                match = pattern.search(text, at)
                if match is None:
                    break
                at = int(match.start())
                size = self._name_at(text, at)
                if not size:
                    at += 1
                    continue
                blot = BLOT * size
                if text[at : at + size].isdigit():
                    numbers = numbers or Tokens(text if is_json(text) else b"")
                    if _is_in_number(numbers, at):  # JSON stays valid
                        blot = b'"' + blot[2:] + b'"' if (numbers.start, numbers.end) == (at, at + size) else b""
                self._write(offset + at, blot)
                at += size

    def _name_at(self, text: bytes, start: i64) -> i64:
        """The size of the longest name that stands there, or 0."""
        for size in self._eraser.sizes:
            end: i64 = start + size
            is_token = self._eraser.spellings.get(text[start:end]) if end <= len(text) else None
            if is_token is None:
                continue
            if is_token:
                if not _joins(_before(text, start), _after(text, start)) and not _joins(_after(text, end), _before(text, end)):
                    return size
            elif start > 0 and text[start - 1] == QUOTE and text[end : end + 2].lstrip(b"\\").startswith(b'"'):
                return size
        return 0

    def _write(self, at: i64, content: bytes) -> None:
        if self.edited is None:
            self.edited = bytearray(self._body)
        self.edited[at : at + len(content)] = content


def _is_in_number(tokens: Tokens, at: i64) -> bool:
    while tokens.end <= at and tokens.next() != json_tokens.END:
        pass
    return tokens.kind == json_tokens.NUMBER and tokens.start <= at


def _before(text: bytes, at: i64) -> str:
    """The character before a position, or nothing. The letter that ends an escape such as `\\n` or `%2F` is none."""
    tail = text[max(at - 6, 0) : at]
    escape = _ENDS_IN_ESCAPE.search(tail)
    if escape:
        return chr(int(escape[1], 16)) if escape[1] else ""
    return tail.decode("utf-8", "replace")[-1:]


def _after(text: bytes, at: i64) -> str:
    escape = _ESCAPE.match(text, at)
    return chr(int(escape[1], 16)) if escape else text[at : at + 4].decode("utf-8", "replace")[:1]


def _joins(neighbour: str, edge: str) -> bool:
    """Whether a character beside a name makes one word with the name's own first or last."""
    return neighbour.isalnum() and edge.isalnum() and (neighbour < _FIRST_UNSPACED_SCRIPT) == (edge < _FIRST_UNSPACED_SCRIPT)
