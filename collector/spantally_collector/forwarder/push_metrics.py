"""Pushes the counters as cumulative OTLP sums, for users who do not scrape."""

import asyncio
import secrets
import time
from collections.abc import Callable
from typing import Final

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, MetricsData

from spantally.accounting.counters import Counters, Series
from spantally.problems import Cause, Problems
from spantally_collector.compression import pack
from spantally_collector.forwarder.http_client import Refused, Send, TryAgain
from spantally_collector.store.database import Database
from spantally_collector.web.prometheus import COUNTERS, counter_values

SERIES_PER_REQUEST: Final = 500

PUSH_FAILED: Final = Cause(
    "push_failed",
    "The counters could not be pushed. They are cumulative, so the next push that succeeds makes up for it.",
    "Check push_metrics.endpoint, its protocol and its credentials.",
)


def _pairs(labels: dict[str, str]) -> list[KeyValue]:
    return [KeyValue(key=name, value=AnyValue(string_value=value)) for name, value in labels.items()]


class Pusher:
    def __init__(self, send: Send, counters: Callable[[], Counters], database: Database, problems: Problems) -> None:
        self._send, self._counters, self._problems = send, counters, problems
        # Kept with the counters, so that a restart is no reset and two instances are two streams.
        if database.get("push") is None:
            database.put("push", [time.time_ns(), secrets.token_hex(8)])
        self._start, self._instance = database.get("push")

    async def push(self) -> None:
        series = list(self._counters().series.values())
        try:
            for start in range(0, len(series), SERIES_PER_REQUEST):
                await self._send("metrics", pack(self._request(series[start : start + SERIES_PER_REQUEST])))
                await asyncio.sleep(0)
        except (TryAgain, Refused) as error:
            self._problems.note(PUSH_FAILED, detail=str(error))

    def _request(self, series: list[Series]) -> bytes:
        request, now = MetricsData(), max(time.time_ns(), self._start)
        resource = request.resource_metrics.add()
        resource.resource.attributes.extend(_pairs({"service.name": "spantally", "service.instance.id": self._instance}))
        scope = resource.scope_metrics.add()
        scope.scope.name = "spantally"
        rows = [(_pairs(one.labels), counter_values(one.shown())) for one in series]
        for place, (name, meaning) in enumerate(COUNTERS.items()):
            # Prometheus adds `_total` to the name of a monotonic sum.
            points = scope.metrics.add(name=name.removesuffix("_total"), description=meaning).sum
            points.aggregation_temporality, points.is_monotonic = AGGREGATION_TEMPORALITY_CUMULATIVE, True
            for pairs, values in rows:
                points.data_points.add(
                    attributes=pairs, start_time_unix_nano=self._start, time_unix_nano=now, as_double=values[place]
                )
        return request.SerializeToString()
