"""Makes a store for the migrations' tests, by driving one version of spantally from outside.

    python tests/data/stores/make.py COMMAND format-N

COMMAND is a `spantally` that writes that format, with the postgres extra. format-1 was made with version 0.1.0. Run it for each
format when that is released. It needs PostgreSQL, as the tests do. With --whole-corpus the store is too large to keep.
"""

import argparse
import json
import lzma
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from support import stored_telemetry as telemetry
from support.harness import CASES, Sidecar
from support.outside import QUICK, Listener, Service, eventually
from support.servers import Postgres
from support.stores import BUDGET_QUERIES, CONFIG, REPORTS, counters_of, prices, view_of_calls
from support.telemetry import json_lines

PATIENT = {"grace": "200ms", "remote_wait": "1h", "max_wait": "1h"}
UPKEEP_SECONDS = 12


class Version(Service):
    def __init__(self, command, folder, **config):
        folder.mkdir(exist_ok=True)
        self.command, self.data = shlex.split(command), folder / "data"
        Sidecar.__init__(self, command, {**CONFIG, **config}, folder)

    def run(self, *arguments, status=0):
        done = subprocess.run([*self.command, *map(str, arguments), "--config", self.config_file], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def settle(self, pending=0):
        time.sleep(1.5)
        eventually(lambda: self.metric("pending_calls") == pending and self.metric("replica_backlog") == 0, 120)

    def take(self, age, cases):
        self.send(*telemetry.recorded(age, cases))
        for requests in telemetry.made_by_hand(age):
            self.send(*requests)
            self.settle()
        (self.data.parent / "import.jsonl").write_text(json_lines(telemetry.imported(age)))
        self.run("import", self.data.parent / "import.jsonl")

    def forget(self):
        """Its config has a short `runs.remember`."""
        self.send(*telemetry.expired(), *telemetry.half_forgotten())
        for number in range(2 * UPKEEP_SECONDS):
            self.send(*telemetry.reminders(number))
            time.sleep(0.5)

    def reports(self):
        return {by: self.json("report", *by.split()) for by in REPORTS}

    def save(self, target):
        """As a kill left it."""
        copy = self.data.parent / "copy.db"
        with closing(sqlite3.connect(self.data / "spantally.db")) as connection:
            connection.execute("VACUUM INTO ?", (str(copy),))
        target.write_bytes(lzma.compress(copy.read_bytes()))


def early_config(**ledger):
    return {"runs": QUICK | {"remember": "4s"}, "ledger": {"retention": "400d", **ledger}, "prices": prices(1)}


def make_folder(command, scratch, target, cases):
    backend, hook = Listener(), Listener()
    os.environ["HOOK"] = hook.url
    forward = {"forward": {"endpoint": backend.url}}
    with Version(command, scratch, **forward, **early_config()) as service:
        service.take("forgotten", cases)
        service.forget()
    with Version(command, scratch, **forward, runs=QUICK) as service:
        service.take("remembered", cases)
        service.run("erase", "--user", "erased.person")
        service.settle()
    backend.answer = hook.answer = lambda _: 503
    with Version(command, scratch, **forward, runs=PATIENT) as service:
        service.send(telemetry.second_part(), *telemetry.waiting())
        service.settle(pending=3)
        time.sleep(3)
        before = {"budgets": {query: service.api(f"budget?{query}") for query in BUDGET_QUERIES}}
        before |= {"counters": counters_of(service), "reports": service.reports(), "calls": view_of_calls(service.data)}
        before |= {"alerts": [json.loads(request.body) for request in hook.accepted]}
        service.stop()
    with Version(command, scratch, **forward, runs=PATIENT | {"grace": "1h"}) as service:
        service.send(telemetry.journalled())
    service.save(target / "folder.db.xz")
    return before


def make_fleet(command, scratch, target, cases):
    def instance(**config):
        return Version(command, scratch, budgets={"track": ["tenant"]}, **{"runs": QUICK, "ledger": {"postgres": {}}, **config})

    with Postgres() as postgres:
        os.environ["SPANTALLY_POSTGRES_URL"] = postgres.url
        with instance(**early_config(postgres={})) as service:
            service.take("forgotten", cases)
            service.forget()
        with instance(**early_config(postgres={})) as service:  # the fleet's upkeep comes at a start
            time.sleep(UPKEEP_SECONDS)
        with instance() as service:
            service.take("remembered", cases)
            service.run("erase", "--user", "erased.person")
            service.settle()
            before = {"reports": service.reports()}
            (target / "postgres.sql.xz").write_bytes(lzma.compress(postgres.dump()))
            postgres.crash()
            service.send(telemetry.unsent())
            eventually(lambda: service.metric("input_tokens_total", tenant="unsent"))
        service.reconfigure(prices=prices(5), ledger={})
        service.run("reprice", "--where", "tenant=remembered", "--apply")
        before["own reports"] = service.reports()
    service.save(target / "instance.db.xz")
    return before


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command")
    parser.add_argument("name")
    parser.add_argument("--whole-corpus", action="store_true")
    given = parser.parse_args()
    target = Path(__file__).parent / given.name
    target.mkdir(exist_ok=True)
    cases = CASES if given.whole_corpus else telemetry.RECORDED
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        before = {"folder": make_folder(given.command, Path(one), target, cases)}
        before |= {"fleet": make_fleet(given.command, Path(other), target, cases), "cases": cases}
    (target / "before.json.xz").write_bytes(lzma.compress(json.dumps(before).encode()))
