"""The only writer: it journals what is received, and visits runs when they are due."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import length_hint
from typing import Final

import msgspec

from spantally.accounting.counters import LiveCounters, Series
from spantally.accounting.engine import Books
from spantally.accounting.inbox import LARGE_RUN, MOST_RECORDS, Inbox
from spantally.accounting.series_labels import SeriesLabels
from spantally.matching.index import GENERATION_SECONDS
from spantally.matching.lookout import Lookout
from spantally.model.record import Record
from spantally.problems import Cause, Problems
from spantally_collector.config.live import Swap
from spantally_collector.config.model import Config
from spantally_collector.errors import Overloaded
from spantally_collector.store.database import Database, Write
from spantally_collector.store.disk import Disk
from spantally_collector.store.group_commit import GroupCommit
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.retention import expire, horizon_of
from spantally_collector.store.rows import to_json
from spantally_collector.store.tombstones import NOTICE_SECONDS, Erasures

log = logging.getLogger(__name__)

# Requests wait for a visit, but each visit has a cost of its own. So its size depends on who may be waiting.
RECORDS_PER_VISIT: Final = 3000
RECORDS_WHILE_RECEIVING: Final = 800
RECORDS_WHILE_HURRIED: Final = 200  # someone is asking for budgets
RECORDS_WHILE_BEHIND: Final = 6000
RECEIVING_SECONDS: Final = 0.2
# A request needs several turns of the loop, and should get them all between two visits.
PAUSE_SECONDS: Final = 0.001
DUE_PER_TICK: Final = 20_000
QUIET_RECORDS: Final = 10_000
RECALL_BYTES: Final = 4 << 20

RUN_FAILED: Final = Cause(
    "run_failed",
    "A fault in spantally stopped a run from being resolved, so its newest records were not counted.",
    "Please report it, with the traceback in the service's log.",
)


class Pipeline:
    def __init__(self, config: Config, database: Database, disk: Disk, problems: Problems, clock: Callable[[], float]) -> None:
        self._database, self._problems, self._clock = database, problems, clock
        self.ledger = Ledger(database)
        self.inbox = Inbox()
        self.erasures = Erasures(database)
        self.disk = disk
        self._commits = GroupCommit(self._commit, disk, problems)
        self._config = config
        self._hurried_until = self._erasures_followed = 0.0
        self.books = Books(config.rules(problems), problems, self.ledger, started=clock())
        self._lookout = Lookout(self.books.sightings)
        self.books.rules.pricer.load()
        self._load_counters()
        self._shorten_waits()
        with self._tolerating("the latest runs"):
            for run in self.ledger.recent(clock() - 2 * GENERATION_SECONDS, RECALL_BYTES):
                self.books.recall(run)
        # A replay is an ordinary duplicate delivery.
        for (records,) in database.execute("SELECT records FROM journal ORDER BY id"):
            with self._tolerating("a journal row"):
                self._await_visit(self.erasures.scrub(self.ledger.blobs.unpack(records)))

    @contextmanager
    def _tolerating(self, what: str) -> Iterator[None]:
        """No record may stop a restart."""
        try:
            yield
        except sqlite3.Error:
            raise
        except Exception:
            log.exception("At the start, %s could not be read.", what)
            self._problems.note(RUN_FAILED, detail=what)

    def _load_counters(self) -> None:
        stored = [msgspec.json.decode(state, type=Series) for (state,) in self._database.execute("SELECT state FROM series")]
        self.counters = self.books.counters = LiveCounters(
            self.series_labels(), self._config.metrics.zero_for, self._clock(), stored
        )

    def series_labels(self) -> SeriesLabels:
        return SeriesLabels(self._config.metrics.allow, self.books.rules.pricer)

    def prepare_config(self, config: Config) -> Swap:
        rules = config.rules(self._problems)
        rules.pricer.load()
        labels = SeriesLabels(config.metrics.allow, rules.pricer)

        def swap() -> None:
            self._config = config
            self.books.follow(rules)
            self.counters.configure(labels, config.metrics.zero_for, self._clock())

        return swap

    def _shorten_waits(self) -> None:
        """A run must not sit out a wait that an earlier config set."""
        runs = self._config.runs
        waits = [runs.grace, runs.remote_wait, runs.max_wait]
        if waits != self._database.get("waits"):
            with self._database.transaction():
                self._database.execute("UPDATE runs SET due = ?1 WHERE due > ?1", (self._clock() + runs.grace,))
                self._database.put("waits", waits)

    def hurry(self, seconds: float) -> None:
        """Someone is waiting for answers, so visits are kept short for a while."""
        self._hurried_until = self._clock() + seconds

    def check_room(self) -> None:
        if self.inbox.size > 2 * MOST_RECORDS:
            raise Overloaded("Records are arriving faster than they can be resolved.")

    def accept(self, records: list[Record], also: Write | None = None) -> asyncio.Future[None]:
        """Done once the records are stored, with whatever `also` writes. Requests that come together share a commit."""
        return self._commits.submit((records, also))

    def _commit(self, requests: list[tuple[list[Record], Write | None]]) -> None:
        records = requests[0][0] if len(requests) == 1 else list(chain.from_iterable(some for some, _ in requests))
        if self._clock() > self._erasures_followed + NOTICE_SECONDS:
            self._follow_erasures()
        self.erasures.scrub(records)
        if others := [also for _, also in requests if also is not None]:
            with self._database.transaction():
                self._journal(records)
                for also in others:
                    also()
        else:
            self._journal(records)
        self._await_visit(records)

    def _journal(self, records: list[Record]) -> None:
        if records:
            self._database.execute(
                "INSERT INTO journal VALUES (NULL, ?, ?)", (records[-1].arrived, self.ledger.blobs.pack(records))
            )

    def _await_visit(self, records: list[Record]) -> None:
        self.inbox.add(records)
        self._lookout.see(records, self._clock())

    def _let_go(self, keys: Collection[bytes]) -> None:
        self.inbox.remove(keys)
        self._lookout.untie(keys, self.inbox.runs)

    async def tick(self) -> None:
        now = self._clock()
        self._follow_erasures()
        self._shorten_waits()
        inbox, grace = self.inbox, self._config.runs.grace
        # A run with newer records is visited when those are due.
        due = [*inbox.due(now, grace), *(key for key in self.ledger.due(now, DUE_PER_TICK) if key not in inbox.runs)]
        await self._visit_all(due)
        self._checkpoint()

    def _checkpoint(self) -> None:
        """Drops the journal's rows up to the first that the inbox still needs."""
        if self.counters.has_news or self.inbox.has_shrunk:
            with self._database.transaction():
                self._store_counters(self._clock())
                needed = "SELECT id FROM journal WHERE arrived >= ? ORDER BY id LIMIT 1"
                self._database.execute(f"DELETE FROM journal WHERE id < coalesce(({needed}), 1 << 62)", (self.inbox.oldest(),))
            self.inbox.has_shrunk = False

    async def catch_up(self, keys: Iterable[bytes]) -> None:
        """Brings these runs up to all that is acknowledged."""
        if behind := [key for key in keys if key in self.inbox.runs]:
            await self.disk.writable.wait()
            await self._visit_all([key for key in behind if key in self.inbox.runs])

    async def catch_up_if_quiet(self) -> None:
        """Under load it is cheaper to wait, since a run that is visited early is visited twice."""
        if self.inbox.size <= QUIET_RECORDS:
            await self.catch_up(key for key in self.inbox.runs if self.inbox.is_behind(key, 0))

    async def finish(self) -> None:
        """With no disk to come back to, every call settles now."""
        final = self._config.ledger.ephemeral
        await self._visit_all(list(self.inbox.runs), final)
        while final and (due := self.ledger.due(float("inf"), DUE_PER_TICK)):
            await self._visit_all(due, final)
        self._checkpoint()

    def visit_now(self, keys: Iterable[bytes]) -> None:
        waiting = iter(keys)
        while batch := self.inbox.peek(waiting, self._visit_size(), self._lookout.ties):
            self._visit(batch)

    async def _visit_all(self, keys: list[bytes], final: bool = False) -> None:
        waiting = iter(keys)
        while batch := self.inbox.peek(waiting, self._visit_size(), self._lookout.ties):
            self._visit(batch, final)
            if length_hint(waiting):
                await self.disk.pause(PAUSE_SECONDS if self.inbox.size < MOST_RECORDS else 0)

    def _visit_size(self) -> int:
        now = self._clock()
        if self.inbox.size >= MOST_RECORDS:  # senders are slowed, rather than refused
            return RECORDS_WHILE_BEHIND
        if now < self._hurried_until:
            return RECORDS_WHILE_HURRIED
        return RECORDS_WHILE_RECEIVING if now < self.inbox.latest + RECEIVING_SECONDS else RECORDS_PER_VISIT

    def _visit(self, batch: dict[bytes, list[Record]], final: bool = False) -> None:
        now = self._clock()
        try:
            with self._database.transaction():
                self._follow_erasures()
                changes = self.books.visit(batch, now, final, self.inbox.oldest(but=batch))
                self._store_counters(now)
        except sqlite3.Error:
            self._load_counters()
            raise
        except Exception:
            self._load_counters()
            self._isolate(batch, final)
            return
        self._let_go(batch)
        for change in changes:
            if len(change.run.records) >= LARGE_RUN:
                self.inbox.note_size(change.run.key, len(change.run.records))

    def _follow_erasures(self) -> None:
        self._erasures_followed = self._clock()
        if self.erasures.refresh():
            self.ledger.forget_decoded()
            for records in self.inbox.runs.values():
                self.erasures.scrub(records)

    def _isolate(self, batch: dict[bytes, list[Record]], final: bool) -> None:
        """No run may stop the others, now or after a restart."""
        keys = list(batch)
        if len(keys) > 1:
            for half in (keys[: len(keys) // 2], keys[len(keys) // 2 :]):
                self._visit({key: batch[key] for key in half}, final)
            return
        log.exception("Run %s could not be resolved.", keys[0].hex())
        self._problems.note(RUN_FAILED, detail=keys[0].hex())
        self._database.execute("UPDATE runs SET due = NULL WHERE key = ?", keys)
        self._let_go(keys)

    def _store_counters(self, now: float) -> None:
        changed = [(series.id, to_json(series)) for series in self.counters.apply(now)]
        self._database.insert("INSERT OR REPLACE INTO series VALUES {}", changed)

    async def tidy(self) -> None:
        runs, now = self._config.runs, self._clock()
        with self._database.transaction():
            gone = self.counters.drop_retired(now - runs.remember)
            self._database.connection.executemany("DELETE FROM series WHERE id = ?", [(number,) for number in gone])
        has_more = True
        while has_more:
            with self._database.transaction():
                has_more = self.ledger.forget(now - runs.remember, runs.remember_bytes)
                if retention := self._config.ledger.retention:
                    has_more |= expire(self.ledger, horizon_of(min(now, time.time()), retention))
            await self.disk.pause()
