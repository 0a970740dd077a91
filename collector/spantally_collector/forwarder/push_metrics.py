"""Pushes the counters as cumulative OTLP sums, for users who do not scrape."""

import secrets
import time
from collections.abc import Callable
from typing import Final

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, MetricsData

from spantally.accounting.counters import Counters
from spantally.problems import Cause, Problems
from spantally_collector.compression import pack
from spantally_collector.forwarder.http_client import Refused, RefusedContent, Send, TryAgain
from spantally_collector.forwarder.retry import MAX_ASKED_DELAY
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.web.prometheus import COUNTERS, counter_values

SERIES_PER_REQUEST: Final = 500

PUSH_FAILED: Final = Cause(
    "push_failed",
    "The counters could not be pushed. They are cumulative, so the next push that succeeds makes up for it.",
    "Check push_metrics.endpoint, its protocol and its credentials.",
)
PUSH_REJECTED: Final = Cause(
    "push_rejected",
    "The metrics backend rejected some of the pushed points, so its totals lack those series.",
    "Its log says why. Often it is a limit on series, which shorter lists under metrics.allow would meet.",
)

SeriesValues = tuple[dict[str, str], tuple[float, ...]]  # its labels, and the value of each counter


def _pairs(labels: dict[str, str]) -> list[KeyValue]:
    return [KeyValue(key=name, value=AnyValue(string_value=value)) for name, value in labels.items()]


class Pusher:
    def __init__(self, send: Send, counters: Callable[[], Counters], database: Database, disk: Disk, problems: Problems) -> None:
        self._send, self._counters, self._disk, self._problems = send, counters, disk, problems
        self._next_try = 0.0
        # Kept with the counters, so that a restart is no reset and two instances are two streams.
        if database.get("push") is None:
            database.put("push", [time.time_ns(), secrets.token_hex(8)])
        self._start, self._instance = database.get("push")

    async def push(self) -> None:
        if time.monotonic() < self._next_try:
            return
        values = [(one.labels, counter_values(one.shown())) for one in self._counters().series.values()]
        await self._disk.flush()  # or a power loss could take the counters back below what was pushed
        try:
            for start in range(0, len(values), SERIES_PER_REQUEST):
                await self._push_some(values[start : start + SERIES_PER_REQUEST])
        except (TryAgain, Refused) as error:
            self._problems.note(PUSH_FAILED, detail=str(error))
            if isinstance(error, TryAgain) and error.after:
                self._next_try = time.monotonic() + min(error.after, MAX_ASKED_DELAY)

    async def _push_some(self, series: list[SeriesValues]) -> None:
        try:
            rejected, reason = await self._send("metrics", pack(self._request(series))), "partial success"
        except RefusedContent as error:  # the other series may still be taken
            rejected, reason = len(series) * len(COUNTERS), str(error)
        if rejected:
            self._problems.note(PUSH_REJECTED, detail=reason, count=rejected)

    def _request(self, series: list[SeriesValues]) -> bytes:
        request, now = MetricsData(), max(time.time_ns(), self._start)
        resource = request.resource_metrics.add()
        resource.resource.attributes.extend(_pairs({"service.name": "spantally", "service.instance.id": self._instance}))
        scope = resource.scope_metrics.add()
        scope.scope.name = "spantally"
        rows = [(_pairs(labels), values) for labels, values in series]
        for place, (name, meaning) in enumerate(COUNTERS.items()):
            # Prometheus adds `_total` to the name of a monotonic sum.
            points = scope.metrics.add(name=name.removesuffix("_total"), description=meaning).sum
            points.aggregation_temporality, points.is_monotonic = AGGREGATION_TEMPORALITY_CUMULATIVE, True
            for pairs, values in rows:
                points.data_points.add(
                    attributes=pairs, start_time_unix_nano=self._start, time_unix_nano=now, as_double=values[place]
                )
        return request.SerializeToString()
