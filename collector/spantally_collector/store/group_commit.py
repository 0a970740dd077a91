"""Requests that arrive close together share one commit and one flush, which cost more than a small request does.

A sender mostly sends again once it has its answer. So a group waits, for a moment at most, until it has as many requests as were
in progress during the last flush. A lone sender never waits.
"""

import asyncio
import sqlite3
from collections.abc import Callable
from typing import Final, Generic, TypeVar, final

from spantally.problems import Problems
from spantally_collector.errors import STORE_FAILED, Overloaded, StoreFailed
from spantally_collector.store.disk import Disk

MAX_WAIT_SECONDS: Final = 0.002

T = TypeVar("T")


@final
class GroupCommit(Generic[T]):
    def __init__(self, commit: Callable[[list[T]], None], disk: Disk, problems: Problems) -> None:
        """`commit` writes the rows of some requests, all or none, on the loop."""
        self._commit, self._disk, self._problems = commit, disk, problems
        self._requests: list[list[T]] = []  # each alone, or nothing for one that is committed already
        self._futures: list[asyncio.Future[None]] = []
        self._task: asyncio.Task[None] | None = None
        self.max_wait = MAX_WAIT_SECONDS
        self._expected = 1
        self._is_failing = False
        self._is_full: asyncio.Future[None] | None = None

    def submit(self, request: T, is_large: bool = False) -> asyncio.Future[None]:
        """Done once the request's rows are on the disk. It fails with Overloaded if they could not be stored.

        A large one shares only the flush. It is committed at once, while the processor's cache still has it.
        """
        loop = asyncio.get_running_loop() if self._task is None else self._task.get_loop()  # the first is a system call
        stored = loop.create_future()
        self._requests.append([] if is_large and self._commit_alone(request) else [request])
        self._futures.append(stored)
        if self._task is None:
            self._task = loop.create_task(self._store_all(loop))
        elif len(self._requests) >= self._expected:
            self._stop_waiting()
        return stored

    def _commit_alone(self, request: T) -> bool:
        """What fails here is tried again with its group, which reports it. A locked store then costs one wait for all."""
        if self._is_failing or not self._disk.writable.is_set():
            return False
        try:
            self._commit([request])
        except Exception:
            self._is_failing = True
        return not self._is_failing

    def _stop_waiting(self) -> None:
        if self._is_full is not None and not self._is_full.done():
            self._is_full.set_result(None)

    async def _store_all(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            while self._requests:
                if len(self._requests) < self._expected:
                    self._is_full = loop.create_future()
                    timer = loop.call_later(self.max_wait, self._stop_waiting)
                    await self._is_full
                    timer.cancel()
                if not self._disk.writable.is_set():
                    await self._disk.writable.wait()
                requests, futures = self._requests, self._futures
                self._requests, self._futures = [], []
                await self._store(requests, futures)
                self._expected = len(requests) + len(self._requests)
        finally:
            self._task = None

    async def _store(self, requests: list[list[T]], futures: list[asyncio.Future[None]]) -> None:
        failure: Exception | None = None
        try:
            if uncommitted := [request for some in requests for request in some]:
                self._commit(uncommitted)
            await self._disk.flush()
        except (sqlite3.Error, StoreFailed) as error:
            self._problems.note(STORE_FAILED, detail=str(error))
            failure = Overloaded(f"The request could not be stored: {error}.")
        except Exception as error:
            if len(requests) > 1:  # a fault with one request must not cost the others
                for request, future in zip(requests, futures, strict=True):
                    await self._store([request], [future])
                return
            failure = error
        self._is_failing = failure is not None
        for future in futures:
            if future.done():  # its sender went away
                continue
            if failure is None:
                future.set_result(None)
            else:
                future.set_exception(failure)
