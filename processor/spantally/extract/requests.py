"""Reads an export request of any signal, in either encoding."""

from collections import Counter
from typing import Final, final

from spantally.extract.reader import ALL, BAD_ID, Batch, Reader
from spantally.extract.settings import ReadSettings
from spantally.extract.token_metrics import TokenTally
from spantally.otlp.scanner import Scanner
from spantally.otlp.transcode import Transcoder
from spantally.problems import Cause, Problems

RECORDS_AT_ONCE: Final = 4096

MALFORMED_RECORD = Cause(
    "malformed_record",
    "A record in OTLP/JSON was rejected, because one of its fields was of the wrong kind, such as a time that is no number.",
    "Fix the sender. Times are Unix nanoseconds, and attributes are a list of objects with `key` and `value`.",
)


@final
class RequestReader:
    def __init__(self, settings: ReadSettings, problems: Problems, tokens: TokenTally | None = None) -> None:
        self._problems, self._tokens = problems, tokens
        self._reader = Reader(settings, problems)

    @property
    def seen(self) -> Counter[str]:
        """How many records each emitter has sent."""
        return Counter(self._reader.seen)

    def read(self, signal: str, body: bytes, is_json: bool, now: float, tenant: str | None = None) -> Batch:
        """Raises MalformedRequest. With `tenant`, every record is that tenant's, whatever it says."""
        transcoder = Transcoder(signal, body) if is_json else None
        batch = self.read_some(signal, Scanner(transcoder.finish() if transcoder else body, signal), now, tenant, ALL)
        if transcoder:
            self.reject_odd_records(transcoder, batch)
        return batch

    def read_some(
        self, signal: str, scanner: Scanner, now: float, tenant: str | None, max_records: int = RECORDS_AT_ONCE
    ) -> Batch:
        """The next records of a request."""
        if signal != "metrics":
            return self._reader.read(scanner, now, tenant, max_records)
        if self._tokens is not None:
            self._tokens.add(scanner.data)
        return Batch()

    def reject_odd_records(self, transcoder: Transcoder, batch: Batch) -> None:
        for field, count in transcoder.odd_records.items():
            cause = BAD_ID if field.endswith("_id") else MALFORMED_RECORD
            self._problems.note(cause, detail=f"`{field}` in JSON", count=count)
            batch.rejected += count
            batch.message = batch.message or f"{cause.meaning} {cause.advice}"
