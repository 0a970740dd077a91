"""The table of requests that wait to be corrected. An erasure may rewrite a body between any two transactions."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from spantally_collector.store.database import Database


class HeldRequest(NamedTuple):
    id: int
    arrived: float
    signal: str
    body: bytes


class HeldTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, arrived: float, signal: str, body: bytes) -> None:
        self._database.execute("INSERT INTO held VALUES (NULL, ?, ?, ?)", (arrived, signal, body))

    def first_arrival(self) -> float | None:
        arrived: float | None = self._database.execute("SELECT min(arrived) FROM held").fetchone()[0]
        return arrived

    def oldest(self, arrived_by: float, max_bytes: int, max_requests: int) -> Iterator[HeldRequest]:
        """Each body is read when it is asked for. The first comes whatever its size."""
        query = "SELECT id, arrived, signal, length(body) FROM held WHERE arrived <= ? ORDER BY arrived, id LIMIT ?"
        found: list[tuple[int, float, str]] = []
        with closing(self._database.execute(query, (arrived_by, max_requests))) as rows:
            for number, arrived, signal, size in rows:
                max_bytes -= size
                if found and max_bytes < 0:
                    break
                found.append((number, arrived, signal))
        for number, arrived, signal in found:
            (body,) = self._database.execute("SELECT body FROM held WHERE id = ?", (number,)).fetchone()
            yield HeldRequest(number, arrived, signal, body)

    def remove(self, ids: Collection[int]) -> None:
        self._database.with_numbers("DELETE FROM held WHERE id IN (SELECT value FROM {})", ids)
        self._database.with_numbers("DELETE FROM deferred WHERE held IN (SELECT value FROM {})", ids)

    def postpone(self, number: int, arrived: float) -> None:
        self._database.execute("UPDATE held SET arrived = ? WHERE id = ?", (arrived, number))

    def defer(self, number: int, rest: bytes | None, runs: Iterable[bytes]) -> None:
        """Notes which runs a row waits for. `rest` is what is left of its body, unless that is all of it."""
        if rest is not None:
            self._database.execute("UPDATE held SET body = ? WHERE id = ?", (rest, number))
            self._database.execute("DELETE FROM deferred WHERE held = ?", (number,))
        self._database.insert("INSERT OR IGNORE INTO deferred VALUES {}", [(run, number) for run in runs])

    def deferred_among(self, runs: Iterable[bytes]) -> list[bytes]:
        if self._database.execute("SELECT 1 FROM deferred LIMIT 1").fetchone() is None:
            return []
        query = "SELECT 1 FROM deferred WHERE run = ? LIMIT 1"
        return [run for run in runs if self._database.execute(query, (run,)).fetchone()]

    def hasten(self, runs: Iterable[bytes], arrived: float) -> None:
        """Brings forward the rows that wait for these runs."""
        update = "UPDATE held SET arrived = ?1 WHERE id IN (SELECT held FROM deferred WHERE run = ?2) AND arrived > ?1"
        for run in runs:
            self._database.execute(update, (arrived, run))

    def hasten_all(self, arrived: float) -> None:
        self._database.execute("UPDATE held SET arrived = ?1 WHERE arrived > ?1", (arrived,))
