"""Copies a protobuf request record by record, so that records can be dropped, edited or shared out among several requests.

    scanner, writer = Scanner(body, "traces"), RequestWriter()
    while scanner.next():
        writer.copy(scanner.outline)  # or `writer.edit(scanner, ...)`, or neither, which drops it
    edited = writer.finish()

What is not touched, such as an unknown field or invalid UTF-8, stays exactly as it came. A resource or scope is written only if
one of its records is.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from spantally.otlp import tags
from spantally.otlp.encode import close_field, open_field, write_field, write_varint
from spantally.otlp.outline import Outline
from spantally.otlp.scanner import Scanner
from spantally.otlp.wire import read_field

_DROP: Final = b""


@final
class Splice:
    """`data[start:end]` with some ranges replaced, in their order. It copies nothing unless one is."""

    def __init__(self, data: bytes, start: i64, end: i64) -> None:
        self._data: Final = data
        self._uncopied = start
        self._end: Final = end
        self._out: BytesWriter | None = None

    def replace(self, start: i64, end: i64, replacement: bytes) -> None:
        out = self._out
        if out is None:
            out = self._out = BytesWriter()
        out.write(self._data[self._uncopied : start])
        out.write(replacement)
        self._uncopied = end

    def result(self) -> bytes | None:
        """None if nothing was replaced."""
        out = self._out
        if out is None:
            return None
        out.write(self._data[self._uncopied : self._end])
        return out.getvalue()


@final
class AttributeEdits:
    """What to do to the attributes at some places. It can be kept for all records of one shape. Dropping beats renaming."""

    def __init__(self, dropped: Iterable[int], renamed: Mapping[int, bytes]) -> None:
        changes: dict[int, bytes] = {}
        for place, key in renamed.items():
            key_field = BytesWriter()
            write_field(key_field, tags.KEY, key)
            changes[place] = key_field.getvalue()
        for place in dropped:
            changes[place] = _DROP
        # For each place up to the last that changes: None, _DROP or a new key's field.
        self.changes: Final = [changes.get(place) for place in range(max(changes, default=-1) + 1)]


NO_EDITS: Final = AttributeEdits((), {})


@final
class RequestWriter:
    """Takes records from one request, in their order."""

    def __init__(self) -> None:
        self.count: i64 = 0
        self._out: Final = BytesWriter()
        self._resource_number: i64 = 0
        self._scope_number: i64 = 0
        self._resource_start: i64 = 0
        self._scope_start: i64 = 0

    def size(self) -> i64:
        return len(self._out)

    def copy(self, outline: Outline) -> None:
        self._enter(outline)
        self._out.write(outline.data[outline.head : outline.end])

    def edit(self, scanner: Scanner, edits: AttributeEdits, appended: bytes) -> None:
        """`appended` is encoded fields, such as attributes."""
        outline = scanner.outline
        if edits.changes:
            tag = tags.LOG_ATTRIBUTE if scanner.is_logs else tags.SPAN_ATTRIBUTE
            record = _edited(outline.data, outline.start, outline.end, tag, edits.changes)
        else:
            record = outline.data[outline.start : outline.end]
        self._enter(outline)
        out = self._out
        out.append(tags.MEMBERS)
        write_varint(out, len(record) + len(appended))
        out.write(record)
        out.write(appended)

    def finish(self) -> bytes:
        self._close(self._scope_start)
        self._close(self._resource_start)
        return self._out.getvalue()

    def _enter(self, outline: Outline) -> None:
        self.count += 1
        if outline.scope_number != self._scope_number:
            self._close(self._scope_start)
            if outline.resource_number != self._resource_number:
                self._close(self._resource_start)
                self._resource_start = self._open(tags.RESOURCES, outline.resource)
                self._resource_number = outline.resource_number
            self._scope_start = self._open(tags.MEMBERS, outline.scope)
            self._scope_number = outline.scope_number

    def _open(self, tag: i64, fields: bytes) -> i64:
        start = open_field(self._out, tag)
        self._out.write(fields)
        return start

    def _close(self, start: i64) -> None:
        if start:
            close_field(self._out, start)


def _edited(data: bytes, at: i64, end: i64, attribute_tag: i64, changes: list[bytes | None]) -> bytes:
    out = BytesWriter()
    uncopied = at
    place: i64 = 0
    while at < end and place < len(changes):
        head = at
        tag, start, at = read_field(data, at, end)
        if tag == attribute_tag:
            change = changes[place]
            place += 1
            if change is not None:
                out.write(data[uncopied:head])
                uncopied = at
                if change != _DROP:
                    write_field(out, tag, _renamed(data, start, at, change))
    out.write(data[uncopied:end])
    return out.getvalue()


def _renamed(data: bytes, at: i64, end: i64, key_field: bytes) -> bytes:
    pair = BytesWriter()
    pair.write(key_field)
    while at < end:
        head = at
        tag, _, at = read_field(data, at, end)
        if tag != tags.KEY:
            pair.write(data[head:at])
    return pair.getvalue()


def count_records(body: bytes) -> int:
    outline = Outline(body)
    count: i64 = 0
    while outline.next():
        count += 1
    return count


def halves(body: bytes) -> list[bytes]:
    """Two requests with half of the records each, or none if it has only one."""
    middle = count_records(body) // 2
    if not middle:
        return []
    outline, first, second = Outline(body), RequestWriter(), RequestWriter()
    while outline.next():
        (first if first.count < middle else second).copy(outline)
    return [first.finish(), second.finish()]


def slices(body: bytes, max_bytes: int, max_records: int) -> Iterator[bytes]:
    """The same records in smaller requests, each made when it is asked for. One ends with the record that reaches a limit.

    Each repeats its resource and scope. So that huge ones cannot multiply the work, it also holds at least their size in records.
    """
    if len(body) <= max_bytes and (len(body) <= 2 * max_records or count_records(body) <= max_records):
        yield body
        return
    outline, writer = Outline(body), RequestWriter()
    while outline.next():
        writer.copy(outline)
        size = writer.size()
        if (size >= max_bytes or writer.count >= max_records) and size >= 2 * (len(outline.resource) + len(outline.scope)):
            yield writer.finish()
            writer = RequestWriter()
    if writer.count:
        yield writer.finish()
