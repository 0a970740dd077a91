"""How fast a fleet's ledger takes records: python tests/bench/fleet.py [SPANS] [INSTANCES]

The instances' logs are filled first. They then take turns at copying, in this process, to a PostgreSQL on this machine. Writers
take turns in a real fleet too, so the CPU that both sides spend during the turns is what limits it.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from workload import as_protobuf, make_spans

from spantally.compiled import WHY_INTERPRETED
from spantally_collector.config.model import Config
from spantally_collector.fleet.connection import Connection
from spantally_collector.fleet.replicator import Replicator
from spantally_collector.garbage import collect_seldom
from spantally_collector.maintenance.backfill import Backfill
from spantally_collector.store.budget_totals import BudgetTotals
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from support.servers import Postgres

AT_ONCE = 50_000


class TimedConnection(Connection):
    seconds_in_turns = 0.0

    @contextmanager
    def turn(self):
        began = time.process_time()
        with super().turn():
            yield
        TimedConnection.seconds_in_turns += time.process_time() - began


def filled(config, count, seed):
    database = Database(config.data_dir, "create")
    backfill = Backfill(config, database, {})
    for first in range(0, count, AT_ONCE):
        spans = make_spans(min(AT_ONCE, count - first), False, 1000 * seed + first)[0]
        for start in range(0, len(spans), 512):
            backfill.add(as_protobuf(spans[start : start + 512]))
    backfill.finish()
    BudgetTotals(Ledger(database)).track(["tenant"], "UTC", time.time_ns())
    return database, backfill.records


def main(spans=300_000, instances=3):
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        os.environ["SPANTALLY_POSTGRES_URL"] = postgres.url
        configs = [Config.model_validate({"data_dir": f"{folder}/{n}", "ledger": {"postgres": {}}}) for n in range(instances)]
        databases, counts = zip(*(filled(config, spans // instances, n) for n, config in enumerate(configs)), strict=True)
        fleet = [
            (Replicator(own, TimedConnection(config), time.time), config) for own, config in zip(databases, configs, strict=True)
        ]
        collect_seldom()
        began = time.process_time()
        while sum(replicator.work(config) for replicator, config in fleet):
            pass
        own, spans = time.process_time() - began, sum(counts)
        backends = postgres.sql("SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'spantally%'")
        server = sum(sum(psutil.Process(pid).cpu_times()[:2]) for (pid,) in backends)
        ((calls, size),) = postgres.sql("""
            SELECT (SELECT count(*) FROM spantally.calls), sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relkind = 'r' AND relnamespace = 'spantally'::regnamespace""")
    in_turns = TimedConnection.seconds_in_turns
    print(f"{spans:,} spans, {calls:,} calls, {instances} instances, {'interpreted' if WHY_INTERPRETED else 'compiled'}")
    print(f"CPU for a span: {own / spans * 1e6:.1f} µs on its instance, {server / spans * 1e6:.1f} µs in PostgreSQL")
    print(f"At most {spans / (in_turns + server):,.0f} spans a second. {size / calls:,.0f} bytes a call.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
