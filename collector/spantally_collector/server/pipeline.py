"""The service's writer: it journals what is received, and has the accounting resolve it when it is due."""

import asyncio
import logging
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable
from operator import length_hint
from typing import Final, final

from spantally.accounting.counters import Counters
from spantally.accounting.engine import Engine, Outcome, Work
from spantally.accounting.inbox import MAX_LOAD, stamp
from spantally.accounting.revisions import Revisions
from spantally.accounting.series_labels import SeriesLabels
from spantally.model.record import Record
from spantally.problems import Cause, Problems
from spantally_collector.config.live import Swap
from spantally_collector.config.model import Config
from spantally_collector.errors import Overloaded
from spantally_collector.store import retention
from spantally_collector.store.database import Database, Write
from spantally_collector.store.disk import Disk
from spantally_collector.store.group_commit import GroupCommit
from spantally_collector.store.journal import Journal, unresolved_runs
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.series import delete_series, load_series, save_series
from spantally_collector.store.tombstones import NOTICE_SECONDS, Erasures
from spantally_collector.tasks import Clock

log = logging.getLogger(__name__)

# A request needs several turns of the loop, and should get them all between two steps.
PAUSE_SECONDS: Final = 0.001
STEP_RECORDS: Final = 1200
MANY_RECORDS: Final = 200  # in one request
STEPS_PER_TICK: Final = 50
REVISITS_PER_STEP: Final = 2
QUIET_RECORDS: Final = 10_000
RETRY_SECONDS: Final = 3600

RUN_FAILED: Final = Cause(
    "run_failed",
    "A fault in spantally stopped a run from being resolved. Its records are kept, and are tried again at each start.",
    "Please report it, with the traceback in the service's log, and upgrade when it is fixed.",
)


@final
class Pipeline:
    def __init__(self, config: Config, database: Database, disk: Disk, problems: Problems, clock: Clock) -> None:
        self.database, self._problems, self._clock = database, problems, clock
        self._config = config
        self.disk = disk
        self.ledger = Ledger(database)
        self.erasures = Erasures(database)
        self._journal = Journal(database, self.ledger.dictionary)
        self._commits = GroupCommit(self._commit, disk, problems)
        self._erasures_checked = 0.0
        self._last_failed_revisit = 0
        self._has_resolved = False
        self.after_step: list[Callable[[Outcome], None]] = []  # for caches only: what must not be missed is in the log
        self.engine = Engine(config.rules(problems), problems, self.ledger, started=clock())
        self.engine.rules.pricer.warm_up()
        self.inbox = self.engine.inbox
        self._load_counters()
        self._shorten_waits()
        self._replay_journal()

    def _replay_journal(self) -> None:
        """A replay is an ordinary duplicate delivery. No record may stop a restart."""
        if unresolved_runs(self.database):
            with self.database.transaction():
                self._journal.take_back(self._clock())
        for number, arrived, encoded, labels in self._journal.rows():
            try:
                records = self._journal.decode(encoded, labels)
            except sqlite3.Error:
                raise
            except Exception:
                log.exception("A row of the journal could not be read.")
                self._problems.note(RUN_FAILED, detail="a row of the journal")
                self._journal.set_row_aside(number)
            else:
                stamp(records, arrived)
                self.engine.add(self.erasures.scrub(records))

    def _load_counters(self) -> None:
        counters = Counters(self.series_labels(), self._config.metrics.zero_for, self._clock(), load_series(self.database))
        self.counters = self.engine.counters = counters

    def series_labels(self) -> SeriesLabels:
        return SeriesLabels(self._config.metrics.allow, self.engine.rules.pricer)

    def prepare_config(self, config: Config) -> Swap:
        rules = config.rules(self._problems)
        rules.pricer.warm_up()
        labels, revisions = SeriesLabels(config.metrics.allow, rules.pricer), Revisions(rules, self.ledger)

        def swap() -> None:
            self._config = config
            self.engine.reconfigure(rules, revisions)
            self.counters.configure(labels, config.metrics.zero_for, self._clock())

        return swap

    def _shorten_waits(self) -> None:
        """A call must not sit out a wait that an earlier config set."""
        runs = self._config.runs
        waits = [runs.grace, runs.remote_wait, runs.max_wait, sorted(self._config.metrics.allow)]
        if waits != self.database.get("waits"):
            with self.database.transaction():
                self.ledger.shorten_waits(self._clock() + runs.grace)
                self.database.put("waits", waits)

    def check_room(self) -> None:
        if self.inbox.load() > 1.5 * MAX_LOAD:
            raise Overloaded("Records are arriving faster than they can be resolved.")

    async def wait_for_room(self) -> None:
        """Between the slices of a large request, which must leave room for other senders."""
        deadline = self._clock() + self._config.limits.request_timeout
        await asyncio.sleep(0)
        while self.inbox.load() > MAX_LOAD + STEP_RECORDS * STEPS_PER_TICK:
            if self._clock() > deadline:
                raise Overloaded("Records are arriving faster than they can be resolved.")
            await asyncio.sleep(0.02)

    def accept(self, records: list[Record], also: Write | None = None) -> asyncio.Future[None]:
        """Done once the records are stored, with whatever `also` writes. Requests that come together share a commit."""
        return self._commits.submit((records, also), len(records) >= MANY_RECORDS)

    def _commit(self, requests: list[tuple[list[Record], Write | None]]) -> None:
        records = requests[0][0] if len(requests) == 1 else [record for some, _ in requests for record in some]
        now = self._clock()
        if now > self._erasures_checked + NOTICE_SECONDS:
            self._apply_new_erasures()
        stamp(self.erasures.scrub(records), now)
        if others := [also for _, also in requests if also is not None]:
            with self.database.transaction():
                self._journal.append(records)
                for also in others:
                    also()
        else:
            self._journal.append(records)
        self.engine.add(records)

    def _apply_new_erasures(self) -> None:
        self._erasures_checked = self._clock()
        if self.erasures.refresh():
            self.inbox.rewrite(self.erasures.scrub)

    async def tick(self) -> None:
        self._apply_new_erasures()
        self._shorten_waits()
        while await self._resolve_due():
            self._drop_resolved()
        self._drop_resolved()

    async def _resolve_due(self) -> bool:
        """Takes some steps, in turn for the inbox and for stored calls. True if there may be more to do."""
        due = iter(self.inbox.due(self._clock(), self._config.runs.grace))
        for _ in range(STEPS_PER_TICK):
            await self.disk.writable.wait()
            work = self._stored_work(self._clock())
            work.runs = self.inbox.batch(due, STEP_RECORDS)
            if not (work.runs or work.due or work.revisits):
                return bool(self.inbox.due(self._clock(), self._config.runs.grace))
            self._step(work)
            await self._pause()
        return True

    def _stored_work(self, now: float) -> Work:
        """A call does not settle while it may be about to get new labels."""
        work = Work(revisits=self.ledger.revisits(self._last_failed_revisit, REVISITS_PER_STEP))
        if not work.revisits:
            work.due = self.ledger.due(now, STEP_RECORDS // 2)
        return work

    async def _pause(self) -> None:
        """When the inbox is full, senders are slowed rather than refused."""
        await self.disk.pause(PAUSE_SECONDS if self.inbox.load() < MAX_LOAD else 0)

    def _drop_resolved(self) -> None:
        if self.counters.has_news or self._has_resolved:
            with self.database.transaction():
                save_series(self.database, self.counters.apply(self._clock()))
                self._journal.truncate(self.inbox.oldest())
            self._has_resolved = False

    async def catch_up(self, run_keys: Iterable[bytes], is_final: bool = False) -> None:
        """Brings these runs up to all that is acknowledged by now."""
        now, runs = self._clock(), self.inbox.runs
        behind = [key for key in run_keys if key in runs]
        while behind:
            await self.disk.writable.wait()
            waiting = iter(behind)
            while batch := self.inbox.batch(waiting, STEP_RECORDS):
                self._step(Work(batch, is_final=is_final))
                if length_hint(waiting):
                    await self._pause()
            runs = self.inbox.runs
            if behind := [key for key in behind if key in runs and runs[key].first_arrived <= now]:
                await self._pause()

    async def finish_revisits(self) -> None:
        """Gives the calls of long runs the labels that their new ancestors bring."""
        while revisits := self.ledger.revisits(self._last_failed_revisit, REVISITS_PER_STEP):
            self._step(Work(revisits=revisits))
            await self._pause()

    async def catch_up_if_quiet(self) -> None:
        """Under load it is cheaper to wait, since a run that is resolved early is looked at twice."""
        if self.inbox.size <= QUIET_RECORDS:
            await self.catch_up(self.inbox.runs)

    async def finish(self) -> None:
        """With no disk to come back to, every call settles now."""
        is_final = self._config.ledger.ephemeral
        await self.catch_up(self.inbox.runs, is_final)
        await self.finish_revisits()
        while (
            is_final and (due := self.ledger.due(sys.float_info.max, STEP_RECORDS)) and self._step(Work(due=due, is_final=True))
        ):
            await self.disk.pause()
        self._drop_resolved()

    def _step(self, work: Work) -> bool:
        """False if some of the work had to be set aside."""
        now = self._clock()
        try:
            with self.database.transaction():
                self._apply_new_erasures()
                outcome = self.engine.resolve(work, now)
                self.engine.save(outcome, now)
                save_series(self.database, self.counters.apply(now))
        except sqlite3.Error:
            self._load_counters()
            raise
        except Exception:
            self._load_counters()
            return self._isolate(work)
        self.engine.confirm(outcome)
        self._has_resolved |= bool(outcome.taken)
        for keep in self.after_step:
            keep(outcome)
        return True

    def _isolate(self, work: Work) -> bool:
        """No run may stop the others, now or after a restart."""
        if halves := work.halves():
            return all([self._step(half) for half in halves])  # noqa: C419
        log.exception("A run could not be resolved.")
        with self.database.transaction():
            taken = [key for key in work.runs if key in self.inbox.runs]
            for key in taken:
                self._journal.set_aside(self.inbox.decode(self.inbox.runs[key]))
            self.ledger.postpone(work.due, self._clock() + RETRY_SECONDS)
        self.inbox.remove(taken)
        self._has_resolved = True
        self._last_failed_revisit = max([self._last_failed_revisit, *(revisit.id for revisit in work.revisits)])
        self._problems.note(RUN_FAILED, detail=work.runs[0].hex() if work.runs else "stored calls")
        return False

    async def apply_retention(self) -> None:
        runs, now = self._config.runs, self._clock()
        await self.disk.writable.wait()
        with self.database.transaction():
            delete_series(self.database, self.counters.drop_retired(now - runs.remember))
        has_more = True
        while has_more:
            with self.database.transaction():
                has_more = retention.forget(self.ledger, now - runs.remember, runs.remember_bytes)
                if kept_for := self._config.ledger.retention:
                    horizon = retention.horizon_of(min(now, time.time()), kept_for)
                    has_more |= retention.expire(self.ledger, horizon, now - 3 * runs.grace)
            await self.disk.pause()
