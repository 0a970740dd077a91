"""How much of a value is masked, by its path: `key` for an attribute, and `key#a.b` for a field inside it."""

import re
from collections.abc import Iterable
from typing import Final, final

from mypy_extensions import i64

from spantally.redaction.patterns import CREDENTIAL_NAME

# Each level masks all that the ones before it do.
IDENTITY: Final = 0  # credentials
ID: Final = 1  # e-mail addresses and the user's patterns
TEXT: Final = 2  # long hex strings
CREDENTIAL: Final = 3  # the whole value

LONGEST_PATH: Final = 512
MAX_REMEMBERED_PATHS: Final = 4096

_ID_NAME: Final = re.compile(rb"(?:(?:^|[._#-])(?i:u?u?ids?|trace_?parent)|[a-z]I[dD]s?)\Z")


@final
class CareByPath:
    def __init__(self, identity_keys: Iterable[str], credential_keys: Iterable[str]) -> None:
        self._identities: Final = {key.encode() for key in identity_keys}
        self._credentials: Final = {key.encode() for key in credential_keys}
        self._known: Final[dict[bytes, int]] = {}

    def of(self, path: bytes) -> i64:
        if len(path) > LONGEST_PATH:
            path = path[-LONGEST_PATH:]
        care = self._known.get(path)
        if care is None:
            if len(self._known) >= MAX_REMEMBERED_PATHS:
                self._known.clear()
            care = self._known[path] = self._decide(path)
        return care

    def _decide(self, path: bytes) -> int:
        if path in self._credentials or CREDENTIAL_NAME.search(path):
            return CREDENTIAL
        if path in self._identities:
            return IDENTITY
        # In content, a field called `id` can hold anything.
        return ID if b"#" not in path and _ID_NAME.search(path) else TEXT


def path_of(key: bytes) -> bytes:
    """A very long path keeps only its end, which is all that can still matter."""
    if len(key) <= LONGEST_PATH:
        return key
    return (b"#" if b"#" in key else b"") + key[-LONGEST_PATH:]


def inside(path: bytes, name: bytes) -> bytes:
    """The path of a member."""
    joined = path + (b"." if b"#" in path else b"#") + name
    return joined if len(joined) < LONGEST_PATH else b"#" + joined[1 - LONGEST_PATH :]
