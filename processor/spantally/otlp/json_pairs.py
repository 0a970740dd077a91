"""Takes an attribute such as `{"key":"a","value":{"intValue":"1"}}` in one step, since they are most of every request.

All that precedes the value is the attribute's head. Few heads occur, so each is understood once, however it is spaced.
"""

import re
from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from spantally.otlp import schema, tags
from spantally.otlp.encode import write_attribute, write_int_attribute, write_text_attribute
from spantally.otlp.json_scalars import is_literal, write_value
from spantally.otlp.json_text import (
    CLOSE_OBJECT,
    COLON,
    OPEN_OBJECT,
    QUOTE,
    SPACE,
    literal_end,
    skip_space,
    string_content,
    string_end,
)
from spantally.otlp.ranges import find_byte, parse_digits
from spantally.otlp.schema import Field

MAX_HEADS: Final = 8192
LONGEST_HEAD: Final = 256
_HEAD: Final = re.compile(rb'\{ "key" : "([^"\\\x80-\xff]*)" , "value" : \{ "(\w+)" :'.replace(b" ", rb"[ \t\r\n]*"))


@final
class _Head:
    def __init__(self, key: bytes, member: Field) -> None:
        self.key: Final = key
        self.member: Final = member


_heads: Final[dict[bytes, _Head]] = {}


def write_plain_pair(out: BytesWriter, tag: i64, data: bytes, at: i64, is_ascii: bool) -> i64:
    """Returns where the attribute ends, or 0 if it is of any other form, and has not been written."""
    limit: i64 = min(at + LONGEST_HEAD, len(data))
    inner = find_byte(data, OPEN_OBJECT, at + 1, limit)
    if inner < 0:
        return 0
    start = find_byte(data, COLON, inner, limit) + 1
    if not start:
        return 0
    spelled = data[at:start]
    head = _heads.get(spelled)
    if head is None:
        head = _learn(spelled)
        if head is None:
            return 0

    if data[start] <= SPACE:
        start = skip_space(data, start)
    is_string = data[start] == QUOTE
    at = end = string_end(data, start) if is_string else literal_end(data, start)
    if data[at] != CLOSE_OBJECT or data[at + 1] != CLOSE_OBJECT:
        at = skip_space(data, at)
        if data[at] != CLOSE_OBJECT:
            return 0
        at = skip_space(data, at + 1) - 1
        if data[at + 1] != CLOSE_OBJECT:
            return 0

    token = string_content(data, start, end, is_ascii) if is_string else data[start:end]
    if is_string and head.member.tag == tags.STRING_VALUE:
        write_text_attribute(out, tag, head.key, token)
    elif head.member.tag == tags.INT_VALUE and (number := parse_digits(token)) >= 0:
        write_int_attribute(out, tag, head.key, number)
    elif is_string or (token != b"null" and is_literal(token)):
        value = BytesWriter()
        write_value(value, head.member, token, is_string)
        write_attribute(out, tag, head.key, value.getvalue())
    else:
        return 0
    return at + 2


def _learn(spelled: bytes) -> _Head | None:
    found = _HEAD.fullmatch(spelled)
    member = schema.any_value().by_name.get(found[2]) if found else None
    if found is None or member is None or member.message is not None:
        return None
    if len(_heads) >= MAX_HEADS:
        _heads.clear()
    head = _heads[spelled] = _Head(found[1], member)
    return head
