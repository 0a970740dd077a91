"""Reads an export request of any signal, in either encoding."""

from collections import Counter
from functools import cached_property

from spantally.extract import Batch, Reader, ReadSettings
from spantally.extract.token_metrics import TokenTally
from spantally.otlp import decode_json, decode_protobuf
from spantally.otlp.transcode import to_protobuf
from spantally.problems import Problems


class RequestReader:
    def __init__(self, settings: ReadSettings, problems: Problems, tokens: TokenTally | None = None) -> None:
        self._settings, self._problems, self._tokens = settings, problems, tokens
        self.protobuf = Reader(settings, problems, decode_protobuf.decode_value)

    @cached_property
    def _json(self) -> Reader:
        return Reader(self._settings, self._problems, decode_json.decode_value)

    @property
    def seen(self) -> Counter[str]:
        """How many records each emitter has sent."""
        return Counter(self.protobuf.seen) + Counter(self._json.seen)

    def read(self, signal: str, body: bytes, is_json: bool, now: float, tenant: str | None = None) -> Batch:
        """Raises MalformedRequest. With `tenant`, every record is that tenant's, whatever it says."""
        if signal == "traces":
            if is_json:
                return self._json.read_traces(decode_json.parse(signal, body), now, tenant)
            return self.protobuf.read_traces(decode_protobuf.Traces(body), now, tenant)
        if signal == "logs":
            if is_json:
                return self._json.read_logs(decode_json.parse(signal, body), now, tenant)
            return self.protobuf.read_logs(decode_protobuf.Logs(body), now, tenant)
        if self._tokens is not None:
            self._tokens.add(to_protobuf(signal, body) if is_json else body)
        return Batch()
