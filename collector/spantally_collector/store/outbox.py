"""The table of requests that wait for the backend, oldest first."""

from typing import NamedTuple

from spantally_collector.store.database import Database


class QueuedRequest(NamedTuple):
    id: int
    signal: str
    records: int  # those that the backend has neither accepted nor refused for good
    body: bytes  # in gzip


class Progress(NamedTuple):
    """How far the oldest request has got, if it is being sent in parts."""

    parts_left: list[str]
    halvings: int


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

    def remove(self, request_id: int) -> None:
        query = "DELETE FROM outbox WHERE id = ? RETURNING length(body), records"
        for size, records in self._database.execute(query, (request_id,)).fetchall():
            self.size -= size
            self.records -= records
        if not self.records:  # an erasure in another process changes the bodies' sizes a little
            self.size = 0

    def progress(self, request_id: int) -> Progress:
        saved_id, parts_left, halvings = self._database.get("outbox_progress") or (None, [], 0)
        return Progress(parts_left, halvings) if saved_id == request_id else Progress([""], 0)

    def advance(self, request_id: int, progress: Progress, settled_records: int) -> None:
        if not progress.parts_left:
            self.remove(request_id)
            return
        with self._database.transaction():
            update = "UPDATE outbox SET records = records - ? WHERE id = ?"
            if self._database.execute(update, (settled_records, request_id)).rowcount:
                self._database.put("outbox_progress", [request_id, *progress])
                self.records -= settled_records
