"""Migrates a data folder from format 1, inside its caller's transaction."""

import time
from typing import Final

from spantally.accounting.counters import Series
from spantally.compact_json import from_json
from spantally_collector.config.model import Config
from spantally_collector.query.periods import FOREVER
from spantally_collector.store import budget_totals, fleet_progress
from spantally_collector.store.database import Database
from spantally_collector.store.formats import schema_statements
from spantally_collector.store.journal import Journal
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.migrations.format1.folder_reader import FolderReader
from spantally_collector.store.migrations.format1.rebuilding import Rebuilder
from spantally_collector.store.migrations.format1.structs import sums_of
from spantally_collector.store.migrations.progress import Progress
from spantally_collector.store.series import save_series
from spantally_collector.store.summary_codec import encode_sums

# Tables whose rows stay as they are, with their columns.
COPIED: Final = {
    "meta": "key, value",
    "problems": "cause, emitter, detail, count, last_at",
    "erased": "digest",
    "spend": "dimension, period, value, tenant, currency, calls, unpriced, input, output, cost_units, cost_nanos, last_at",
    "alerts": "digest, budget, at, message",
    "held": "id, arrived, signal, body",
    "outbox": "id, signal, records, body",
    "sent": "id, key, idle_since, state",
}
CONVERTED: Final = ("journal", "groups", "runs", "records", "rollups", "running_totals", "series", "costly", "changes")
DROPPED_KEYS: Final = ("remembered_bytes", "pending", "excess", "instance", "erased_with_fleet", "status:replica")


def migrate(database: Database, config: Config, progress: Progress) -> None:
    execute, excess = database.execute, database.get("excess") or {}
    # Its triggers noted the changes to runs for as long as it was in a fleet.
    instance = execute("SELECT 1 FROM sqlite_master WHERE name = 'run_added'").fetchone() and database.get("instance")
    _replace_tables(database)
    ledger, reader = Ledger(database), FolderReader(database)
    rebuilder = Rebuilder(ledger, config, max(time.time(), database.get("clock") or 0), reader.is_remembered)
    progress.total = execute("SELECT count(*) FROM old_runs").fetchone()[0]

    rebuilder.add_runs(reader.runs(are_unsent=False), progress.advance)
    if instance:
        fleet_progress.write_progress(ledger, fleet_progress.Progress(token=instance, amended_up_to=0))
        ledger.move_cursor(fleet_progress.FOLLOWER, ledger.last_part())
    rebuilder.add_runs(reader.runs(are_unsent=True), progress.advance)
    for totals in reader.running_totals():
        rebuilder.add_running_totals(totals, keeps_all=bool(instance))  # PostgreSQL may have forgotten any of them
    for reduced in reader.reduced():
        rebuilder.add_reduced(reduced)

    journal = Journal(database, ledger.dictionary)
    for records in reader.journal():
        journal.append(records)
    _convert_series(database)
    database.put("excess", encode_sums({currency: sums_of(amounts) for currency, amounts in excess.items()}))
    _resume_budgets(ledger)
    if config.forward:  # an open run may yet need a provisional summary
        execute("INSERT OR IGNORE INTO summary_timers SELECT key, due FROM old_runs WHERE due IS NOT NULL AND NOT closed")
    for table in (*COPIED, *CONVERTED):
        execute(f"DROP TABLE old_{table}")


def _replace_tables(database: Database) -> None:
    """Users' own views and tables stay. With the legacy setting, a view that names `calls` goes on to name the new one."""
    execute = database.execute
    execute("PRAGMA legacy_alter_table = ON")
    for name in ("calls", "call_rows"):
        execute(f"DROP VIEW {name}")
    for name in ("run_added", "run_changed"):
        execute(f"DROP TRIGGER IF EXISTS {name}")
    for name in ("unsent_alerts", "sent_by_age"):
        execute(f"DROP INDEX {name}")
    for table in (*COPIED, *CONVERTED):
        execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    execute("CREATE INDEX old_changes_by_run ON old_changes (run)")
    for statement in schema_statements():
        execute(statement)
    for table, columns in COPIED.items():
        execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM old_{table}")
    for key in DROPPED_KEYS:
        execute("DELETE FROM meta WHERE key = ?", (key,))


def _convert_series(database: Database) -> None:
    states = [from_json(state) for (state,) in database.execute("SELECT state FROM old_series")]
    save_series(database, [Series(number, labels, sums_of(amounts), *times) for number, labels, amounts, *times in states])


def _resume_budgets(ledger: Ledger) -> None:
    """A dimension whose history was still being read starts that again."""
    state = ledger.tables.get("tracked")
    if state and state["dimensions"]:
        for name, progress in state["dimensions"].items():
            if progress[0] != FOREVER:
                progress[0] = 0
                ledger.tables.execute("DELETE FROM spend WHERE dimension = ?", (name,))
        ledger.tables.put("tracked", state)
        ledger.move_cursor(budget_totals.FOLLOWER, ledger.last_part())
