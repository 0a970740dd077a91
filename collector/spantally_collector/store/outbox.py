"""The table of requests that wait for the backend, oldest first."""

from typing import NamedTuple

from spantally_collector.store.database import Database


class QueuedRequest(NamedTuple):
    id: int
    signal: str
    records: int
    body: bytes  # in gzip


class OutboxTable:
    """`size` and `records` are the sums over all its requests."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._measure()
        database.on_rollback.append(self._measure)

    def _measure(self) -> None:
        query = "SELECT coalesce(sum(length(body)), 0), coalesce(sum(records), 0) FROM outbox"
        self.size, self.records = self._database.execute(query).fetchone()

    def append(self, signal: str, records: int, body: bytes) -> None:
        self._database.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", (signal, records, body))
        self.size += len(body)
        self.records += records

    def first(self) -> QueuedRequest | None:
        row = self._database.execute("SELECT id, signal, records, body FROM outbox ORDER BY id LIMIT 1").fetchone()
        return QueuedRequest(*row) if row else None

    def newest_id(self) -> int:
        return int(self._database.execute("SELECT coalesce(max(id), 0) FROM outbox").fetchone()[0])

    def remove(self, request: QueuedRequest) -> None:
        if self._database.execute("DELETE FROM outbox WHERE id = ?", (request.id,)).rowcount:
            self.size -= len(request.body)
            self.records -= request.records
