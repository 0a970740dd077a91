"""Edits protobuf as bytes, so that what is not touched (unknown fields, invalid UTF-8) stays exactly as it came."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

Value = str | bool | int | float | Sequence[str]

SPAN_ATTRIBUTES = 9
_ONE_BYTE = [bytes([number]) for number in range(128)]
_FIXED_SIZES = {1: 8, 5: 4, 3: 0, 4: 0}  # by wire type; the markers of a group have no content
_double = struct.Struct("<Bd").pack


def varint(number: int) -> bytes:
    if number < 128:
        return _ONE_BYTE[number]
    if number < 16384:
        return bytes((number & 127 | 128, number >> 7))
    return bytes((number & 127 | 128,)) + varint(number >> 7)


def field(number: int, content: bytes) -> bytes:
    """A length-delimited field. Appending one to a message adds it to that message."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def fixed64(number: int, value: int) -> bytes:
    return struct.pack("<BQ", number << 3 | 1, value)


def text(value: str) -> bytes:
    return value.encode(errors="replace")


def any_value(value: Value) -> bytes:
    if isinstance(value, str):
        return field(1, text(value))
    if isinstance(value, bool):
        return b"\x10\x01" if value else b"\x10\x00"
    if isinstance(value, int):
        return b"\x18" + varint(value & 0xFFFF_FFFF_FFFF_FFFF)
    if isinstance(value, float):
        return _double(0x21, value)
    return field(5, b"".join([field(1, any_value(item)) for item in value]))


def attribute(key: str, value: Value, number: int = SPAN_ATTRIBUTES) -> bytes:
    """A key and value as the field `number` of the message that it will be appended to."""
    return field(number, field(1, text(key)) + field(2, any_value(value)))


@lru_cache(1024)
def number_attribute(key: str, kind: type = int) -> Callable[[Any], bytes]:
    """`attribute` for one key and many numbers, none negative. What precedes a number depends only on its size."""
    if kind is float:
        head = attribute(key, 0.0)[:-9]
        return lambda value: head + _double(0x21, value)
    heads = [attribute(key, (1 << 7 * size) - 1)[:-size] if size else b"" for size in range(10)]

    def spell(value: int) -> bytes:
        digits = varint(value)
        return heads[len(digits)] + digits

    return spell


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[at]) > 127:
        number |= (byte & 127) << shift
        shift += 7
        at += 1
    return number | byte << shift, at + 1


def delimited_fields(data: bytes, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """The length-delimited fields of the message in `data[at:end]`: number, where its tag starts, where its content does, end.

    Raises IndexError if that is not a message.
    """
    while at < end:
        head, tag = at, data[at]
        tag, at = (tag, at + 1) if tag < 128 else _read_varint(data, at)
        kind = tag & 7
        if kind == 2:
            size = data[at]
            size, start = (size, at + 1) if size < 128 else _read_varint(data, at)
            at = start + size
            if at > end:
                raise IndexError("a field runs past the end of its message")
            yield tag >> 3, head, start, at
        elif kind == 0:
            at = _read_varint(data, at)[1]
        elif kind in _FIXED_SIZES:
            at += _FIXED_SIZES[kind]
        else:
            raise IndexError("no such wire type")


def splice(data: bytes, start: int, end: int, edits: Sequence[tuple[int, int, bytes]]) -> bytes:
    """`data[start:end]` with each of the ordered ranges in `edits` replaced."""
    pieces: list[bytes] = []
    for first, last, replacement in edits:
        pieces += (data[start:first], replacement)
        start = last
    pieces.append(data[start:end])
    return b"".join(pieces)
