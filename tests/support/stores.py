"""The stores in tests/data/stores, and what the versions that wrote them said of them."""

import json
import lzma
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from support.telemetry import trace_id

STORES = Path(os.environ.get("SPANTALLY_TEST_STORES") or Path(__file__).parents[1] / "data" / "stores")
FORMATS = sorted(folder.name for folder in STORES.glob("format-*") if folder.is_dir())


def prices(per_million):
    return {"cards": [{"name": "deal", "when": {"model": "gpt-4o"}, "per_million": {"input": per_million, "output": 0}}]}


CHATS = ["forgotten chat", "remembered chat"]
CONFIG = {
    "attribution": {"tenant": ["tenant.id", "conformance.tenant"]},
    "metrics": {"allow": {"tenant": ["forgotten", "remembered", "unsent", "journal"]}},
    "lookups": [{"dimension": "team", "from_dimension": "user", "values": {"ann": "search"}}],
    "prices": prices(2),
    "budgets": {
        "track": ["tenant"],
        "limits": [
            {"name": "chat", "per": "session", "tokens": 1000, "thresholds": [1], "values": CHATS},
            {"name": "run", "per": "run", "tokens": 200, "thresholds": [1], "values": [trace_id("waiting")]},
        ],
        "webhook_url_env": "HOOK",
    },
}
# Format 1 showed `expired` as the user and the run of every call before the horizon, even of one that it still had.
REPORTS = (
    "--by day,tenant,team,provider,model,outcome",
    "--by emitter,provenance,source,revision,agent",
    "--by run_id,user,session --where tenant!=ancient",
)
RUNS = ("plain", "twins owner", "twins partner", "kept partner", "lost partner", "lost owner")
BUDGET_QUERIES = (
    *(f"trace_id={trace_id(f'{age} {name}')}" for age in ("forgotten", "remembered") for name in RUNS),
    "session=forgotten%20chat",
    "session=remembered%20chat",
)
COUNTERS = ("calls", "tokens", "cost", "excess", "pending", "problems", "budget_exceeded", "outbox_records")


def counters_of(service):
    samples = [
        one for one in service.samples() if one.name.startswith("spantally_") and any(map(one.name.__contains__, COUNTERS))
    ]
    return {f"{one.name} {sorted(one.labels.items())}": one.value for one in samples}


def view_of_calls(data_dir):
    with closing(sqlite3.connect(f"file:{data_dir}/spantally.db?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        rows = connection.execute("SELECT * FROM calls ORDER BY trace_id, call_id")
        return [dict(row) | {"labels": json.loads(row["labels"])} for row in rows]


def read(name, file):
    return lzma.decompress((STORES / name / f"{file}.xz").read_bytes())


def said_before(name):
    return json.loads(read(name, "before.json"))


def unpack(name, data_dir, file="folder.db"):
    """As a service left it."""
    data_dir.mkdir(parents=True)
    (data_dir / "spantally.db").write_bytes(read(name, file))
    (data_dir / "serve.lock").touch()
    with closing(sqlite3.connect(data_dir / "spantally.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    return data_dir


def assert_reports(commands, before):
    """A newer version's reports may have more columns, and order equal costs differently."""
    for options, old_rows in before.items():
        rows = [{name: row[name] for name in old_rows[0]} for row in commands.json("report", *options.split())]
        assert sorted(rows, key=repr) == sorted(old_rows, key=repr)
