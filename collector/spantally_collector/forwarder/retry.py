"""Empties the outbox into the backend, retrying as the OTLP specification says."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Final

from spantally.problems import Cause, Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.forwarder.http_client import Refused, RefusedContent, Send, TryAgain
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.forwarder.splitting import Splitter
from spantally_collector.store.outbox import QueuedRequest
from spantally_collector.tasks import Tasks

FIRST_DELAY: Final = 0.5
MAX_DELAY: Final = 30
MAX_ASKED_DELAY: Final = 600
# Within the 30 seconds that Kubernetes allows by default.
DRAIN_SECONDS: Final = 15
FINISH_SECONDS: Final = 1

BACKEND_REFUSED: Final = Cause(
    "forward_refused",
    "The backend refused records for good, so they were not forwarded. They were still counted.",
    "Check the endpoint, protocol and headers_env under `forward`, and that the backend takes this signal.",
)
BACKEND_AWAY: Final = Cause(
    "forward_retried",
    "The backend did not take a request, which stays in the outbox and is tried again.",
    "If it goes on, check that the backend is up at forward.endpoint.",
)


class Sender:
    def __init__(self, send: Send, outbox: Outbox, problems: Problems) -> None:
        self._send, self._outbox, self._problems = send, outbox, problems

    async def empty(self) -> None:
        """Each try reads the outbox afresh, since its cap or an erasure may have changed it."""
        outbox, delay = self._outbox, FIRST_DELAY
        splitter: Splitter | None = None
        while request := await outbox.next():
            if splitter is None or splitter.request.body != request.body:
                splitter = Splitter(request)
            try:
                await self._send_next_part(request, splitter)
            except TryAgain as error:
                outbox.failure = str(error)
                self._problems.note(BACKEND_AWAY, detail=str(error))
                await asyncio.sleep(min(max(error.after or 0, delay * random.uniform(0.7, 1.3)), MAX_ASKED_DELAY))
                delay = min(delay * 1.5, MAX_DELAY)
            else:
                outbox.failure, delay = "", FIRST_DELAY

    async def _send_next_part(self, request: QueuedRequest, splitter: Splitter) -> None:
        progress = self._outbox.table.progress(request.id)
        name, *later = progress.parts_left
        part = splitter.part(name)
        try:
            rejected, reason = min(part.records, await self._send(request.signal, part.body)), "partial success"
        except Refused as error:
            if isinstance(error, RefusedContent) and (halved := splitter.halve(progress)):
                await self._outbox.advance(request, halved)
                return
            rejected, reason = part.records, str(error)
        await self._outbox.advance(request, progress._replace(parts_left=later), part.records)
        self._outbox.delivered[request.signal] += part.records - rejected
        if rejected:
            self._problems.note(BACKEND_REFUSED, detail=f"{request.signal}: {reason}", count=rejected)


@asynccontextmanager
async def delivering(sender: Sender, outbox: Outbox, config: LiveConfig, tasks: Tasks) -> AsyncIterator[None]:
    is_stopping = False

    async def work() -> None:
        while True:
            outbox.has_news.clear()
            await tasks.run_guarded(sender.empty)
            if is_stopping:
                return
            await (asyncio.sleep(1) if outbox.table.records else outbox.has_news.wait())

    task = asyncio.create_task(work())
    try:
        yield
    finally:
        is_stopping = True
        outbox.has_news.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(task, DRAIN_SECONDS if config.current.ledger.ephemeral else FINISH_SECONDS)
