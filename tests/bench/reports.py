#!/usr/bin/env python3
"""Times reports and exports on a large ledger: `reports.py [FOLDER] [--calls N] [--only TEXT]`.

A FOLDER that has no ledger gets one from big_ledger.py, and keeps it. Each question is asked in a process of its own. Its query
time is from opening the ledger to the last row, and leaves out Python's start and the imports.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from datetime import UTC
from pathlib import Path

from big_ledger import build_ledger

from spantally_collector.query.periods import period_of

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
    "report --by user --since 2026-12-16 --until 2026-12-31 --compare previous",
    "report --by user --format json",
    "report --by user --forecast",
    "why --since 2026-12-16 --until 2026-12-31",
    "why --since 2026-12-16 --until 2026-12-31 --where team=team-3",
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--calls", type=int, default=10_000_000)
    parser.add_argument("--only", default="", help="only the questions that have this text")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.folder or Path(temporary)
        if not (folder / "config.yaml").exists():
            build_ledger(folder, args.calls, period_of("2026-12", None, None, UTC))
            measure("the first report, which writes the day files", ["report"], folder)
        for question in QUESTIONS:
            if args.only in question:
                measure(question, question.split(), folder)


if __name__ == "__main__":
    main()
