"""Masks one text. JSON is masked string by string, so that it stays valid and a path can exempt one field."""

from collections.abc import Iterable, Sequence
from typing import Any, Final, final

from mypy_extensions import i64

from spantally.otlp.edit import Splice
from spantally.otlp.json_text import BACKSLASH, CLOSE_LIST, CLOSE_OBJECT, OPEN_LIST, OPEN_OBJECT, string_content
from spantally.otlp.ranges import find_byte
from spantally.redaction import json_tokens, patterns
from spantally.redaction.care import CREDENTIAL, ID, IDENTITY, TEXT, CareByPath, inside
from spantally.redaction.json_tokens import Tokens, is_json, quote
from spantally.redaction.suspects import Effort, Suspects

MASK: Final = b"[redacted]"
QUOTED_MASK: Final = b'"[redacted]"'
MAX_JSON_DEPTH: Final = 8  # JSON within JSON strings; deeper text is masked as plain text
LONGEST_SEARCHED: Final = 8 << 20  # RE2 is slow to find a group in a long match, and a longer text with a secret is masked whole
MATCHED_BYTES_FOR_AN_EFFORT: Final = 64
TOKENS_FOR_AN_EFFORT: Final = 8
LONGEST_REMEMBERED: Final = 8192
MAX_REMEMBERED: Final = 256  # for each level of care


@final
class _Secret:
    def __init__(self, least_care: i64, kind: patterns.Kind) -> None:
        self.least_care: Final = least_care
        self.pattern: Final[Any] = patterns.compile_pattern(kind.pattern)
        self.mask: Final = f"[redacted {kind.name}]".encode()
        self.spares_numbers: Final = kind is patterns.HEX


@final
class Masker:
    def __init__(
        self, extra_patterns: Sequence[str] = (), identity_keys: Iterable[str] = (), credential_keys: Iterable[str] = ()
    ) -> None:
        credentials = set(credential_keys)
        self.care: Final = CareByPath(identity_keys, credentials)
        self.effort: Final = Effort()
        self._hints: Final = patterns.hints(bool(extra_patterns), credentials)
        self._user_hints: Final = patterns.loosened(extra_patterns)
        self._extra: Final = [patterns.compile_pattern(pattern) for pattern in extra_patterns]
        kinds = [(IDENTITY, kind) for kind in patterns.CREDENTIALS] + [(ID, patterns.EMAIL), (TEXT, patterns.HEX)]
        self._secrets: Final = [_Secret(care, kind) for care, kind in kinds]
        self._which_match: Final = patterns.which_match([kind.pattern for _, kind in kinds])
        # Every turn of a conversation repeats the earlier ones.
        self._remembered: Final[list[dict[bytes, bytes]]] = [{} for _ in (IDENTITY, ID, TEXT)]

    def suspects(self, data: bytes) -> Suspects:
        return Suspects(data, self._hints, self._user_hints, self.effort)

    def mask(self, text: bytes, care: i64 = TEXT, path: bytes = b"", depth: i64 = 0) -> bytes:
        if not text:
            return text
        if not self.effort.spend():
            return _unread(text)
        if care == CREDENTIAL:
            return MASK
        if depth < MAX_JSON_DEPTH and is_json(text):
            return self._mask_json(text, care, path, depth)
        if len(text) > LONGEST_REMEMBERED:
            return self._mask_plain(text, care)
        remembered = self._remembered[care]
        masked = remembered.get(text)
        if masked is None:
            masked = self._mask_plain(text, care)
            if len(remembered) >= MAX_REMEMBERED:
                remembered.clear()
            if not self.effort.is_spent():  # or else it may have been masked unread
                remembered[text] = masked
        return masked

    def _mask_plain(self, text: bytes, care: i64) -> bytes:
        if care >= ID:
            for pattern in self._extra:
                splice = Splice(text, 0, len(text))
                for start, end in patterns.matches(pattern, text):
                    self.effort.spend()
                    splice.replace(start, end, MASK)
                text = splice.result() or text
        # One pass says which patterns match. What an earlier one has masked may change that.
        matching = self._which_match(text)
        for index, secret in enumerate(self._secrets):
            if matching is None:
                break
            if care >= secret.least_care and index in matching:
                if len(text) > LONGEST_SEARCHED:
                    return MASK
                text = self._without(secret, text)
                matching = self._which_match(text) if index < len(self._secrets) - 1 else None
        return text

    def _without(self, secret: _Secret, text: bytes) -> bytes:
        splice = Splice(text, 0, len(text))
        for match in secret.pattern.finditer(text):
            start, end = match.span(match.lastindex or 0)
            if not self.effort.spend(1 + (end - start) // MATCHED_BYTES_FOR_AN_EFFORT):
                return _unread(text)
            if not (secret.spares_numbers and patterns.NUMBER.fullmatch(text, start, end)):
                splice.replace(start, end, secret.mask)
        return splice.result() or text

    def _mask_json(self, text: bytes, care: i64, path: bytes, depth: i64) -> bytes:
        suspects = self.suspects(text)
        if not suspects.touch(0, len(text)):
            return text
        tokens, splice = Tokens(text), Splice(text, 0, len(text))
        outer: list[tuple[bytes, i64]] = []  # the path and care of each open object and array
        count: i64 = 0
        while (kind := tokens.next()) != json_tokens.END:
            start, end = tokens.start, tokens.end
            count += 1
            if count % TOKENS_FOR_AN_EFFORT == 0:
                self.effort.spend()
            if kind in (OPEN_OBJECT, OPEN_LIST):
                # An object under a credential's name is more often its schema than the credential.
                outer.append((path, TEXT if care == CREDENTIAL and kind == OPEN_OBJECT else care))
            elif kind in (CLOSE_OBJECT, CLOSE_LIST):
                path, care = outer.pop()
                if outer:
                    path, care = outer[-1]
            elif kind == json_tokens.NUMBER:
                if self._extra and ID <= care < CREDENTIAL and suspects.touch(start, end):
                    number = text[start:end]
                    if self.mask(number, care) != number:
                        splice.replace(start, end, QUOTED_MASK)
            else:
                if kind == json_tokens.NAME:
                    path = inside(outer[-1][0], string_content(text, start, end, True))
                    care = self.care.of(path)
                is_credential = kind == json_tokens.STRING and care == CREDENTIAL
                # An escape may hide what the hints look for.
                if is_credential or suspects.touch(start, end) or find_byte(text, BACKSLASH, start, end) >= 0:
                    content = string_content(text, start, end, True)
                    if kind == json_tokens.NAME:
                        masked = self.mask(content, TEXT, b"", MAX_JSON_DEPTH)
                    else:
                        masked = self.mask(content, care, path, depth + 1)
                    if masked != content:
                        splice.replace(start, end, quote(masked))
            if self.effort.is_spent():
                return _unread(text)
        text = splice.result() or text
        for pattern in self._extra:
            text = _mask_across_tokens(text, patterns.matches(pattern, text))
        return text


def _unread(text: bytes) -> bytes:
    """Never longer than the text, since a record that comes to this may have millions."""
    return MASK if len(text) >= len(MASK) else b""


def _mask_across_tokens(text: bytes, ranges: list[tuple[int, int]]) -> bytes:
    """A match that no one token holds, such as that of `"ssn": "\\d+`, takes with it each value that it touches."""
    tokens, splice = Tokens(text), Splice(text, 0, len(text))
    index = 0
    while index < len(ranges) and (kind := tokens.next()) != json_tokens.END:
        start, end = tokens.start, tokens.end
        while index < len(ranges) and ranges[index][1] <= start:
            index += 1
        if index < len(ranges) and kind in (json_tokens.STRING, json_tokens.NUMBER):
            first, last = ranges[index]
            if first < end and not (start <= first and last <= end):
                splice.replace(start, end, QUOTED_MASK)
    return splice.result() or text
