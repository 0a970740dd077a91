"""Flushes and checkpoints, in one thread, so that the service's loop does not wait for the disk.

The loop commits without a flush. A commit is on the disk once the write-ahead log's file has been flushed after it, which is
all that SQLite's `synchronous = FULL` would add. On a disk so quick that waking the thread costs as much as the flush, the loop
flushes a few rows itself. One slow flush ends that, until they are quick again.
"""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, Final, final

from spantally_collector.errors import StoreFailed
from spantally_collector.store.database import LOG_BYTES, Database
from spantally_collector.store.flushing import flush_file, flush_names

CHECKPOINT_SECONDS: Final = 0.1
OVERGROWN_LOG_BYTES = 8 * LOG_BYTES
QUICK_FLUSH_SECONDS: Final = 0.00025
FEW_CHANGES: Final = 16
ZEROS: Final = bytes(1 << 16)

Job = tuple[Callable[[], Any], asyncio.Future[Any]]


def _finish(future: asyncio.Future[Any], result: object, error: Exception | None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)


@final
class Disk:
    """Until it is `running`, or without `fsync`, a flush does nothing."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Clear while a checkpoint locks writers out. Whoever writes without waiting for it stops the loop until the lock is free.
        self.writable = asyncio.Event()
        self.writable.set()
        self._checkpointing = asyncio.Lock()
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._log: int | None = None
        self._flushed_changes = -1
        self._is_quick = False  # the last flush was
        self._jobs_given = 0
        self._jobs_done = 0
        # A failed flush may leave a hole in the log, past which no later commit could be recovered. It holds until a checkpoint.
        self._flush_failure = ""

    @contextmanager
    def running(self, fsync: bool) -> Iterator[None]:
        if fsync:
            # Closing a file drops the process's locks on it, but SQLite keeps none on this one.
            self._log = os.open(self._database.log_path, os.O_RDWR)
            flush_names(self._database.folder)
            self._lay_out_log(self._log)
        thread = threading.Thread(target=self._work, name="disk")
        thread.start()
        try:
            yield
        finally:
            self._jobs.put(None)
            thread.join()
            if self._log is not None:
                os.close(self._log)
                self._log = None

    def _lay_out_log(self, log: int) -> None:
        """Flushing a file that grows costs twice the CPU and the time. SQLite ignores the zeros, and writes over them."""
        with suppress(OSError, sqlite3.Error), self._database.transaction():
            for at in range(os.fstat(log).st_size, LOG_BYTES, len(ZEROS)):
                os.pwrite(log, ZEROS[: LOG_BYTES - at], at)
            flush_file(log)

    def _work(self) -> None:
        while job := self._jobs.get():
            work, future = job
            try:
                result, error = work(), None
            except Exception as raised:
                result, error = None, raised
            self._jobs_done += 1
            future.get_loop().call_soon_threadsafe(_finish, future, result, error)

    def _in_thread(self, work: Callable[[], Any]) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._jobs_given += 1
        self._jobs.put((work, future))
        return future

    async def pause(self, seconds: float = 0) -> None:
        """For between the transactions of a long job: lets others run, and returns when the store can be written."""
        await asyncio.sleep(seconds)
        await self.writable.wait()

    async def flush(self) -> None:
        """Returns once all that the loop has committed is on the disk, or raises StoreFailed."""
        changes = self._database.connection.total_changes
        if self._log is not None and changes != self._flushed_changes:
            # Never beside the thread: a failure is reported to only one of two flushes.
            if self._is_quick and changes - self._flushed_changes <= FEW_CHANGES and self._jobs_done == self._jobs_given:
                self._flush_log()
            else:
                await self._in_thread(self._flush_log)
            self._flushed_changes = changes

    def _flush_log(self) -> None:
        assert self._log is not None
        start = time.perf_counter()
        try:
            flush_file(self._log)
        except OSError as error:
            self._flush_failure = f"the disk failed to flush ({error.strerror})"
        self._is_quick = time.perf_counter() - start < QUICK_FLUSH_SECONDS
        if self._flush_failure:
            raise StoreFailed(self._flush_failure)

    async def make_room_for_reader(self, has_readers: Callable[[], bool]) -> None:
        """The log cannot restart while anyone reads from it, so readers that always overlap would let it grow for ever."""
        while self._database.log_path.stat().st_size > OVERGROWN_LOG_BYTES:
            if not has_readers():
                with suppress(sqlite3.Error):  # the regular checkpoints report it
                    await asyncio.shield(self.checkpoint_if_due())
                return
            await asyncio.sleep(CHECKPOINT_SECONDS)

    async def checkpoint_if_due(self) -> None:
        async with self._checkpointing:
            if self._flush_failure or self._database.is_checkpoint_due():
                self.writable.clear()
                try:
                    await self._in_thread(self._checkpoint)
                finally:
                    self.writable.set()

    def _checkpoint(self) -> None:
        if not self._flush_failure:
            self._database.restart_log()
        elif self._database.empty_log(CHECKPOINT_SECONDS):
            self._flush_failure = ""
