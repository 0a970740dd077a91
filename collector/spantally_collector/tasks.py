"""Background work on the event loop. A fault in it is counted, and never stops the service."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Final

from spantally.problems import Cause, Problems
from spantally_collector.errors import STORE_FAILED, StoreFailed

log = logging.getLogger(__name__)

TASK_FAILED: Final = Cause(
    "task_failed",
    "A fault in spantally interrupted some background work, which is tried again.",
    "Please report it, with the log.",
)

Work = Callable[[], Awaitable[object]]
Clock = Callable[[], float]


class Tasks:
    def __init__(self, problems: Problems, writable: asyncio.Event) -> None:
        """Periodic work starts only while `writable` is set, since nearly all of it writes to the store."""
        self._problems, self._writable = problems, writable
        self._logged_faults: set[type[Exception]] = set()

    async def run_guarded(self, work: Work) -> None:
        try:
            await work()
        except (sqlite3.Error, StoreFailed) as error:
            self._problems.note(STORE_FAILED, detail=str(error))
        except Exception as error:
            if type(error) not in self._logged_faults:
                self._logged_faults.add(type(error))
                log.exception("Background work failed. Further faults of this type are only counted.")
            self._problems.note(TASK_FAILED, detail=type(error).__name__)

    @asynccontextmanager
    async def every(self, seconds: float, work: Work) -> AsyncIterator[None]:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                await self._writable.wait()
                await self.run_guarded(work)

        task = asyncio.create_task(repeat())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
