"""Holds each request, redacted, for the grace, and then corrects it and moves it to the outbox."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final, Protocol

from google.protobuf.message import DecodeError
from spantally.model.run import Change
from spantally.otlp.envelopes import count_records

from spantally.accounting.inbox import Inbox
from spantally.annotations.corrector import Corrector
from spantally.annotations.summaries import provisional_id, provisional_request
from spantally.extract import Reader
from spantally.otlp import decode_protobuf
from spantally.problems import Cause, Problems
from spantally.redaction.requests import Redactor
from spantally.redaction.texts import Masker
from spantally_collector.config.forward import Forward
from spantally_collector.config.live import LiveConfig, Swap
from spantally_collector.config.model import Config
from spantally_collector.forwarder.outbox import Outbox
from spantally_collector.forwarder.sent_state import Notebook
from spantally_collector.store.database import Write
from spantally_collector.store.disk import Disk
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.tombstones import Erasures, blot_out
from spantally_collector.tasks import Clock

# Corrections make it larger, and gRPC servers take 4 MiB unless told otherwise.
BATCH_BYTES: Final = 1 << 20
# After this many graces a request no longer waits for its runs' own turn to be visited.
PATIENCE: Final = 2

LATE_CALLS: Final = Cause(
    "late_calls",
    "Calls arrived after their run's root had been forwarded. They were counted, but are not in its final summary.",
    "Raise runs.grace above the slowest sender's export interval. Work that outlives its request is best given its own trace.",
)
NOT_FORWARDED: Final = Cause(
    "forward_failed",
    "A request could not be corrected, so it was not forwarded. It was still counted.",
    "Check that the sender writes valid OTLP. If it does, report this as a bug in spantally.",
)


class Resolver(Protocol):
    """What resolves records into the ledger."""

    disk: Disk
    ledger: Ledger
    inbox: Inbox
    erasures: Erasures

    def visit_now(self, keys: Iterable[bytes]) -> None: ...


class DelayQueue:
    def __init__(
        self, config: LiveConfig, forward: Forward, pipeline: Resolver, outbox: Outbox, problems: Problems, clock: Clock
    ) -> None:
        self._config, self._forward, self._outbox, self._problems, self._clock = config, forward, outbox, problems, clock
        self._database, self._pipeline = pipeline.ledger.database, pipeline
        self._notebook = Notebook(pipeline.ledger)
        self._started = clock()
        self._prepare_config(config.current)()
        config.subscribe(self._prepare_config)
        pipeline.ledger.listeners.append(self._note_visit)

    def _prepare_config(self, config: Config) -> Swap:
        reader, settings = Reader(config.reading, Problems(), decode_protobuf.decode_value), config.redaction
        masker = Masker(settings.patterns, reader.identity_keys, reader.credential_keys)
        redactor = Redactor(masker, drop_content=settings.drop_content) if settings.enabled else None
        corrector = Corrector(reader.is_usage_key, self._forward.keep_share, self._forward.agenta)

        def swap() -> None:
            self._redactor, self._corrector = redactor, corrector

        return swap

    def hold(self, signal: str, body: bytes, arrived: float) -> Write:
        redacted = self._redactor.redact(signal, body) if self._redactor else body
        return lambda: self._store(signal, blot_out(redacted, self._pipeline.erasures.found), arrived)

    def _store(self, signal: str, body: bytes, arrived: float) -> None:
        if body:
            self._database.execute("INSERT INTO held VALUES (NULL, ?, ?, ?)", (arrived, signal, body))

    def _note_visit(self, changes: list[Change]) -> None:
        """A closed run whose root cannot carry its summary gets a provisional one."""
        notebook, now = self._notebook, self._clock()
        for change in changes:
            notebook.keep(change.run)
        closed = [
            change.run
            for change in changes
            if change.run.calls and change.run.closed and (change.was_stored or not change.run.ended)
        ]
        known = notebook.sent([run.key for run in closed])
        for run in closed:
            sent, calls = known.get(run.key), notebook.calls(run.key)
            if sent and sent.summarised is not None:
                if len(calls) > sent.summarised:
                    self._problems.note(LATE_CALLS, detail=run.calls[0].dimension("service"), count=len(calls) - sent.summarised)
                    sent.summarised = len(calls)
                    notebook.update(run.key, sent)
            elif (
                (not run.ended or (sent and sent.has_root))
                and not run.sealed
                and not (sent and provisional_id(run.key) in sent.spans)
            ):
                self._store("traces", provisional_request(run, calls, self._forward.agenta), now)

    async def release(self) -> None:
        now, grace = self._clock(), self._config.current.runs.grace
        if now - grace >= self._started:  # the waits start afresh after a restart
            await self._release(max(min(now - grace, self._pipeline.inbox.oldest() or now), now - PATIENCE * grace))

    async def release_before_stop(self) -> None:
        if self._config.current.ledger.ephemeral:
            await self._release(self._clock())

    async def _release(self, before: float) -> None:
        while batch := self._next_batch(before):
            bodies: dict[str, list[bytes]] = defaultdict(list)
            for _, signal, body in batch:
                bodies[signal].append(body)
            # Requests that are written one after another are one request.
            self._pass_on({signal: b"".join(some) for signal, some in bodies.items()}, batch[-1][0], before)
            await self._pipeline.disk.pause()

    def _next_batch(self, before: float) -> list[tuple[int, str, bytes]]:
        batch: list[int] = []
        size = 0
        for number, arrived, length in self._database.execute("SELECT id, arrived, length(body) FROM held ORDER BY id"):
            if arrived >= before or (batch and size + length > BATCH_BYTES):
                break
            batch.append(number)
            size += length
        query = "SELECT id, signal, body FROM held WHERE id <= ? ORDER BY id"
        return self._database.execute(query, batch[-1:]).fetchall() if batch else []

    def _pass_on(self, bodies: dict[str, bytes], last: int, before: float) -> None:
        traces, now = bodies.pop("traces", b""), self._clock()
        shapes = decode_protobuf.Traces(traces)
        ids = {span.trace_id for resource in shapes.resource_spans for scope in resource.scope_spans for span in scope.spans}
        keys = [key for key in ids if len(key) == 16 and self._corrector.keeps(key)]
        self._notebook.follow_other_writers()
        self._pipeline.visit_now([key for key in keys if self._is_behind(key, before, now)])
        with self._database.transaction():
            self._database.execute("DELETE FROM held WHERE id <= ?", (last,))
            notes = self._notebook.notes(keys)
            try:
                corrected = self._corrector.correct(traces, shapes, notes)
                parcels = [
                    ("traces", corrected.spans, corrected.body),
                    *((signal, count_records(body), body) for signal, body in bodies.items()),
                ]
            except (DecodeError, ValueError, IndexError) as error:
                self._problems.note(NOT_FORWARDED, detail=type(error).__name__)
                return
            self._notebook.save(notes, now)
            self._store("traces", corrected.deferred, now)
            for signal, records, body in parcels:
                if records:
                    self._outbox.add(signal, records, body)

    def _is_behind(self, key: bytes, before: float, now: float) -> bool:
        return self._pipeline.inbox.is_behind(key, before) or any(run.due and run.due <= now for run in self._notebook.parts(key))

    async def forget(self) -> None:
        while self._notebook.forget(self._clock() - self._config.current.runs.remember):
            await self._pipeline.disk.pause()
