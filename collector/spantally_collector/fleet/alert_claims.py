"""Every instance notices a threshold that the fleet has crossed. The one that claims the alert sends it.

A claim lapses, so an alert is not lost with its sender. It is repeated only if that sender had just sent it.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Final

from spantally_collector.store.tables import Tables

CLAIM_SECONDS: Final = 30  # longer than a webhook is given to answer


class Claim(Enum):
    GRANTED = auto()
    TAKEN = auto()  # another instance is sending it
    SENT = auto()


def claim(fleet: Tables, digest: bytes, sender: str, now: float) -> Claim:
    known = fleet.execute("SELECT sender, at, is_sent FROM alert_claims WHERE digest = ?", (digest,)).fetchone()
    if known:
        holder, at, was_sent = known
        if was_sent:
            return Claim.SENT
        if holder != sender and now < at + CLAIM_SECONDS:
            return Claim.TAKEN
    statement = """INSERT INTO alert_claims VALUES (?, ?, ?, false)
                   ON CONFLICT (digest) DO UPDATE SET sender = excluded.sender, at = excluded.at"""
    fleet.execute(statement, (digest, sender, now))
    return Claim.GRANTED


def is_sent(fleet: Tables, digest: bytes) -> bool:
    return fleet.execute("SELECT 1 FROM alert_claims WHERE digest = ? AND is_sent", (digest,)).fetchone() is not None


def note_sent(fleet: Tables, digests: Iterable[bytes], now: float) -> None:
    statement = """INSERT INTO alert_claims SELECT unnest(?::bytea[]), '', ?, true
                   ON CONFLICT (digest) DO UPDATE SET is_sent = true WHERE NOT alert_claims.is_sent"""
    fleet.execute(statement, (list(digests), now))


def forget_claims(fleet: Tables, before: float) -> None:
    fleet.execute("DELETE FROM alert_claims WHERE at < ?", (before,))
