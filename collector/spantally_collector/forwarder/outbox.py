"""Requests that are ready for the backend. Past its cap the oldest are dropped, so a dead backend never stops the counting."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from typing import Final

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from spantally.problems import Cause, Problems
from spantally_collector.compression import pack
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.outbox import OutboxTable, Progress, QueuedRequest

OUTBOX_FULL: Final = Cause(
    "forward_dropped",
    "The outbox was full, so its oldest records were dropped and never reached the backend. They were still counted.",
    "Bring the backend back, or raise forward.outbox_bytes.",
)


class Outbox:
    def __init__(self, database: Database, disk: Disk, problems: Problems, max_bytes: int) -> None:
        self._disk, self._problems, self._max_bytes = disk, problems, max_bytes
        self.table = OutboxTable(database)
        self._flushed_up_to = 0
        self.has_news = asyncio.Event()
        self.delivered: Counter[str] = Counter()
        self.failure = ""  # why the latest try failed

    def add(self, signal: str, records: int, body: bytes) -> None:
        self.table.append(signal, records, pack(body))
        while self.table.size > self._max_bytes and (oldest := self.table.first()):
            self.table.remove(oldest.id)
            self._problems.note(OUTBOX_FULL, detail=oldest.signal, count=oldest.records)
        self.has_news.set()

    async def next(self) -> QueuedRequest | None:
        """The oldest request, once it is on the disk, so that a resend after a power loss is the same."""
        request = self.table.first()
        if request is not None and request.id > self._flushed_up_to:
            newest = self.table.newest_id()
            await self._disk.flush()
            self._flushed_up_to = newest
            return await self.next()
        return request

    async def advance(self, request: QueuedRequest, progress: Progress, settled_records: int = 0) -> None:
        await self._disk.writable.wait()
        self.table.advance(request.id, progress, settled_records)

    def status(self) -> dict[str, object]:
        return {"outbox_bytes": self.table.size, "outbox_records": self.table.records, "failure": self.failure}

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("spantally_outbox_bytes", "Compressed bytes that wait for the backend.", self.table.size)
        delivered = CounterMetricFamily("spantally_forwarded_records", "Records that the backend accepted.", labels=["signal"])
        for signal, count in self.delivered.items():
            delivered.add_metric([signal], count)
        yield delivered
