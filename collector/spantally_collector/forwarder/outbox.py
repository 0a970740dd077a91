"""Requests that are ready for the backend. Past its cap the oldest are dropped, so a dead backend never stops the counting."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Final, NamedTuple

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from spantally.problems import Cause
from spantally_collector.compression import pack

if TYPE_CHECKING:
    from spantally_collector.server.service import Service

OUTBOX_FULL: Final = Cause(
    "forward_dropped",
    "The outbox was full, so its oldest records were dropped and never reached the backend. They were still counted.",
    "Bring the backend back, or raise forward.outbox_bytes.",
)


class Parcel(NamedTuple):
    id: int
    signal: str
    records: int
    body: bytes


class Outbox:
    def __init__(self, service: "Service", most_bytes: int) -> None:
        self._database, self._problems, self._most_bytes = service.database, service.problems, most_bytes
        self.has_news = asyncio.Event()
        self.delivered: Counter[str] = Counter()
        self.failure = ""  # why the latest try failed
        self._measure()
        service.database.on_rollback.append(self._measure)
        service.registry.register(self)
        service.status["forward"] = lambda: {"outbox_bytes": self.size, "outbox_records": self.records, "failure": self.failure}

    def _measure(self) -> None:
        query = "SELECT coalesce(sum(length(body)), 0), coalesce(sum(records), 0) FROM outbox"
        self.size, self.records = self._database.execute(query).fetchone()

    def add(self, signal: str, records: int, body: bytes) -> None:
        packed = pack(body)
        self._database.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", (signal, records, packed))
        self.size += len(packed)
        self.records += records
        while self.size > self._most_bytes and (oldest := self.first()):
            self.remove(oldest)
            self._problems.note(OUTBOX_FULL, detail=oldest.signal, count=oldest.records)
        self.has_news.set()

    def first(self) -> Parcel | None:
        row = self._database.execute("SELECT * FROM outbox ORDER BY id LIMIT 1").fetchone()
        return Parcel(*row) if row else None

    def remove(self, parcel: Parcel) -> None:
        if self._database.execute("DELETE FROM outbox WHERE id = ?", (parcel.id,)).rowcount:
            self.size -= len(parcel.body)
            self.records -= parcel.records

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("spantally_outbox_bytes", "Compressed bytes that wait for the backend.", self.size)
        delivered = CounterMetricFamily("spantally_forwarded_records", "Records that the backend accepted.", labels=["signal"])
        for signal, count in self.delivered.items():
            delivered.add_metric([signal], count)
        yield delivered
