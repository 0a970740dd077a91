"""The thresholds that were crossed, and the alerts that the webhook has not taken yet."""

from typing import NamedTuple

from spantally_collector.store.database import Database


class UnsentAlert(NamedTuple):
    digest: bytes
    message: str


def oldest_unsent(database: Database) -> UnsentAlert | None:
    row = database.execute("SELECT digest, message FROM alerts WHERE message IS NOT NULL ORDER BY at LIMIT 1").fetchone()
    return UnsentAlert(*row) if row else None


def mark_sent(database: Database, alert: UnsentAlert) -> None:
    database.execute("UPDATE alerts SET message = NULL WHERE digest = ?", (alert.digest,))


def add_alert(database: Database, digest: bytes, budget: str, now: float, message: str | None) -> bool:
    """False if that threshold was crossed before."""
    return bool(database.execute("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?)", (digest, budget, now, message)).rowcount)


def forget_alerts(database: Database, before: float) -> None:
    database.execute("DELETE FROM alerts WHERE at < ?", (before,))
