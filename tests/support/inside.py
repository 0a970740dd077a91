"""The service's pipeline and store, in process and on a clock that the test moves."""

import asyncio
import json

from spantally.accounting.arrivals import Limits
from spantally.extract.requests import RequestReader
from spantally.model.sums import Sums
from spantally.otlp.signals import kind_of
from spantally.problems import Problems, by_cause
from spantally_collector.config.model import Config
from spantally_collector.maintenance.backfill import Backfill
from spantally_collector.query.periods import Period
from spantally_collector.reports import open_source
from spantally_collector.reports.status import local_status
from spantally_collector.server.pipeline import Pipeline
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.problem_log import store_problems

FIELDS = ("calls", "input", "cache_read", "cache_write", "output", "reasoning", "cost")


def tiny_limits():
    """With these, a run of a few spans takes all the paths of a long one."""
    return Limits(step_records=3, short_run=1, part_size=2, step_parts=1)


def summed(many):
    total = Sums()
    for sums in many:
        total.add(sums)
    return dict(zip(FIELDS, total.values(), strict=False))


def _body(request):
    return request if isinstance(request, bytes) else json.dumps(request).encode()


class Inside:
    def __init__(self, folder, limits=None, **config):
        self.folder, self.limits, self.now, self.database = folder, limits or Limits(), 1_800_000_000.0, None
        self.restart(**config)

    def restart(self, **config):
        """As after a kill: nothing is flushed."""
        if self.database:
            self.database.close()
        if config or not self.database:  # a reader is slow to make, and holds nothing that a restart would lose
            metrics = {"zero_for": "0s", **config.get("metrics", {})}
            self.config = Config.model_validate({**config, "metrics": metrics, "data_dir": self.folder})
            self.problems = Problems()
            self.reader = RequestReader(self.config.reading, self.problems)
        self.database = Database(self.folder, "create")
        self.pipeline = Pipeline(self.config, self.database, Disk(self.database), self.problems, lambda: self.now)
        self.pipeline.engine.limits = self.limits
        return self

    def send(self, *requests):
        async def accept():
            for body in map(_body, requests):
                signal, is_json = kind_of(body)
                await self.pipeline.accept(self.reader.read(signal, body, is_json, self.now).records)

        asyncio.run(accept())
        return self

    def import_(self, *requests):
        """As the command does, beside the service."""
        with Database(self.folder, "write") as database:
            backfill = Backfill(self.config, database, {})
            for request in requests:
                backfill.add(_body(request))
            backfill.finish()
        return self

    def wait(self, seconds):
        self.now += seconds
        asyncio.run(self.pipeline.tick())
        return self

    def catch_up(self):
        """As a scrape of a quiet service does."""
        asyncio.run(self.pipeline.catch_up_if_quiet())
        return self

    def settle(self):
        return self.wait(20).wait(4000).wait(4000)

    def apply_retention(self):
        asyncio.run(self.pipeline.apply_retention())
        return self

    def entries(self):
        """The whole log."""
        return [call for part in self.pipeline.ledger.parts_after(0, 1 << 40)[0] for call in part.entries if call.is_spend()]

    def calls(self):
        return sorted((call for call in self.entries() if call.is_current), key=lambda call: (call.at, call.run, call.views))

    def rows(self):
        return [call.row() for call in self.calls()]

    def ledger(self):
        return summed(call.sums() for call in self.calls())

    def reported(self):
        """With what retention has reduced to totals."""
        with open_source(self.config, local=True, warns=False) as source:
            return summed(part.sums for part in source.slices([], [], Period()))

    def counted(self, **labels):
        return summed(one.shown() for one in self.pipeline.counters.series.values() if labels.items() <= one.labels.items())

    def gauge(self, name):
        return summed(self.pipeline.ledger.gauge(name).values())

    def status(self):
        with self.database.transaction():
            store_problems(self.database, self.problems, self.now)
        self.problems.drain()
        return local_status(self.config)

    def causes(self):
        return by_cause(self.problems.counts)
