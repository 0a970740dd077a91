"""The forwarder in process, on the clock of `Inside`, with a backend that takes all that the outbox has."""

import asyncio
import gzip
import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spantally.otlp.signals import kind_of
from spantally.otlp.transcode import to_protobuf
from spantally_collector.config.live import LiveConfig
from spantally_collector.forwarder import forget_sent
from spantally_collector.forwarder.delay_queue import DelayQueue
from spantally_collector.forwarder.outbox import Outbox
from support.inside import Inside

RUN = "spantally.run."
FORWARD = {"endpoint": "http://127.0.0.1:14318"}  # nothing connects to it


class Span(dict):
    """Its attributes."""

    def __init__(self, message):
        super().__init__((pair.key, getattr(pair.value, pair.value.WhichOneof("value"))) for pair in message.attributes)
        self.message, self.name, self.trace = message, message.name, message.trace_id

    @property
    def tokens(self):
        return self.get("gen_ai.usage.input_tokens")


class Forwarding(Inside):
    def __init__(self, folder, limits=None, **config):
        self.bodies = []
        super().__init__(folder, limits, **{"forward": FORWARD, **config})

    def restart(self, **config):
        super().restart(**{"forward": FORWARD, **config} if config else {})
        forward, pipeline = self.config.forward, self.pipeline
        self.live = LiveConfig(self.config)
        self.live.subscribe(pipeline.prepare_config)
        self.outbox = Outbox(self.database, pipeline.disk, self.problems, forward.outbox_bytes)
        self.queue = DelayQueue(self.live, forward, pipeline, self.outbox, self.problems, lambda: self.now)
        return self

    def send(self, *requests):
        async def accept():
            for request in requests:
                body = request if isinstance(request, bytes) else json.dumps(request).encode()
                signal, is_json = kind_of(body)
                records = self.reader.read(signal, body, is_json, self.now).records
                also = await self.queue.hold(signal, to_protobuf(signal, body) if is_json else body)
                await self.pipeline.accept(records, also)

        asyncio.run(accept())
        return self

    def release(self):
        asyncio.run(self.queue.release())
        while request := self.outbox.table.first():
            if request.signal == "traces":
                self.bodies.append(gzip.decompress(request.body))
            self.outbox.table.remove(request.id)
        return self

    def wait(self, seconds):
        return super().wait(seconds).release()

    def settle(self):
        return super().settle().wait(20)

    def apply_retention(self):
        super().apply_retention()
        asyncio.run(forget_sent(self.database, self.pipeline.ledger, self.pipeline.disk, self.now - self.config.runs.remember))
        return self

    def spans(self):
        resources = [resource for body in self.bodies for resource in ExportTraceServiceRequest.FromString(body).resource_spans]
        return [Span(span) for resource in resources for scope in resource.scope_spans for span in scope.spans]

    def named(self):
        spans = self.spans()
        assert len({span.name for span in spans}) == len(spans)
        return {span.name: span for span in spans}

    def rows_in(self, *tables):
        return sum(self.database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)
