#!/usr/bin/env python3
"""Times reports and exports on a large ledger: `reports.py [FOLDER] [--calls N] [--only TEXT] [--fleet]`.

A FOLDER that has no ledger gets one from big_ledger.py, and keeps it. Each question is asked in a process of its own. Its query
time is from opening the ledger to the last row, and leaves out Python's start and the imports.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from datetime import UTC
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import psycopg
import yaml
from big_ledger import build_ledger

from spantally_collector.config.load import load_config
from spantally_collector.query.periods import period_of
from spantally_collector.store.opening import open_fleet
from support.servers import Postgres

QUESTIONS = [
    "report",
    "report --by tenant,agent,model",
    "report --by day,tenant --tz Europe/Paris --top 100",
    "report --by team",
    "report --by user",
    "report --by session",
    "report --by run_id",
    "report --by user --format csv",
    "report --by run_id --where tenant=tenant-7",
    "report --by session --where model=gpt-5* --where team=team-3",
    "report --per run_id",
    "report --by tenant --per session",
    "report --by tenant --as-model gpt-5-mini",
    "report --by run_id --as-model gpt-5-mini",
    "report --by user --since 2026-12-16 --until 2026-12-31 --compare previous",
    "report --by user --format json",
    "report --by run_id --top 1000 --format json",
    "report --by user --forecast",
    "why --since 2026-12-16 --until 2026-12-31",
    "why --since 2026-12-16 --until 2026-12-31 --where team=team-3",
    "why --since 2026-12-09 --until 2027-01-01 --compare 2026-12-01..2026-12-09",
    "savings --month 2026-12",
    "statement 2026-12 --by user --format csv",
    "status",
    "export --since 2026-12-29 --format csv",
    "export --since 2026-12-29 --format jsonl",
    "export --since 2026-12-29 --format parquet",
]
MEASURE = """
import json, os, sys, time
import duckdb, spantally_collector.config.load, spantally_collector.reports.report_table, spantally_collector.reports.rows
from spantally_collector.commands import main
sys.stdout, start, cpu = open(os.devnull, "w"), time.perf_counter(), time.process_time()
try:
    main()
except SystemExit as end:
    assert not end.code
peak = next(int(line.split()[1]) >> 10 for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.perf_counter() - start, time.process_time() - cpu, peak]), file=sys.__stdout__)
"""


def measure(name, arguments, folder):
    output = ["--output", folder / "exported"] if arguments[0] == "export" else []
    command = [sys.executable, "-c", MEASURE, *arguments, *output, "--config", folder / "config.yaml"]
    seconds, cpu, peak = json.loads(subprocess.check_output(command))
    (folder / "exported").unlink(missing_ok=True)
    print(f"{name:76} {seconds:6.2f} s {cpu:6.2f} CPU s {peak:4} MiB", flush=True)


def as_fleet(folder, other, postgres):
    """Copies what reports read into PostgreSQL, and gives `other` a config for that."""
    os.environ["SPANTALLY_POSTGRES_URL"] = postgres.url
    (other / "data").mkdir(parents=True)
    settings = yaml.safe_load((folder / "config.yaml").read_text()) | {
        "data_dir": str(other / "data"),
        "ledger": {"postgres": {}},
    }
    (other / "config.yaml").write_text(yaml.safe_dump(settings))
    with (
        open_fleet(load_config(other / "config.yaml"), may_create=True) as fleet,
        closing(sqlite3.connect(folder / "data/spantally.db")) as own,
    ):
        with psycopg.connect(postgres.url) as connection:
            for table in ("bases", "parts"):
                rows = own.execute(f"SELECT * FROM {table}")
                names = ", ".join(name for name, *_ in rows.description)
                with connection.cursor().copy(f"COPY spantally.{table} ({names}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
        with fleet.transaction():
            fleet.put("last_part", own.execute("SELECT max(id) FROM parts").fetchone()[0])
    return other


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--calls", type=int, default=10_000_000)
    parser.add_argument("--only", default="", help="only the questions that have this text")
    parser.add_argument("--fleet", action="store_true", help="ask a copy of the ledger in PostgreSQL")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder = args.folder or Path(temporary)
        if not (folder / "config.yaml").exists():
            build_ledger(folder, args.calls, period_of("2026-12", None, None, UTC))
        if args.fleet:
            folder = as_fleet(folder, Path(temporary) / "fleet", stack.enter_context(Postgres()))
        measure("a first report, which writes the day files if they are missing", ["report"], folder)
        for question in QUESTIONS:
            if args.only in question and not (args.fleet and question == "status"):
                measure(question, question.split(), folder)


if __name__ == "__main__":
    main()
