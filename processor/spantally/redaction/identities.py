"""Keeps credentials out of all that is stored or shown, where a sender has put one in place of a name."""

from functools import cache
from hashlib import blake2b
from typing import Any, Final

from spantally.redaction.patterns import CREDENTIALS, compile_pattern, matches

SHORTEST: Final = 16


@cache
def _credential() -> Any:
    return compile_pattern("|".join(kind.pattern for kind in CREDENTIALS))


def _stand_in(secret: bytes) -> str:
    return f"credential-{blake2b(secret, digest_size=6).hexdigest()}"


def without_credential(name: str) -> str:
    """A digest stands in for a name that holds one, so that its spend stays apart."""
    if len(name) < SHORTEST or not _credential().search(name.encode()):
        return name
    return _stand_in(name.encode())


def mask_credentials(message: str) -> str:
    """For a text that says more than a name. All but its credentials stays readable."""
    if len(message) < SHORTEST:
        return message
    data = message.encode(errors="replace")
    for start, end in reversed(matches(_credential(), data)):
        # A match may begin with the character before the credential.
        start += data[start] in b" \t\n\"'(=,;"
        data = data[:start] + _stand_in(data[start:end]).encode() + data[end:]
    return data.decode(errors="replace")
