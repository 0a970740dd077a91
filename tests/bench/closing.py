#!/usr/bin/env python3
"""Times the close of a large month: `closing.py FOLDER CALLS`. The folder's ledger is built once, and its months are reopened."""

import resource
import subprocess
import sys
import time
from datetime import UTC
from pathlib import Path

import yaml
from big_ledger import build_ledger

from spantally_collector.query.periods import period_of

MONTH = "2026-12"
TERMS = {
    "fixed_costs": [{"name": "ptu", "per_month": 11160, "when": {"provider": "anthropic"}, "since": f"{MONTH}-10"}],
    "selling": [{"when": {"tenant": "tenant-1*"}, "markup_percent": 30}],
}
BILL = f"month,provider,model,kind,amount\n{MONTH},openai,gpt-4o,usage,123456.78\n{MONTH},openai,,tax,2345.67\n"


def timed(config, *arguments):
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "spantally_collector", *map(str, arguments), "--config", config]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"{time.perf_counter() - start:6.2f} s {cpu:6.2f} CPU s"


def main(folder, calls):
    if not (folder / "data").exists():
        build_ledger(folder, calls, period_of(MONTH, None, None, UTC))
    config, bill = folder / "closing.yaml", folder / "bill.csv"
    config.write_text(yaml.safe_dump(yaml.safe_load((folder / "config.yaml").read_text()) | TERMS))
    bill.write_text(BILL)
    print(f"{timed(config, 'report')}  report, which also writes the day files if they are missing", flush=True)
    for by in ("tenant", "tenant,agent,model", "user"):
        print(f"{timed(config, 'close', MONTH, '--by', by, '--bills', bill)}  close --by {by}", flush=True)
        print(f"{timed(config, 'statement', MONTH)}  statement, once closed", flush=True)
        timed(config, "close", MONTH, "--reopen", "--reason", "benchmark")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
