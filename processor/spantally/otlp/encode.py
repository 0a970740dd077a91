"""Writes protobuf fields. Appending one to a message's bytes adds it to that message."""

from collections.abc import Callable, Sequence
from typing import Any, Final

from librt.strings import BytesWriter, write_f64_le, write_i16_le, write_i32_le
from mypy_extensions import i64

from spantally.otlp import tags

Value = str | bool | int | float | Sequence[str]

SPAN_ATTRIBUTES: Final = 9
_UNKNOWN_SIZE: Final = bytes(5)


def varint_size(number: i64) -> i64:
    if number < 0:
        return 10
    size: i64 = 1
    while number > 127:
        number >>= 7
        size += 1
    return size


def write_varint(out: BytesWriter, number: i64) -> None:
    byte: int
    if number < 0:
        for _ in range(9):
            byte = number & 127 | 128
            out.append(byte)
            number >>= 7
        number = 1
    while number > 127:
        byte = number & 127 | 128
        out.append(byte)
        number >>= 7
    byte = number
    out.append(byte)


def write_field(out: BytesWriter, tag: i64, content: bytes) -> None:
    """A length-delimited field."""
    size: i64 = len(content)
    if tag | size < 128:
        both: int = tag | size << 8
        write_i16_le(out, both)
    else:
        write_varint(out, tag)
        write_varint(out, size)
    out.write(content)


def open_field(out: BytesWriter, tag: i64) -> i64:
    """Begins a field whose size is not yet known, so that a large one need not be copied. Returns where its content starts."""
    write_varint(out, tag)
    out.write(_UNKNOWN_SIZE)
    return len(out)


def close_field(out: BytesWriter, start: i64) -> None:
    """Fills in its size, as a varint of the longest kind that parsers take."""
    size = len(out) - start
    for at in range(start - len(_UNKNOWN_SIZE), start):
        byte: int = size & 127 | 128 if at < start - 1 else size
        out[at] = byte
        size >>= 7


def write_attribute(out: BytesWriter, tag: i64, key: bytes, value: bytes) -> None:
    """`value` is an encoded AnyValue."""
    _start_attribute(out, tag, key, len(value))
    out.write(value)


def write_int_attribute(out: BytesWriter, tag: i64, key: bytes, number: i64) -> None:
    _start_attribute(out, tag, key, 1 + varint_size(number))
    out.append(tags.INT_VALUE)
    write_varint(out, number)


def write_double_attribute(out: BytesWriter, tag: i64, key: bytes, number: float) -> None:
    _start_attribute(out, tag, key, 9)
    out.append(tags.DOUBLE_VALUE)
    write_f64_le(out, number)


def write_text_attribute(out: BytesWriter, tag: i64, key: bytes, text: bytes) -> None:
    size: i64 = len(text)
    _start_attribute(out, tag, key, size + 2 if size < 128 else size + 1 + varint_size(size))
    write_field(out, tags.STRING_VALUE, text)


def _start_attribute(out: BytesWriter, tag: i64, key: bytes, value_size: i64) -> None:
    key_size: i64 = len(key)
    size = 4 + key_size + value_size
    if tag | size < 128:  # every tag and size is one byte
        before: int = tag | size << 8 | tags.KEY << 16 | key_size << 24
        after: int = tags.VALUE | value_size << 8
        write_i32_le(out, before)
        out.write(key)
        write_i16_le(out, after)
        return
    write_varint(out, tag)
    write_varint(out, 2 + varint_size(key_size) + key_size + varint_size(value_size) + value_size)
    write_field(out, tags.KEY, key)
    out.append(tags.VALUE)
    write_varint(out, value_size)


# These return their bytes, and take a field's number, for what is written seldom.


def field(number: int, content: bytes) -> bytes:
    out = BytesWriter()
    write_field(out, number << 3 | tags.DELIMITED, content)
    return out.getvalue()


def fixed64(number: int, value: int) -> bytes:
    out = BytesWriter()
    write_varint(out, number << 3 | tags.FIXED64)
    out.write((value % (1 << 64)).to_bytes(8, "little"))
    return out.getvalue()


def fits_int64(number: int) -> bool:
    return -(1 << 63) <= number < 1 << 63


def as_int64(number: int) -> i64:
    """Its lowest 64 bits."""
    return number if abs(number) < 1 << 61 else (number + (1 << 63)) % (1 << 64) - (1 << 63)


def any_value(value: Value) -> bytes:
    out = BytesWriter()
    if isinstance(value, str):
        write_field(out, tags.STRING_VALUE, value.encode(errors="replace"))
    elif isinstance(value, bool):
        out.append(tags.BOOL_VALUE)
        out.append(1 if value else 0)
    elif isinstance(value, int):
        out.append(tags.INT_VALUE)
        write_varint(out, as_int64(value))
    elif isinstance(value, float):
        out.append(tags.DOUBLE_VALUE)
        write_f64_le(out, value)
    else:
        write_field(out, tags.ARRAY_VALUE, b"".join([field(1, any_value(item)) for item in value]))
    return out.getvalue()


def attribute(key: str, value: Value, number: int = SPAN_ATTRIBUTES) -> bytes:
    """A key and value as the field `number` of the message that it will be appended to."""
    return field(number, field(1, key.encode(errors="replace")) + field(2, any_value(value)))


def number_attribute(key: str, kind: type = int) -> Callable[[Any], bytes]:
    """`attribute` of a span, for one key and many numbers."""
    spelled, is_double = key.encode(), kind is float

    def spell(number: Any) -> bytes:
        out = BytesWriter()
        if is_double:
            write_double_attribute(out, tags.SPAN_ATTRIBUTE, spelled, float(number))
        else:
            write_int_attribute(out, tags.SPAN_ATTRIBUTE, spelled, as_int64(number))
        return out.getvalue()

    return spell
