"""Holds each request, redacted, for the grace, and then corrects it and moves it to the outbox.

A request leaves once the ledger shows all that arrived within its grace and bears on its spans. That is so when the inbox has
nothing that old. It is so sooner when the inbox has nothing that old of its own runs and its calls have settled, since a call
that settles takes its twins from the inbox. After `MAX_GRACES` it stops waiting, and has the old part of the inbox resolved.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Iterable
from itertools import takewhile
from typing import Final

from spantally.annotations.corrector import Corrected, Corrector
from spantally.annotations.span_ids import Sampler, SpanIds
from spantally.annotations.summaries import Summariser
from spantally.extract import Reader
from spantally.otlp import MalformedRequest
from spantally.otlp.edit import count_records, slices
from spantally.problems import Cause, Problems
from spantally.redaction.erasure import overwrite_names
from spantally.redaction.requests import Redactor
from spantally.redaction.texts import Masker
from spantally_collector.config.forward import Forward
from spantally_collector.config.live import LiveConfig, Swap
from spantally_collector.config.model import Config
from spantally_collector.forwarder.log_follower import RETRY_SECONDS, LogFollower, pause_for
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.forwarder.recent_runs import RecentRuns
from spantally_collector.forwarder.resolver import Resolver
from spantally_collector.forwarder.sent_state import SentState, is_in_inbox
from spantally_collector.store import summary_timers
from spantally_collector.store.database import Write
from spantally_collector.store.held import HeldRequest, HeldTable
from spantally_collector.tasks import TASK_FAILED, Clock

log = logging.getLogger(__name__)

# Corrections make it larger, and gRPC servers take 4 MiB unless told otherwise.
BATCH_BYTES: Final = 1 << 20
BATCH_REQUESTS: Final = 500
BATCH_RECORDS: Final = 2048
MAX_GRACES: Final = 2
CATCH_UP_SECONDS: Final = 0.25  # beyond what the first request needs, so that each does not get a step of its own
PAUSE_SECONDS: Final = 0.001  # a request needs several turns of the loop, and should get them all between two batches
NEVER: Final = float("inf")

NOT_FORWARDED: Final = Cause(
    "forward_failed",
    "A request could not be corrected, so it was not forwarded. It was still counted.",
    "Check that the sender writes valid OTLP. If it does, report this as a bug in spantally.",
)


class DelayQueue:
    def __init__(
        self, config: LiveConfig, forward: Forward, pipeline: Resolver, outbox: Outbox, problems: Problems, clock: Clock
    ) -> None:
        self._config, self._pipeline, self._outbox, self._problems, self._clock = config, pipeline, outbox, problems, clock
        self._database, self._held = pipeline.database, HeldTable(pipeline.database)
        self._sampler, self._summariser = Sampler(forward.keep_share), Summariser(forward.agenta)
        self._recent = RecentRuns(pipeline.erasures)
        self._follower = LogFollower(config, pipeline, self._recent, self._sampler.keeps, self._summariser, outbox, problems)
        self._started = self._recent_aged = clock()
        self._waits: object = None
        self._prepare_config(config.current)()
        config.subscribe(self._prepare_config)
        pipeline.after_step.append(self._recent.keep)
        self._database.on_rollback.append(self._recent.clear)

    def _prepare_config(self, config: Config) -> Swap:
        reader, settings = Reader(config.reading, Problems()), config.redaction
        masker = Masker(settings.patterns, reader.identity_keys, reader.credential_keys)
        redactor = Redactor(masker, drop_content=settings.drop_content) if settings.enabled else None
        corrector = Corrector(reader.is_usage_key, self._summariser)

        def swap() -> None:
            self._user_keys = reader.user_keys
            self._redactor, self._corrector = redactor, corrector

        return swap

    async def hold(self, signal: str, body: bytes) -> Write:
        """A large request is held in slices, so that no later turn of the loop has to take it whole."""
        redacted: list[bytes] = []
        for part in slices(body, BATCH_BYTES, BATCH_RECORDS):
            if redacted:
                await asyncio.sleep(PAUSE_SECONDS)
            redacted.append(self._redactor.redact(signal, part) if self._redactor else part)

        def store() -> None:
            arrived = self._clock()  # only now, so that it is no older than its records
            for part in redacted:
                if part:
                    self._held.append(
                        arrived, signal, overwrite_names(signal, part, self._pipeline.erasures.found, self._user_keys)
                    )

        return store

    async def release(self) -> None:
        now, waits = self._clock(), self._config.current.runs
        if waits != self._waits:  # nothing may sit out a wait that an earlier config set
            self._end_waits(now)
            self._waits = waits
        if now > self._recent_aged + MAX_GRACES * waits.grace:
            self._recent.age()
            self._recent_aged = now
        has_waited = now >= self._started + waits.grace  # the waits start afresh after a restart
        await self._work(now - waits.grace if has_waited else -NEVER)

    async def release_before_stop(self) -> None:
        if self._config.current.ledger.ephemeral:
            self._follower.is_final = True
            self._end_waits(self._clock())
            await self._work(self._clock())

    def _end_waits(self, now: float) -> None:
        with self._database.transaction():
            self._held.hasten_all(now)
            summary_timers.hasten_timers(self._database, now)

    async def _work(self, arrived_by: float) -> None:
        follower, disk = self._follower, self._pipeline.disk
        while True:
            await self._catch_up_for_overdue()
            is_behind = follower.follow(self._clock())
            if not self._release_some(arrived_by, BATCH_REQUESTS) and not is_behind:
                break
            await disk.pause(PAUSE_SECONDS)
        while follower.fire_timers(self._clock()):
            await disk.pause(PAUSE_SECONDS)

    async def _catch_up_for_overdue(self) -> None:
        arrived, inbox, grace = self._held.first_arrival(), self._pipeline.inbox, self._config.current.runs.grace
        if arrived is not None and not self._is_resolved(until := self._end_of_grace(arrived)):
            latest = self._clock() - (MAX_GRACES - 1) * grace
            if until <= latest:
                until = min(latest, until + CATCH_UP_SECONDS)
                await self._pipeline.catch_up(list(takewhile(lambda key: inbox.runs[key].first_arrived <= until, inbox.runs)))
                await self._pipeline.disk.writable.wait()

    def _end_of_grace(self, arrived: float) -> float:
        return max(arrived, self._started) + self._config.current.runs.grace

    def _is_resolved(self, until: float) -> bool:
        oldest = self._pipeline.inbox.oldest()
        return oldest is None or oldest > until

    def _release_some(self, arrived_by: float, max_requests: int) -> bool:
        """True if it has done something. No request may stop the others."""
        first_arrival = self._held.first_arrival()
        if first_arrival is None or first_arrival > arrived_by:
            return False
        try:
            with self._database.transaction():
                return self._pass_on(self._held.oldest(arrived_by, BATCH_BYTES, max_requests), arrived_by)
        except sqlite3.Error:
            raise
        except Exception as error:
            if max_requests > 1:
                return self._release_some(arrived_by, max_requests // 2)
            log.exception("A request could not be corrected.")
            self._problems.note(TASK_FAILED, detail=type(error).__name__)
            for request in self._held.oldest(arrived_by, 0, 1):
                self._held.postpone(request.id, self._clock() + RETRY_SECONDS)
            return True

    def _pass_on(self, requests: Iterable[HeldRequest], arrived_by: float) -> bool:
        state = SentState(self._database, self._pipeline.engine.workspace(), self._recent)
        bodies: dict[str, list[bytes]] = {}
        counts: dict[str, int] = {}
        finished: list[int] = []
        for request in requests:
            try:
                corrected = self._correct(request, state)
            except MalformedRequest as error:
                self._problems.note(NOT_FORWARDED, detail=str(error))
                corrected = Corrected(b"", 0)
            if corrected is None:
                break
            bodies.setdefault(request.signal, []).append(corrected.body)
            counts[request.signal] = counts.get(request.signal, 0) + corrected.records
            if corrected.deferred:
                self._defer(request, corrected, arrived_by)
            else:
                finished.append(request.id)
            if counts[request.signal] >= BATCH_RECORDS:
                break
        self._held.remove(finished)
        state.save(self._clock())
        for signal, count in counts.items():
            if count:  # requests that are written one after another are one request
                self._outbox.add(signal, count, b"".join(bodies[signal]))
        return bool(counts)

    def _correct(self, request: HeldRequest, state: SentState) -> Corrected | None:
        """None if it has to wait for the accounting."""
        if request.signal != "traces":
            return Corrected(request.body, count_records(request.body))
        ids, until = SpanIds(request.body, self._sampler), self._end_of_grace(request.arrived)
        is_resolved = self._is_resolved(until)
        if not is_resolved and is_in_inbox(ids, self._pipeline.inbox, until):
            return None
        state.gather(ids)
        if not is_resolved and not state.have_settled(ids):
            return None
        return self._corrector.correct(request.body, state.notes, state.sent)

    def _defer(self, request: HeldRequest, corrected: Corrected, arrived_by: float) -> None:
        grace = self._config.current.runs.grace
        self._held.defer(request.id, corrected.deferred if corrected.records else None, corrected.waits)
        self._held.postpone(request.id, max(min(corrected.waits.values()) - grace, arrived_by + pause_for(grace)))
