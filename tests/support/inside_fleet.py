"""Instances in this process, on a real PostgreSQL and a clock that the test moves."""

import shutil

from spantally_collector.fleet.connection import Connection
from spantally_collector.fleet.replicator import Replicator
from spantally_collector.store.database import Database
from spantally_collector.store.fleet_progress import set_membership
from spantally_collector.store.opening import open_ledger
from support.inside import Inside


class Instance(Inside):
    replicator = None

    def restart(self, **config):
        if self.replicator:
            self.replicator.close()
        is_first = self.database is None
        super().restart(**(config | {"ledger": {"postgres": {}, **config.get("ledger", {})}} if config or is_first else {}))
        set_membership(self.pipeline.ledger, is_member=True)
        fleet = Connection(self.config, self.limits, lambda: self.now)
        self.replicator = Replicator(Database(self.folder, "write"), fleet, lambda: self.now)
        return self

    def copy(self):
        while self.replicator.work(self.config):
            pass
        return self

    def back_up(self):
        shutil.rmtree(backup := self.folder.with_suffix(".backup"), ignore_errors=True)
        self.database.back_up(backup)

    def lose_disk(self):
        """It starts again from its backup, or empty if it has none."""
        self.close()
        shutil.rmtree(self.folder)
        if (backup := self.folder.with_suffix(".backup")).exists():
            shutil.copytree(backup, self.folder)
        return self.restart()

    def close(self):
        self.replicator.close()
        self.database.close()


class Fleet(list):
    def __init__(self, folder, size, limits=None, **config):
        super().__init__(Instance(folder / str(number), limits, **config) for number in range(size))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for instance in self:
            instance.close()

    def wait(self, seconds):
        for instance in self:
            instance.wait(seconds)
        for instance in self:
            instance.copy()
        return self

    def settle(self):
        return self.wait(20).wait(4000).wait(4000)

    def calls(self):
        return fleet_calls(self[0].config)

    def rows(self):
        return [call.row() for call in self.calls()]


def fleet_calls(config):
    with open_ledger(config) as ledger:
        calls = [call for part in ledger.parts_after(0, 1 << 40)[0] for call in part.entries]
    return sorted(
        (call for call in calls if call.is_current and call.is_spend()), key=lambda call: (call.at, call.run, call.views)
    )
