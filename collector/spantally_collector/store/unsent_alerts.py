"""The thresholds that were crossed, and the alerts that the webhook has not taken yet."""

from typing import Final, NamedTuple

from spantally_collector.store.database import Database

# Longer than any period, and than any session is likely to last.
REMEMBER_SECONDS: Final = 100 * 86400


class UnsentAlert(NamedTuple):
    digest: bytes
    message: str


def oldest_unsent(database: Database) -> UnsentAlert | None:
    row = database.execute("SELECT digest, message FROM alerts WHERE message IS NOT NULL ORDER BY at LIMIT 1").fetchone()
    return UnsentAlert(*row) if row else None


def mark_sent(database: Database, alert: UnsentAlert) -> None:
    database.execute("UPDATE alerts SET message = NULL WHERE digest = ?", (alert.digest,))


def sent_digests(database: Database) -> list[bytes]:
    return [digest for (digest,) in database.execute("SELECT digest FROM alerts WHERE message IS NULL")]


def add_alert(database: Database, digest: bytes, budget: str, now: float, message: str | None) -> bool:
    """False if that threshold was crossed before."""
    return bool(database.execute("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?)", (digest, budget, now, message)).rowcount)


def forget_alerts(database: Database, before: float) -> None:
    database.execute("DELETE FROM alerts WHERE at < ?", (before,))
