"""Redacts a protobuf export request.

One search of the whole body finds the places that may hold a secret. Only the messages around those places are opened, guided by
OTLP's own descriptors, and only those that change are written again.
"""

from typing import Final, final

from librt.strings import read_i64_le
from mypy_extensions import i64

from spantally.otlp import MalformedRequest, schema, tags
from spantally.otlp.edit import Splice
from spantally.otlp.encode import any_value, attribute, field, fixed64
from spantally.otlp.schema import Field, Message
from spantally.otlp.wire import MAX_DEPTH, last_field, read_field
from spantally.redaction.care import CREDENTIAL, ID, LONGEST_PATH, TEXT, inside, path_of
from spantally.redaction.content import CONTENT_EVENT, CONTENT_KEY
from spantally.redaction.suspects import Suspects
from spantally.redaction.texts import MASK, Masker

REDACTED: Final = "spantally.redacted"
MAX_NAMED_KEYS: Final = 64
LONGEST_NAMED_KEY: Final = 200
MAX_REMEMBERED_KEYS: Final = 4096
MAX_GROWTH: Final = 32 << 20  # by masks and notices, which can be longer than what they replace

_RECORD_DEPTH: Final = 3
_MASKED_VALUE: Final = any_value(MASK.decode())


@final
class Redactor:
    """Its time is linear in a request's size. To take a huge one in turns with others, redact its `slices`."""

    def __init__(self, masker: Masker, *, drop_content: bool = False) -> None:
        self.masker: Final = masker
        self.drop_content: Final = drop_content
        self._content_keys: Final[dict[bytes, bool]] = {}

    def redact(self, signal: str, body: bytes) -> bytes:
        """Raises MalformedRequest."""
        self.masker.effort.renew()
        suspects = self.masker.suspects(body)
        if not self.drop_content and not suspects.touch(0, len(body)):
            return body
        redacted = _Walk(self, body, suspects).message(schema.request_of(signal), 0, len(body), b"", TEXT, 0)
        return body if redacted is None else redacted

    def is_content(self, key: bytes) -> bool:
        is_content = self._content_keys.get(key)
        if is_content is None:
            is_content = CONTENT_KEY.match(key) is not None
            if len(self._content_keys) >= MAX_REMEMBERED_KEYS:
                self._content_keys.clear()
            if len(key) <= LONGEST_PATH:
                self._content_keys[key] = is_content
        return is_content


@final
class _Walk:
    """One request's redaction. Each method returns its part's new bytes, or None if it is unchanged."""

    def __init__(self, redactor: Redactor, body: bytes, suspects: Suspects) -> None:
        self._redactor: Final = redactor
        self._masker: Final = redactor.masker
        self._body: Final = body
        self._suspects: Final = suspects
        self._masked_keys: Final[list[bytes]] = []  # in the current record
        self._drops_body = False
        self._growth: i64 = 0

    def message(self, message: Message, first: i64, end: i64, path: bytes, care: i64, depth: i64) -> bytes | None:
        body, opens_all = self._body, self._redactor.drop_content
        splice = Splice(body, first, end)
        at = first
        while at < end:
            head = at
            tag, start, at = read_field(body, at, end)
            member = message.by_tag(tag)
            if member is None or tag & 7 != tags.DELIMITED:
                continue
            if depth < _RECORD_DEPTH:
                self._masker.effort.renew()
            # Inside a credential everything is masked, suspicious or not.
            if (opens_all and member.message is not None) or care == CREDENTIAL or self._suspects.touch(start, at):
                content = self._field(member, start, at, path, care, depth + 1)
                if content is not None:
                    splice.replace(head, at, field(tag >> 3, content) if content else b"")
        return splice.result()

    def _field(self, member: Field, start: i64, end: i64, path: bytes, care: i64, depth: i64) -> bytes | None:
        message = member.message
        if message is None:
            return self._text(member, self._body[start:end], path, care)
        if message.role == schema.PAIR:
            return self._pair(start, end, path, care, depth)
        if message.role == schema.RECORD:
            return self._record(message, start, end)
        if message.role != schema.VALUE:
            return self.message(message, start, end, path, care, depth)
        is_body = depth == _RECORD_DEPTH + 1 and member.name == "body"
        value = b"" if is_body and self._drops_body else self._value(start, end, path, care, depth)
        if is_body and value is not None:
            self._note(b"body")
        return value

    def _record(self, message: Message, start: i64, end: i64) -> bytes | None:
        is_log = message.name == "LogRecord"
        self._masked_keys.clear()
        self._drops_body = is_log and self._redactor.drop_content and CONTENT_EVENT in self._body[start:end]
        record = self.message(message, start, end, b"", TEXT, _RECORD_DEPTH)
        if record is None:
            return None
        if is_log or message.name == "Span":
            record += self._notice(is_log, record)
        self._growth += len(record) - (end - start)
        if self._growth > MAX_GROWTH:
            raise MalformedRequest("the request has so many secrets that masking them would add over 32 MiB to it")
        return record

    def _value(self, start: i64, end: i64, path: bytes, care: i64, depth: i64) -> bytes | None:
        """One that cannot be read is masked whole."""
        if depth > MAX_DEPTH:
            return _MASKED_VALUE
        try:
            return self.message(schema.any_value(), start, end, path, care, depth)
        except MalformedRequest:
            return _MASKED_VALUE

    def _text(self, member: Field, text: bytes, path: bytes, care: i64) -> bytes | None:
        if member.kind == schema.ID:
            return None
        is_value = member.owner == "AnyValue"
        # Names are made of ids so often that hex in them is left.
        masked = self._masker.mask(text, care if is_value or member.owner == "Status" else ID, path)
        if masked == text:
            return None
        if not is_value:
            self._note(f"{member.owner}.{member.name}".lower().encode())
        return masked

    def _pair(self, first: i64, end: i64, path: bytes, care: i64, depth: i64) -> bytes | None:
        """`path` is empty for an attribute, which is dropped if it is content, and named if it changes."""
        body, masker, opens_all = self._body, self._masker, self._redactor.drop_content
        key_start, key_end = last_field(body, first, end, tags.KEY)
        key = body[key_start:key_end]
        masked_key = masker.mask(key, ID) if self._suspects.touch(first, key_end) else key
        if opens_all and not path and self._redactor.is_content(key):
            self._note(masked_key)
            return b""
        own_path = inside(path, key) if path else path_of(key)
        if care != CREDENTIAL:
            care = masker.care.of(own_path)

        splice = Splice(body, first, end)
        at = first
        while at < end:
            head = at
            tag, start, at = read_field(body, at, end)
            if tag == tags.KEY and (start != key_start or masked_key != key):
                splice.replace(head, at, field(1, masked_key))
            elif tag == tags.VALUE:
                value = self._value(start, at, own_path, care, depth + 1)
                if value is not None:
                    splice.replace(head, at, field(2, value))
        pair = splice.result()
        if pair is not None and not path:
            self._note(masked_key)
        return pair

    def _note(self, key: bytes) -> None:
        if len(self._masked_keys) < MAX_NAMED_KEYS and key not in self._masked_keys:
            self._masked_keys.append(key)

    def _notice(self, is_log: bool, record: bytes) -> bytes:
        """Names the masked keys: in an event on a span, and in an attribute on a log record, which has no events."""
        keys = [key[:LONGEST_NAMED_KEY].decode("utf-8", "replace") for key in self._masked_keys]
        if is_log:
            return attribute(REDACTED, keys, tags.LOG_ATTRIBUTE >> 3)
        start, end = last_field(record, 0, len(record), tags.SPAN_END)
        ended = fixed64(1, read_i64_le(record, start) if start < end else 0)
        return field(tags.SPAN_EVENT >> 3, ended + field(2, REDACTED.encode()) + attribute(f"{REDACTED}.keys", keys, 3))
