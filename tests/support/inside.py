"""The service's pipeline and store, in process and on a clock that the test moves."""

import asyncio
import json
from collections import Counter

from msgspec.structs import replace

from spantally.accounting.counters import total
from spantally.extract.requests import RequestReader
from spantally.otlp.signals import kind_of
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.query.periods import Period
from spantally_collector.reports.status import read_status
from spantally_collector.server.pipeline import Pipeline
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.health import read_health
from spantally_collector.store.problem_log import store_problems
from spantally_collector.store.queries import LocalSource

FIELDS = ("calls", "input", "cache_read", "cache_write", "output", "reasoning", "cost")


class Inside:
    def __init__(self, folder, **config):
        self.folder, self.now, self.database = folder, 1_800_000_000.0, None
        self.restart(**config)

    def restart(self, **config):
        """As after a kill: nothing is flushed."""
        if self.database:
            self.database.close()
        if config or not self.database:
            metrics = {"zero_for": "0s", **config.get("metrics", {})}
            self.config = Config.model_validate({**config, "metrics": metrics, "data_dir": self.folder})
        self.problems, self.database = Problems(), Database(self.folder, "create")
        self.pipeline = Pipeline(self.config, self.database, Disk(self.database), self.problems, lambda: self.now)
        self.reader = RequestReader(self.config.reading, self.problems)

    def send(self, *requests):
        async def accept():
            for request in requests:
                body = request if isinstance(request, bytes) else json.dumps(request).encode()
                signal, is_json = kind_of(body)
                await self.pipeline.accept(self.reader.read(signal, body, is_json, self.now).records)

        asyncio.run(accept())
        return self

    def wait(self, seconds):
        self.now += seconds
        asyncio.run(self.pipeline.tick())
        return self

    def settle(self):
        return self.wait(20).wait(4000).wait(4000)

    def tidy(self):
        asyncio.run(self.pipeline.tidy())
        return self

    def calls(self):
        return sorted(LocalSource(self.database).calls([], Period()), key=lambda call: (call.at, call.run, call.views))

    def rows(self):
        """The ledger, without what only the counters care about."""
        return [replace(call, series=None, counted=None) for call in self.calls()]

    def ledger(self):
        return dict(zip(FIELDS, total(call.amounts() for call in self.calls()), strict=True))

    def rolled_up(self):
        return dict(
            zip(FIELDS, total(tuple(part.sums[:7]) for part in LocalSource(self.database).slices([], [], Period())), strict=True)
        )

    def counted(self, **labels):
        series = [one for one in self.pipeline.counters.series.values() if labels.items() <= one.labels.items()]
        return dict(zip(FIELDS, total(one.amounts for one in series if one.hidden_until is None), strict=True))

    def gauge(self, name):
        return dict(zip(FIELDS, total(self.pipeline.ledger.gauge(name).values()), strict=True))

    def status(self):
        with self.database.transaction():
            store_problems(self.database, self.problems, self.now)
        self.problems.drain()
        return read_status(self.config, LocalSource(self.database), read_health(self.database))

    def causes(self):
        found = Counter()
        for (cause, _, _), count in self.problems.counts.items():
            found[cause.name] += count
        return found
