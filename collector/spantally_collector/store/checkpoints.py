"""Moves the write-ahead log into the database in a thread. Left to SQLite, the loop would wait for the disk."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Final

from spantally_collector.store.database import Database
from spantally_collector.tasks import Tasks

CHECKPOINT_SECONDS: Final = 2
# The log starts afresh only after a pass during which nothing was written. Each pass is shorter than the one before.
MAX_PASSES: Final = 10
CHECKPOINT: Final = "PRAGMA wal_checkpoint(PASSIVE)"


@asynccontextmanager
async def checkpointing(database: Database, tasks: Tasks) -> AsyncIterator[None]:
    with ThreadPoolExecutor(1, "checkpoint") as thread:
        own = thread.submit(Database, database.folder, "write").result()
        written = -1

        async def checkpoint() -> None:
            nonlocal written
            for _ in range(MAX_PASSES):
                if written == (written := database.connection.total_changes):
                    return
                await asyncio.wrap_future(thread.submit(lambda: own.execute(CHECKPOINT).fetchall()))

        try:
            async with tasks.every(CHECKPOINT_SECONDS, checkpoint):
                yield
        finally:
            thread.submit(own.close)
