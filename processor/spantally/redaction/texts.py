"""Masks one text. JSON is masked string by string, so that it stays valid and a path can exempt one field."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any

from spantally.cache import Memo
from spantally.otlp.edit import splice
from spantally.redaction.patterns import (
    CREDENTIAL_NAME,
    CREDENTIALS,
    EMAIL,
    HEX,
    NUMBER,
    Detector,
    Kind,
    compile_pattern,
    matches,
)

MASK = b"[redacted]"
DEEPEST_JSON = 8  # JSON within JSON strings; deeper text is masked as plain text
LONGEST_REMEMBERED = 8192
LONGEST_PATH = 512

_ID_NAME = re.compile(rb"(?:(?:^|[._#-])(?i:u?u?ids?|trace_?parent)|[a-z]I[dD]s?)\Z")
_JSON_START = re.compile(rb'\s*[\[{"]')
_JSON_TOKEN = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"|[-\d][\d.eE+-]*+)(\s*+:)?|[\[\]{}]', re.DOTALL)


class Care(IntEnum):
    """How much is masked. Each level masks all that the ones before it do."""

    IDENTITY = 0  # credentials
    ID = 1  # e-mail addresses and the user's patterns
    TEXT = 2  # long hex strings
    CREDENTIAL = 3  # the whole value


class Masker:
    """Paths name a value: `key` for an attribute, and `key#a.b` for a field inside it."""

    def __init__(
        self, patterns: Sequence[str] = (), identity_keys: Iterable[str] = (), credential_keys: Iterable[str] = ()
    ) -> None:
        credential_keys = set(credential_keys)
        self.detector = Detector(patterns, credential_keys)
        self._identities = {key.encode() for key in identity_keys}
        self._credentials = {key.encode() for key in credential_keys}
        self._extra = [compile_pattern(pattern) for pattern in patterns]
        levels = [*((Care.IDENTITY, kind) for kind in CREDENTIALS), (Care.ID, EMAIL), (Care.TEXT, HEX)]
        self._kinds = [(care, kind, compile_pattern(kind.pattern)) for care, kind in levels]
        self._cares = Memo(self._care_of)
        # Every turn of a conversation repeats the earlier ones.
        self._remembered = Memo[tuple[bytes, Care], bytes](lambda key: self._mask_plain(*key), size=512)

    def care_of(self, path: bytes, inherited: Care = Care.TEXT) -> Care:
        return inherited if inherited == Care.CREDENTIAL else self._cares[path[-LONGEST_PATH:]]

    def _care_of(self, path: bytes) -> Care:
        if path in self._credentials or CREDENTIAL_NAME.search(path):
            return Care.CREDENTIAL
        if path in self._identities:
            return Care.IDENTITY
        # In content, a field called `id` can hold anything.
        return Care.ID if b"#" not in path and _ID_NAME.search(path) else Care.TEXT

    def mask(self, text: bytes, care: Care = Care.TEXT, path: bytes = b"", depth: int = 0) -> bytes:
        if care == Care.CREDENTIAL:
            return MASK if text else text
        if depth < DEEPEST_JSON and _is_json(text):
            return self._mask_json(text, care, path, depth) if self.detector.suspects(text) else text
        return self._remembered[text, care] if len(text) <= LONGEST_REMEMBERED else self._mask_plain(text, care)

    def _mask_plain(self, text: bytes, care: Care) -> bytes:
        if not self.detector.suspects(text):
            return text
        for pattern in self._extra if care >= Care.ID else ():
            text = splice(text, 0, len(text), [(start, end, MASK) for start, end in matches(pattern, text)])
        for least, kind, pattern in self._kinds:
            if care >= least:
                text = splice(text, 0, len(text), list(_secrets(kind, pattern, text)))
        return text

    def _mask_json(self, text: bytes, care: Care, path: bytes, depth: int) -> bytes:
        edits = []
        outer: list[tuple[bytes, Care]] = []  # the path and care of each open object and array
        for token in _JSON_TOKEN.finditer(text):
            literal = token[1]
            if literal is None:
                if token[0] in b"[{":
                    # An object under a credential's name is more often its schema than the credential.
                    outer.append((path, Care.TEXT if care == Care.CREDENTIAL and token[0] == b"{" else care))
                else:
                    path, care = outer.pop()
                    path, care = outer[-1] if outer else (path, care)
            elif literal[0] == ord('"'):
                content = _unquote(literal)
                if token[2]:
                    path = inside(outer[-1][0], content)
                    care = self.care_of(path)
                    masked = self.mask(content, Care.TEXT, depth=DEEPEST_JSON)
                else:
                    masked = self.mask(content, care, path, depth + 1)
                if masked != content:
                    edits.append((*token.span(1), _quote(masked)))
            elif self._extra and Care.ID <= care < Care.CREDENTIAL and self._mask_plain(literal, care) != literal:
                edits.append((*token.span(1), _quote(MASK)))
        text = splice(text, 0, len(text), edits)
        for pattern in self._extra:
            text = _mask_across_tokens(text, matches(pattern, text))
        return text


def inside(path: bytes, name: bytes) -> bytes:
    """The path of a member. A very long one keeps only its end, which is all that can still matter."""
    joined = path + (b"." if b"#" in path else b"#") + name
    return joined if len(joined) < LONGEST_PATH else b"#" + joined[1 - LONGEST_PATH :]


def _secrets(kind: Kind, pattern: Any, text: bytes) -> Iterator[tuple[int, int, bytes]]:
    mask = f"[redacted {kind.name}]".encode()
    for match in pattern.finditer(text):
        start, end = match.span(match.lastindex or 0)
        if kind is not HEX or not NUMBER.fullmatch(text, start, end):
            yield start, end, mask


def _is_json(text: bytes) -> bool:
    if not _JSON_START.match(text):
        return False
    try:
        json.loads(text.decode(errors="replace"), strict=False, parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True


def _unquote(literal: bytes) -> bytes:
    if b"\\" not in literal:
        return literal[1:-1]
    content: str = json.loads(literal.decode(errors="replace"), strict=False)
    return content.encode(errors="replace")


def _quote(content: bytes) -> bytes:
    return json.dumps(content.decode(errors="replace"), ensure_ascii=False).encode()


def _mask_across_tokens(text: bytes, ranges: list[tuple[int, int]]) -> bytes:
    """A match that no one token holds, such as that of `"ssn": "\\d+`, takes with it each value that it touches."""
    edits = []
    for token in _JSON_TOKEN.finditer(text) if ranges else ():
        start, end = token.span(1)
        while ranges and ranges[0][1] <= start:
            del ranges[0]
        if ranges and token[1] and not token[2] and ranges[0][0] < end and not start <= ranges[0][0] < ranges[0][1] <= end:
            edits.append((start, end, _quote(MASK)))
    return splice(text, 0, len(text), edits)
