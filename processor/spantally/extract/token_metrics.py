"""Adds up the output tokens in senders' own metrics. They are never counted, but show who sends us fewer calls than it makes."""

from collections import Counter
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA, MetricsData

from spantally.extract.values import as_name
from spantally.model.call import UNKNOWN
from spantally.model.usage import MAX_TOKENS
from spantally.otlp.edit import count_records

# Output is compared, since emitters differ on whether input includes the cache.
OUTPUT = ("output", "completion")
OUTPUT_COUNTER = "inference.usage.output_tokens"
TYPE_KEYS = ("gen_ai.token.type", "type", "token_type")
MAX_STREAMS = 50_000
MAX_SOURCES = 1000


class TokenTally:
    def __init__(self, now: float, saved: dict[str, Any] | None = None) -> None:
        self._since: float = saved["since"] if saved else now
        self._started = int(now * 1e9)
        self._outputs = Counter({(service, source): count for service, source, count in (saved["sources"] if saved else ())})
        self._latest: dict[int, float] = {}

    def add(self, body: bytes) -> None:
        count_records(body)  # raises MalformedRequest
        # A string of invalid UTF-8 costs only this comparison. The request is still forwarded.
        with suppress(DecodeError):
            self._add(MetricsData.FromString(body))

    def _add(self, request: MetricsData) -> None:
        for resource in request.resource_metrics:
            names = [pair.value.string_value for pair in resource.resource.attributes if pair.key == "service.name"]
            for scope in resource.scope_metrics:
                for metric in scope.metrics:
                    if metric.name.endswith(("token.usage", "token_usage", OUTPUT_COUNTER)):
                        source = as_name(names[0] if names else UNKNOWN), f"{as_name(scope.scope.name)}:{as_name(metric.name)}"
                        if source in self._outputs or len(self._outputs) < MAX_SOURCES:
                            self._outputs[source] += self._growth(metric, hash((source, resource.resource.SerializeToString())))

    def _growth(self, metric: Any, sender: int) -> int:
        kind = metric.WhichOneof("data")
        if kind not in ("sum", "histogram", "exponential_histogram"):
            return 0
        data, growth = getattr(metric, kind), 0
        for point in data.data_points:
            value = point.as_int or point.as_double if kind == "sum" else point.sum
            is_output = any(pair.key in TYPE_KEYS and pair.value.string_value in OUTPUT for pair in point.attributes)
            if not (is_output or metric.name.endswith(OUTPUT_COUNTER)) or not 0 <= value < MAX_TOKENS * 1000:
                continue
            before = 0.0
            if data.aggregation_temporality != AGGREGATION_TEMPORALITY_DELTA:
                stream = hash((sender, point.start_time_unix_nano, *(pair.SerializeToString() for pair in point.attributes)))
                if len(self._latest) >= MAX_STREAMS:
                    self._latest.clear()
                    self._started = point.time_unix_nano
                # What a stream held before we began to watch it is not ours to miss.
                before = self._latest.get(stream, 0 if point.start_time_unix_nano >= self._started else value)
                self._latest[stream] = max(before, value)
            growth += round(max(0, value - before))
        return growth

    def report(self) -> dict[str, Any]:
        return {"since": self._since, "sources": [[*source, count] for source, count in self._outputs.items()]}
