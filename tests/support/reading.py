"""Reads hand-built requests into records, as the service does before it matches them."""

import json

from spantally.extract.requests import RequestReader
from spantally.otlp.signals import kind_of
from spantally.problems import Problems
from spantally_collector.config.model import Config
from support.harness import to_protobuf
from support.telemetry import NOON, span

NOW = NOON + 3600


class Reading:
    def __init__(self, *requests, now=NOW, as_json=False, **config):
        self.problems = Problems()
        reader = RequestReader(Config.model_validate(config).reading, self.problems)
        self.records = []
        for request in requests:
            body = json.dumps(request).encode() if as_json else to_protobuf(request)
            batch = reader.read(kind_of(body)[0], body, as_json, now)
            assert batch.message == ""
            self.records += batch.records
        self.viewed = [record for record in self.records if record.view is not None]

    @property
    def record(self):
        (record,) = self.viewed
        return record

    @property
    def view(self):
        return self.record.view

    @property
    def counts(self):
        """Input, output, cache reads, cache writes and reasoning."""
        usage = self.view.usage
        return usage and tuple(
            count or 0 for count in (usage.input, usage.output, usage.cache_read, usage.cache_write, usage.reasoning)
        )

    @property
    def noted(self):
        return sorted((cause.name, detail) for cause, _, detail in self.problems.counts)


def read_span(attributes, name="work", config=None, **more):
    """Objects among the attributes are sent as JSON."""
    spelled = {key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in attributes.items()}
    return Reading(span(name, None, spelled, **more), **(config or {}))
