"""From a request's bytes to the journal, whatever transport brought them."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Final, Protocol, final

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from spantally.extract import Batch
from spantally.extract.requests import RequestReader
from spantally.extract.token_metrics import TokenTally
from spantally.model.record import Record
from spantally.otlp import MalformedRequest
from spantally.otlp.scanner import Scanner
from spantally.otlp.transcode import Transcoder
from spantally.problems import Problems
from spantally_collector.config.access import Limits
from spantally_collector.config.live import LiveConfig, Swap
from spantally_collector.config.model import Config
from spantally_collector.errors import Overloaded
from spantally_collector.net.status_codes import FAULT, INCOMPLETE, MALFORMED, OVERLOADED, TOO_LARGE, Refusal
from spantally_collector.receivers.body import Body
from spantally_collector.receivers.deadlines import Deadlines
from spantally_collector.receivers.decompression import Damaged, Decompressor, TooLarge
from spantally_collector.store.database import Database, Write
from spantally_collector.tasks import Clock

log = logging.getLogger(__name__)

SIGNALS: Final = ("traces", "logs", "metrics")
TRANSPORTS: Final = ("grpc", "http")
MAX_EMITTERS: Final = 1000
SLICE_BYTES: Final = 1 << 20
MAX_REJECTED: Final = 100_000

# Takes a request's signal and body, and gives what to store with its records, for it to be forwarded.
Hold = Callable[[str, bytes], Awaitable[Write]]


class Journal(Protocol):
    """Where records are stored. Each method may raise Overloaded."""

    def check_room(self) -> None: ...

    async def wait_for_room(self) -> None: ...

    def accept(self, records: list[Record], also: Write | None = None) -> Awaitable[None]: ...


@final
class Intake:
    def __init__(
        self, config: LiveConfig, journal: Journal, hold: Hold | None, database: Database, problems: Problems, clock: Clock
    ) -> None:
        self._journal, self._hold, self._problems, self._clock = journal, hold, problems, clock
        self._decompressor = Decompressor()
        self._deadlines = Deadlines()
        self._in_flight = 0
        self._accepted = {transport: dict.fromkeys(SIGNALS, 0) for transport in TRANSPORTS}
        self._refused: Counter[tuple[str, str]] = Counter()
        self._received_bytes = 0
        self._faults: set[type] = set()
        self._seen_before: Counter[str] = Counter(database.get("status:seen"))
        self.tokens = TokenTally(clock(), database.get("status:token_metrics"))
        self._reader = self._reader_for(config.current)
        self._set_limits(config.current.limits)
        config.subscribe(self._prepare_config)

    def _reader_for(self, config: Config) -> RequestReader:
        return RequestReader(config.reading, self._problems, self.tokens)

    def _prepare_config(self, config: Config) -> Swap:
        reader, seen = self._reader_for(config), Counter(self.seen())

        def swap() -> None:
            self._reader, self._seen_before = reader, seen
            self._set_limits(config.limits)

        return swap

    def _set_limits(self, limits: Limits) -> None:
        self.limits = limits
        self._request_bytes = int(limits.request_bytes)
        self._in_flight_bytes = int(limits.in_flight_bytes)

    def seen(self) -> dict[str, int]:
        """How many records each emitter has sent."""
        return dict((self._seen_before + self._reader.seen).most_common(MAX_EMITTERS))

    def check_size(self, size: int) -> None:
        if size > self._request_bytes:
            raise self._too_large()

    def _too_large(self) -> Refusal:
        limit = self.limits.request_bytes.human_readable()
        return Refusal(TOO_LARGE, f"The request is larger than limits.request_bytes, {limit} after decompression.")

    def _reserve(self, size: int) -> None:
        """Counts bytes that are held across a wait."""
        if self._in_flight + size > self._in_flight_bytes:
            raise Refusal(OVERLOADED, "The requests in progress fill limits.in_flight_bytes.")
        self._in_flight += size

    async def gather(self, body: Body, limit: int | None = None, framing: int = 0) -> list[bytes]:
        """All of a body, within the limits. It may be `framing` bytes larger than its request."""
        chunks: list[bytes] = []
        size, limit = 0, (limit or self._request_bytes) + framing
        task: asyncio.Task[Any] | None = None
        try:
            while True:
                for chunk in body.take():
                    if size + len(chunk) > limit:
                        raise self._too_large()
                    self._reserve(len(chunk))
                    size += len(chunk)
                    chunks.append(chunk)
                if body.is_complete:
                    return chunks
                task = task or self._deadlines.start(self.limits.request_timeout)
                await body.more()
        except asyncio.CancelledError:
            if task is not None and self._deadlines.has_expired(task):
                raise Refusal(INCOMPLETE, "The body did not arrive within limits.request_timeout.") from None
            raise
        finally:
            if task is not None:
                self._deadlines.stop(task)
            self._in_flight -= size

    async def take(
        self, transport: str, signal: str, body: bytes, compression: str | None, is_json: bool, tenant: str | None
    ) -> Batch:
        """Returns once the request is stored, or raises Refusal."""
        if compression and body:
            body = await self.decompress(body, compression, self._request_bytes)
        size = len(body)
        self.check_size(size)
        self._reserve(size)
        try:
            self._journal.check_room()
            batch = await self._store(signal, body, is_json, tenant)
        except MalformedRequest as error:
            raise Refusal(MALFORMED, str(error)) from None
        except Overloaded as error:
            raise Refusal(OVERLOADED, str(error) or "The request could not be stored.") from None
        except Refusal:
            raise
        except Exception as error:
            if type(error) not in self._faults:
                self._faults.add(type(error))
                log.exception("A request of %s failed. Further faults of this type are only counted.", signal)
            raise Refusal(FAULT, f"Reading or storing the request raised {type(error).__name__}.") from None
        finally:
            self._in_flight -= size
        self._accepted[transport][signal] += 1
        self._received_bytes += size
        return batch

    async def _store(self, signal: str, body: bytes, is_json: bool, tenant: str | None) -> Batch:
        """A large request is stored in slices, between which other senders have their turn. Its retry adds nothing twice."""
        reader, answer = self._reader, Batch()
        if is_json:
            transcoder = Transcoder(signal, body)
            while transcoder.advance(SLICE_BYTES):
                await asyncio.sleep(0)
            body = transcoder.protobuf
            reader.reject_odd_records(transcoder, answer)
        scanner = Scanner(body, signal)
        batch = reader.read_some(signal, scanner, self._clock(), tenant)
        if batch.has_more:  # nothing of a malformed request is stored
            checker = Scanner(body, signal)
            while checker.check(SLICE_BYTES):
                await asyncio.sleep(0)
        also = None if self._hold is None else await self._hold(signal, body)
        while True:
            answer.rejected += batch.rejected
            answer.message = answer.message or batch.message
            if batch.records or (also and not batch.has_more):
                stored = self._journal.accept(batch.records, None if batch.has_more else also)
                batch.records = []  # so that the next request can have their memory
                await stored
            if not batch.has_more:
                return answer
            if answer.rejected > MAX_REJECTED:
                raise Refusal(
                    MALFORMED, f"Over {MAX_REJECTED:,} records were rejected, so the rest were not read. {answer.message}"
                )
            await self._journal.wait_for_room()
            batch = reader.read_some(signal, scanner, self._clock(), tenant)

    async def decompress(self, body: bytes, compression: str, limit: int) -> bytes:
        self.check_size(len(body))
        self._reserve(len(body))
        try:
            return await self._decompressor.decompress(body, compression, limit)
        except Damaged:
            raise Refusal(MALFORMED, f"The body is not valid {compression}, or is cut short.") from None
        except TooLarge:
            raise self._too_large() from None
        finally:
            self._in_flight -= len(body)

    def close(self) -> None:
        self._decompressor.close()

    def note(self, transport: str, refusal: Refusal) -> None:
        cause = refusal.reason.cause
        self._refused[transport, cause.name] += 1
        self._problems.note(cause, detail=f"listen.{transport}: {refusal}")

    def collect(self) -> Iterator[Metric]:
        accepted = CounterMetricFamily("spantally_requests", "Export requests accepted.", labels=["transport", "signal"])
        for transport, counts in self._accepted.items():
            for signal, count in counts.items():
                accepted.add_metric([transport, signal], count)
        yield accepted
        refused = CounterMetricFamily("spantally_refused_requests", "Export requests refused.", labels=["transport", "cause"])
        for labels, count in list(self._refused.items()):
            refused.add_metric(labels, count)
        yield refused
        yield CounterMetricFamily("spantally_received_bytes", "Bytes of accepted requests, decompressed.", self._received_bytes)
        yield GaugeMetricFamily("spantally_in_flight_bytes", "Bytes of requests that are not yet answered.", self._in_flight)
