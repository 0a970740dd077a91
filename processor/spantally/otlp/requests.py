"""Reads an export request of any signal, in either encoding."""

from collections import Counter
from functools import cached_property

from spantally.otlp import json_wire, wire
from spantally.otlp.token_metrics import TokenTally
from spantally.otlp.transcode import to_protobuf
from spantally.problems import Problems
from spantally.reading import Batch, Reader, ReadSettings


class RequestReader:
    def __init__(self, settings: ReadSettings, problems: Problems, tokens: TokenTally | None = None) -> None:
        self._settings, self._problems, self._tokens = settings, problems, tokens
        self.protobuf = Reader(settings, problems, wire.decode_value)

    @cached_property
    def _json(self) -> Reader:
        return Reader(self._settings, self._problems, json_wire.decode_value)

    @property
    def seen(self) -> Counter[str]:
        """How many records each emitter has sent."""
        return Counter(self.protobuf.seen) + Counter(self._json.seen)

    def read(self, signal: str, body: bytes, is_json: bool, now: float, tenant: str | None = None) -> Batch:
        """Raises MalformedRequest. With `tenant`, every record is that tenant's, whatever it says."""
        if signal == "traces":
            if is_json:
                return self._json.read_traces(json_wire.parse(signal, body), now, tenant)
            return self.protobuf.read_traces(wire.Traces(body), now, tenant)
        if signal == "logs":
            if is_json:
                return self._json.read_logs(json_wire.parse(signal, body), now, tenant)
            return self.protobuf.read_logs(wire.Logs(body), now, tenant)
        if self._tokens is not None:
            self._tokens.add(to_protobuf(signal, body) if is_json else body)
        return Batch()
