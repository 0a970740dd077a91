"""Decodes an AnyValue. A corrupt one, or one past a limit, is None and costs only itself."""

from typing import Final

from librt.strings import read_f64_le
from mypy_extensions import i64

from spantally.otlp import MalformedRequest, tags
from spantally.otlp.wire import MAX_DEPTH, NOT_PROTOBUF, last_field, read_field, read_int64

# Python's lists and dicts can take forty times the bytes of what they were decoded from.
MAX_CONTAINER_BYTES: Final = 2 << 20


def decode_value(raw: bytes) -> object:
    return decode_range(raw, 0, len(raw))


def decode_range(data: bytes, start: i64, end: i64) -> object:
    """A str, int, float, bool, bytes, list, dict with str keys, or None. Invalid UTF-8 becomes U+FFFD."""
    try:
        return _merge(None, data, start, end, 0)
    except MalformedRequest:
        return None


def _merge(value: object, data: bytes, at: i64, end: i64, depth: i64) -> object:
    """As protobuf reads a oneof: the last member counts, but a list that follows a list extends it."""
    if depth > MAX_DEPTH:
        raise MalformedRequest(NOT_PROTOBUF)
    size = end - at
    while at < end:
        tag, start, at = read_field(data, at, end)
        if tag == tags.STRING_VALUE:
            value = data[start:at].decode("utf-8", "replace")
        elif tag == tags.INT_VALUE:
            value = read_int64(data, start, at)
        elif tag == tags.DOUBLE_VALUE:
            value = read_f64_le(data, start)
        elif tag == tags.BOOL_VALUE:
            value = read_int64(data, start, at) != 0
        elif tag == tags.BYTES_VALUE:
            value = data[start:at]
        elif tag in (tags.ARRAY_VALUE, tags.KVLIST_VALUE):
            if size > MAX_CONTAINER_BYTES or depth == MAX_DEPTH:
                raise MalformedRequest(NOT_PROTOBUF)
            if tag == tags.ARRAY_VALUE:
                value = _extend_array(value if isinstance(value, list) else [], data, start, at, depth + 1)
            else:
                value = _extend_pairs(value if isinstance(value, dict) else {}, data, start, at, depth + 1)
    return value


def _extend_array(items: list[object], data: bytes, at: i64, end: i64, depth: i64) -> list[object]:
    while at < end:
        tag, start, at = read_field(data, at, end)
        if tag == tags.ITEM:
            items.append(_merge(None, data, start, at, depth + 1))
    return items


def _extend_pairs(pairs: dict[str, object], data: bytes, at: i64, end: i64, depth: i64) -> dict[str, object]:
    while at < end:
        tag, start, at = read_field(data, at, end)
        if tag == tags.ITEM:
            first, last = last_field(data, start, at, tags.KEY)
            pairs[data[first:last].decode("utf-8", "replace")] = _value_of_pair(data, start, at, depth + 1)
    return pairs


def _value_of_pair(data: bytes, at: i64, end: i64, depth: i64) -> object:
    value: object = None
    while at < end:
        tag, start, at = read_field(data, at, end)
        if tag == tags.VALUE:
            value = _merge(value, data, start, at, depth + 1)
    return value
