"""Saves the service's problems and its parts' state, so that `spantally status` can show them from another process."""

import logging
import time
from collections.abc import Callable

from spantally.problems import Problems
from spantally_collector.store.database import Database
from spantally_collector.store.problem_log import ProblemTotals, store_problems
from spantally_collector.tasks import Clock

log = logging.getLogger(__name__)


class StatusLog:
    def __init__(self, database: Database, problems: Problems, clock: Clock) -> None:
        self._database, self._problems, self._clock = database, problems, clock
        self._reporters: dict[str, Callable[[], object]] = {}
        self._saved: dict[str, object] = {}
        self.problem_totals = ProblemTotals(database, problems)
        self._logged_causes: set[str] = set()

    def add(self, name: str, report: Callable[[], object]) -> None:
        self._reporters[name] = report

    async def save(self) -> None:
        self._log_new_causes()
        news = {name: value for name, report in self._reporters.items() if (value := report()) != self._saved.get(name)}
        if not news and not self._problems.counts:
            return
        with self._database.transaction():
            store_problems(self._database, self._problems, time.time())
            for name, value in news.items():
                self._database.put(f"status:{name}", value)
            self._database.put("clock", self._clock())
        self.problem_totals.drain()
        self._saved |= news

    async def save_until_received(self) -> None:
        """Someone who has just sent a first export must not be told that nothing came."""
        if not self._saved.get("seen"):
            await self.save()

    def _log_new_causes(self) -> None:
        for cause, emitter, detail in self._problems.counts:
            if cause.name not in self._logged_causes:
                self._logged_causes.add(cause.name)
                case = " ".join(filter(None, (emitter, detail)))
                log.warning("%s: %s %r See `spantally status`.", cause.name, cause.meaning, case)
