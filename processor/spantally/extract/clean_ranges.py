"""Tells from a text's bytes that `clean_label` would leave it as it is. No memo helps with sessions and ids."""

from string import ascii_letters, digits
from typing import Final

from mypy_extensions import i64

from spantally.otlp.ranges import equals
from spantally.redaction.identities import SHORTEST

MAX_LENGTH: Final = 100
VENDOR_PREFIXES: Final = [b"resp_", b"chatcmpl-", b"msg_", b"req_"]

# Classes of characters. JSON escapes none of them.
NAME: Final = 1
HEX: Final = 2
ALPHANUMERIC: Final = 4
_MEMBERS: Final = {NAME: ascii_letters + digits + "-_.:/@", HEX: digits + "abcdef-", ALPHANUMERIC: ascii_letters + digits}
_CLASSES: Final = bytes([sum([bit for bit, members in _MEMBERS.items() if chr(byte) in members]) for byte in range(256)])


def _common_classes(data: bytes, start: i64, end: i64) -> i64:
    if not 0 < end - start <= MAX_LENGTH:
        return 0
    classes, table = i64(NAME | HEX | ALPHANUMERIC), _CLASSES
    for at in range(start, end):
        own: i64 = table[data[at]]
        classes &= own
    return classes


def is_clean_label(data: bytes, start: i64, end: i64) -> bool:
    """A short name, or a UUID or the like. Neither can hold a credential."""
    classes = _common_classes(data, start, end)
    return classes & HEX != 0 or (classes & NAME != 0 and end - start < SHORTEST and not equals(data, start, end, b"unknown"))


def is_vendor_id(text: bytes) -> bool:
    """The keys of Google and AWS are letters and digits too."""
    for prefix in VENDOR_PREFIXES:
        rest: i64 = len(prefix)
        if rest < len(text) and equals(text, 0, rest, prefix):
            is_like_key = text[rest] == ord("A") and text[rest : rest + 4] in (b"AIza", b"AKIA", b"ASIA")
            return _common_classes(text, rest, len(text)) & ALPHANUMERIC != 0 and not is_like_key
    return False
