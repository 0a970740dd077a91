"""Reads protobuf's wire format in place. It accepts what protobuf's own parser does, and raises MalformedRequest for the rest.

A message is `data[at:end]`, and is read like this:

    while at < end:
        tag, start, at = read_field(data, at, end)

A tag is a field's number and its wire type. So a known number with the wrong wire type is an unknown field, as in protobuf.
"""

from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from spantally.otlp import MalformedRequest
from spantally.otlp.tags import DELIMITED, FIXED32, FIXED64, GROUP_END, GROUP_START, VARINT

MAX_DEPTH: Final = 100  # of messages and groups, as in protobuf's own parsers
MAX_UINT32: Final = 0xFFFF_FFFF
NOT_PROTOBUF: Final = "the body is not an OTLP export request in protobuf"


def read_field(data: bytes, at: i64, end: i64) -> tuple[i64, i64, i64]:
    """The tag of the field at `at`, where its content starts, and where it ends."""
    tag: i64 = data[at]
    start = at + 2
    if tag & 0x87 == DELIMITED and tag > 7 and start <= end:
        size: i64 = data[at + 1]
        if size < 128 and start + size <= end:
            return tag, start, start + size
    tag, start, stop = _read_any_field(data, at, end, 0)
    if tag & 7 == GROUP_END:
        raise MalformedRequest(NOT_PROTOBUF)
    return tag, start, stop


def _read_any_field(data: bytes, at: i64, end: i64, depth: i64) -> tuple[i64, i64, i64]:
    tag, start = _read_uint32(data, at, end)
    kind = tag & 7
    stop = start
    if kind == DELIMITED:
        size, start = _read_uint32(data, start, end)
        stop = start + size
    elif kind == FIXED64:
        stop += 8
    elif kind == VARINT:
        while stop < end and stop - start < 10 and data[stop] > 127:
            stop += 1
        stop = stop + 1 if stop - start < 10 else end + 1
    elif kind == FIXED32:
        stop += 4
    elif kind == GROUP_START and depth < MAX_DEPTH:
        inner: i64 = 0
        while inner & 7 != GROUP_END:
            inner, _, stop = _read_any_field(data, stop, end, depth + 1)
        if inner >> 3 != tag >> 3:
            raise MalformedRequest(NOT_PROTOBUF)
    elif kind != GROUP_END:
        raise MalformedRequest(NOT_PROTOBUF)
    if stop > end or tag < 8:
        raise MalformedRequest(NOT_PROTOBUF)
    return tag, start, stop


def _read_uint32(data: bytes, at: i64, end: i64) -> tuple[i64, i64]:
    """A tag or a size, and where it ends."""
    number: i64 = 0
    shift: i64 = 0
    while at < end and shift < 35:
        byte: i64 = data[at]
        at += 1
        number |= (byte & 127) << shift
        if byte < 128 and number <= MAX_UINT32:
            return number, at
        shift += 7
    raise MalformedRequest(NOT_PROTOBUF)


def read_int64(data: bytes, start: i64, stop: i64) -> i64:
    """The value of a varint whose bounds `read_field` gave."""
    number: i64 = 0
    if stop - start == 10:  # the tenth byte holds only the sign
        stop -= 1
        number = -(data[stop] & 1)
    while stop > start:
        stop -= 1
        byte: i64 = data[stop]
        number = number * 128 + (byte & 127)
    return number


def read_int32(data: bytes, start: i64, stop: i64) -> i64:
    return (read_int64(data, start, stop) & MAX_UINT32 ^ 0x8000_0000) - 0x8000_0000


def last_field(data: bytes, at: i64, end: i64, wanted: i64) -> tuple[i64, i64]:
    """The bounds of a scalar or a text, of which the last counts. They are equal if there is none."""
    first, last = at, at
    while at < end:
        tag, start, at = read_field(data, at, end)
        if tag == wanted:
            first, last = start, at
    return first, last


def merged_field(data: bytes, at: i64, end: i64, wanted: i64) -> bytes:
    """The content of a message field. One that is sent in several parts is their concatenation."""
    content = BytesWriter()
    while at < end:
        tag, start, at = read_field(data, at, end)
        if tag == wanted:
            content.write(data[start:at])
    return content.getvalue()
