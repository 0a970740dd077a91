"""Walks the records of a protobuf request of any signal, without opening them."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from spantally.otlp import tags
from spantally.otlp.wire import read_field


@final
class Outline:
    """After `next` has returned True, the record is `data[start:end]`. Resources and scopes without records are passed over."""

    def __init__(self, data: bytes) -> None:
        self.data: Final = data
        self.head: i64 = 0  # where the record's tag and size begin
        self.start: i64 = 0
        self.end: i64 = 0
        # Every field of the record's ResourceSpans but its scopes, and of its ScopeSpans but its records, wherever they stood.
        self.resource = b""
        self.scope = b""
        # These grow whenever `next` comes to another resource or scope.
        self.resource_number: i64 = 0
        self.scope_number: i64 = 0
        self._at: i64 = 0
        self._resource_end: i64 = 0
        self._scope_end: i64 = 0

    def next(self) -> bool:
        """Raises MalformedRequest."""
        data, at = self.data, self._at
        while at < len(data):
            if at < self._scope_end:
                head = at
                tag, start, at = read_field(data, at, self._scope_end)
                if tag == tags.MEMBERS:
                    self.head = head
                    self.start = start
                    self.end = self._at = at
                    return True
            elif at < self._resource_end:
                tag, start, at = read_field(data, at, self._resource_end)
                if tag == tags.MEMBERS and start < at:
                    self.scope = _without_members(data, start, at)
                    self.scope_number += 1
                    self._scope_end, at = at, start
            else:
                tag, start, at = read_field(data, at, len(data))
                if tag == tags.RESOURCES and start < at:
                    self.resource = _without_members(data, start, at)
                    self.resource_number += 1
                    self._resource_end, at = at, start
        self._at = at
        return False


def _without_members(data: bytes, at: i64, end: i64) -> bytes:
    fields = BytesWriter()
    uncopied = at
    while at < end:
        head = at
        tag, _, at = read_field(data, at, end)
        if tag == tags.MEMBERS:
            if uncopied < head:
                fields.write(data[uncopied:head])
            uncopied = at
    fields.write(data[uncopied:end])
    return fields.getvalue()
