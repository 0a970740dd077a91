"""Keeps credentials out of the ledger, where a sender has put one in place of a name."""

from functools import cache
from hashlib import blake2b
from typing import Any

from spantally.redaction.patterns import CREDENTIALS, compile_pattern

SHORTEST = 16


@cache
def _credential() -> Any:
    return compile_pattern("|".join(kind.pattern for kind in CREDENTIALS))


def without_credential(label: str) -> str:
    """A digest stands in for it, so that its spend stays apart."""
    if len(label) < SHORTEST or not _credential().search(label.encode()):
        return label
    return f"credential-{blake2b(label.encode(), digest_size=6).hexdigest()}"
