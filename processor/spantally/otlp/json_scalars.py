"""Writes one JSON string, number or word as a protobuf field. A `token` is a string's content, or the literal as it stands."""

import binascii
import re
from collections.abc import Callable
from math import isfinite
from typing import Final

from librt.strings import BytesWriter, write_f64_le, write_i64_le, write_u32_le
from mypy_extensions import i64, u32

from spantally.otlp import schema, tags
from spantally.otlp.encode import as_int64, fits_int64, write_field, write_varint
from spantally.otlp.ranges import parse_digits
from spantally.otlp.schema import Field

_LITERAL: Final = re.compile(rb"null|NaN|-?Infinity|-?\d++(?:\.\d++)?(?:[eE][+-]?\d++)?")
_LONGEST_INTEGER: Final = 24
_URL_SAFE: Final = bytes.maketrans(b"-_", b"+/")
_from_hex: Final[Callable[[bytes], bytes]] = binascii.a2b_hex


def is_literal(token: bytes) -> bool:
    return parse_digits(token) >= 0 or token in (b"true", b"false") or _LITERAL.fullmatch(token) is not None


def write_scalar(out: BytesWriter, field: Field, token: bytes, is_string: bool) -> bool:
    """False if the token is not of the field's kind. A number out of the field's range is left out, as if it were not sent."""
    kind = field.kind
    if kind == schema.MESSAGE:
        return False
    if field.tag & 7 == tags.DELIMITED:
        content = None if not is_string else token if kind == schema.TEXT else _binary(token, kind)
        if content is not None:
            write_field(out, field.tag, content)
        return content is not None
    if kind == schema.BOOL:
        if token not in (b"true", b"false"):
            return False
        _write_bool(out, field.tag, token)
        return True
    number = field.enum[token] if is_string and field.enum and token in field.enum else _number(token)
    if number is None:
        return False
    if kind == schema.DOUBLE:
        _write_tag(out, field)
        write_f64_le(out, float(number))
    elif isinstance(number, int):
        _write_integer(out, field, number)
    elif isfinite(number):
        _write_integer(out, field, int(number))
    return True


def write_value(out: BytesWriter, field: Field, token: bytes, is_string: bool) -> None:
    """A member of an AnyValue. What does not fit that member is written as what it is, so that the reader can judge it."""
    kind = field.kind
    if kind == schema.BYTES and write_scalar(out, field, token, is_string):
        return
    number = _number(token) if not is_string or kind in (schema.INTEGER, schema.DOUBLE) else None
    if isinstance(number, float) and kind == schema.INTEGER and number.is_integer():
        number = int(number)
    if isinstance(number, int) and kind != schema.DOUBLE and fits_int64(number):
        out.append(tags.INT_VALUE)
        write_varint(out, number)
    elif number is not None:
        out.append(tags.DOUBLE_VALUE)
        write_f64_le(out, float(number))
    elif is_string:
        write_field(out, tags.STRING_VALUE, token)
    else:
        _write_bool(out, tags.BOOL_VALUE, token)


def _number(token: bytes) -> int | float | None:
    number = parse_digits(token)
    if number >= 0:
        return int(number)
    if token in (b"true", b"false"):
        return None
    if len(token) <= _LONGEST_INTEGER and token.removeprefix(b"-").isdigit():
        return int(token)
    try:
        return float(token)
    except ValueError:
        return None


def _binary(token: bytes, kind: i64) -> bytes | None:
    """OTLP writes ids in hex, and other bytes in base64."""
    try:
        return _from_hex(token) if kind == schema.ID else binascii.a2b_base64(token.translate(_URL_SAFE) + b"==")
    except ValueError:
        return None


def _write_bool(out: BytesWriter, tag: i64, token: bytes) -> None:
    write_varint(out, tag)
    out.append(1 if token == b"true" else 0)


def _write_tag(out: BytesWriter, field: Field) -> None:
    """The numbers of a list are packed under one tag."""
    if not field.is_repeated:
        write_varint(out, field.tag)


def _write_integer(out: BytesWriter, field: Field, number: int) -> None:
    if not field.least <= number <= field.most:
        if not field.is_repeated:
            return
        number = 0  # the others keep their places
    _write_tag(out, field)
    bits = as_int64(number)
    if field.tag & 7 == tags.FIXED64:
        write_i64_le(out, bits)
    elif field.tag & 7 == tags.FIXED32:
        write_u32_le(out, u32(bits))
    else:
        write_varint(out, bits * 2 ^ bits >> 63 if field.kind == schema.ZIGZAG else bits)
