"""The alerts that have been noted, and those that the webhook has not taken yet."""

from hashlib import blake2b
from typing import Final, NamedTuple

from spantally_collector.store.database import Database

# Longer than any period, and than any session is likely to last.
REMEMBER_SECONDS: Final = 100 * 86400


class UnsentAlert(NamedTuple):
    digest: bytes
    message: str


def digest_of(*event: object) -> bytes:
    """The same on every instance, and after a restart."""
    return blake2b(ascii(event).encode(), digest_size=16).digest()


def has_alert(database: Database, digest: bytes) -> bool:
    return database.execute("SELECT 1 FROM alerts WHERE digest = ?", (digest,)).fetchone() is not None


def oldest_unsent(database: Database) -> UnsentAlert | None:
    row = database.execute("SELECT digest, message FROM alerts WHERE message IS NOT NULL ORDER BY at LIMIT 1").fetchone()
    return UnsentAlert(*row) if row else None


def mark_sent(database: Database, alert: UnsentAlert) -> None:
    database.execute("UPDATE alerts SET message = NULL WHERE digest = ?", (alert.digest,))


def sent_digests(database: Database) -> list[bytes]:
    return [digest for (digest,) in database.execute("SELECT digest FROM alerts WHERE message IS NULL")]


def add_alert(database: Database, digest: bytes, budget: str, now: float, message: str | None) -> bool:
    """False if it was noted before."""
    return bool(database.execute("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?)", (digest, budget, now, message)).rowcount)


def forget_alerts(database: Database, before: float) -> None:
    database.execute("DELETE FROM alerts WHERE at < ?", (before,))
