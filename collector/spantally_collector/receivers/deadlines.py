"""Deadlines that share one timer. `asyncio.timeout` would cost a small request as much as reading it does."""

import asyncio
import time
from typing import Any, Final, final

CHECK_SECONDS: Final = 0.25


@final
class Deadlines:
    def __init__(self) -> None:
        self._deadlines: dict[asyncio.Task[Any], float] = {}
        self._is_timer_set = False

    def start(self, seconds: float) -> asyncio.Task[Any]:
        """The current task is cancelled if it has not called `stop` by then."""
        task = asyncio.current_task()
        assert task is not None
        self._deadlines[task] = time.monotonic() + seconds
        if not self._is_timer_set:
            self._set_timer()
        return task

    def stop(self, task: asyncio.Task[Any]) -> None:
        self._deadlines.pop(task, None)

    def has_expired(self, task: asyncio.Task[Any]) -> bool:
        """For a task that was cancelled: true if only its deadline did that, in which case it may go on."""
        return task not in self._deadlines and task.uncancel() == 0

    def _set_timer(self) -> None:
        self._is_timer_set = True
        asyncio.get_running_loop().call_later(CHECK_SECONDS, self._cancel_overdue)

    def _cancel_overdue(self) -> None:
        self._is_timer_set, now = False, time.monotonic()
        for task in [task for task, deadline in self._deadlines.items() if deadline <= now]:
            del self._deadlines[task]
            task.cancel()
        if self._deadlines:
            self._set_timer()
