"""Runs reports in other processes. Whatever a report does, it can then be ended, and its memory is not the service's.

Each report starts in one of a few places for quick ones. If it is not done soon it moves to a place for slow ones, or else is
ended and waits there to start again. So slow reports, however many, hold up a quick one for only a moment.
"""

import asyncio
import pickle
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Final

from spantally_collector.config.live import LiveConfig
from spantally_collector.config.model import Config
from spantally_collector.web.report_messages import SIZE, Answer, Question, encode

# -P, so that no file in the working folder is taken for a module.
COMMAND: Final = (sys.executable, "-P", "-m", "spantally_collector.web.report_process")
QUICK_PLACES: Final = 2
SLOW_PLACES: Final = 2
QUICK_SECONDS: Final = 2
MAX_IDLE_PROCESSES: Final = 2
IDLE_SECONDS: Final = 60


class ReportFailed(Exception):
    """Its process ended without an answer."""


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process, config: Config) -> None:
        assert process.stdin and process.stdout
        self._process, self._input, self._output = process, process.stdin, process.stdout
        self.config = config
        self.last_used = time.monotonic()
        self._is_configured = False

    def is_alive(self) -> bool:
        return self._process.returncode is None

    async def ask(self, question: Question) -> Answer:
        messages = [question] if self._is_configured else [self.config, question]
        self._is_configured = True
        try:
            self._input.write(b"".join(part for message in messages for part in encode(message)))
            (size,) = SIZE.unpack(await self._output.readexactly(SIZE.size))
            answer: Answer = pickle.loads(await self._output.readexactly(size))
        except (asyncio.IncompleteReadError, OSError):
            raise ReportFailed from None
        self.last_used = time.monotonic()
        return answer

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()

    async def wait(self) -> None:
        await self._process.communicate()


class _NewestFirst:
    """A semaphore that serves its latest waiter first, so that a new report never waits behind a backlog."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiters: list[asyncio.Event] = []

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        turn = asyncio.Event()
        self._waiters.append(turn)
        self._hand_out()
        try:
            await turn.wait()
            yield
        finally:
            if turn.is_set():
                self._free += 1
                self._hand_out()
            else:
                self._waiters.remove(turn)

    def _hand_out(self) -> None:
        if self._free and self._waiters:
            self._free -= 1
            self._waiters.pop().set()


class ReportPool:
    def __init__(
        self, config: LiveConfig, make_room: Callable[[Callable[[], bool]], Awaitable[None]], command: Sequence[str] = COMMAND
    ) -> None:
        """`make_room` is awaited before each report, and is told how to see whether others are still reading."""
        self._config, self._make_room, self._command = config, make_room, command
        self._quick, self._slow = _NewestFirst(QUICK_PLACES), asyncio.Semaphore(SLOW_PLACES)
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._ending: set[asyncio.Task[None]] = set()
        self._preparing = asyncio.Lock()
        self.is_closed = False

    async def ask(self, question: Question) -> Answer:
        """Raises ReportFailed. To cancel it is to end the report."""
        attempt: asyncio.Task[Answer] | None = None
        try:
            async with self._quick.place():
                attempt = asyncio.create_task(self._run(question))
                # On a busy machine, starting a process can take longer than a quick report.
                await asyncio.wait([attempt], timeout=QUICK_SECONDS * (1 if self._idle else 3))
            if attempt.done():
                return attempt.result()
            if must_wait := self._slow.locked():
                attempt.cancel()
            async with self._slow:
                return await (self._run(question) if must_wait else attempt)
        finally:
            if attempt is not None:
                attempt.cancel()

    async def _run(self, question: Question) -> Answer:
        await self._make_room(lambda: bool(self._busy))
        worker = await self._take_worker()
        self._busy.add(worker)
        try:
            if self.is_closed:
                raise ReportFailed
            answer = await worker.ask(question)
        except BaseException:
            self._end(worker)
            raise
        self._busy.discard(worker)
        self._idle.append(worker)
        if len(self._idle) > MAX_IDLE_PROCESSES:
            self._end(self._idle.pop(0))
        return answer

    async def _take_worker(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.config is self._config.current and worker.is_alive():
                return worker
            self._end(worker)
        if self.is_closed:
            raise ReportFailed
        return await self._start_worker()

    async def _start_worker(self) -> _Worker:
        config, pipe = self._config.current, asyncio.subprocess.PIPE
        return _Worker(await asyncio.create_subprocess_exec(*self._command, stdin=pipe, stdout=pipe), config)

    async def prepare(self) -> None:
        """Starts the processes that a page is about to need, while its files load."""
        async with self._preparing:
            while not self.is_closed and len(self._idle) + len(self._busy) < MAX_IDLE_PROCESSES:
                self._idle.append(await self._start_worker())

    def _end(self, worker: _Worker) -> None:
        self._busy.discard(worker)
        worker.kill()
        ending = asyncio.create_task(worker.wait())
        self._ending.add(ending)
        ending.add_done_callback(self._ending.discard)

    async def end_idle(self) -> None:
        while self._idle and self._idle[0].last_used < time.monotonic() - IDLE_SECONDS:
            self._end(self._idle.pop(0))

    async def close(self) -> None:
        async with self._preparing:
            self.is_closed = True
        for worker in self._busy:
            worker.kill()
        while self._idle:
            self._end(self._idle.pop())
        if self._ending:
            await asyncio.wait(self._ending, timeout=QUICK_SECONDS)
