"""A thread for calls that block. Unlike an executor's, it cannot keep the process from ending when a server stops answering."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Worker:
    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def run(self, job: Callable[[], Result]) -> asyncio.Future[Result]:
        future = Future[Result]()
        self._jobs.put((job, future))
        return asyncio.wrap_future(future)

    def stop(self, last_job: Callable[[], object], seconds: float) -> None:
        self._jobs.put((last_job, Future()))
        self._jobs.put(None)
        self._thread.join(seconds)

    def _work(self) -> None:
        while taken := self._jobs.get():
            job, future = taken
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
