"""Rewrites the tables that hold labels. It takes short transactions, so that the service goes on between them."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Final

from spantally.compact_json import from_json, to_json
from spantally.model.lookups import erase_from_lookups
from spantally.model.record import Labels
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.retention import ADD_TOTALS, TOTALLED
from spantally_collector.store.statements import erase_from_statements
from spantally_collector.store.summary_codec import erase_from_summary
from spantally_collector.store.tables import Tables
from spantally_collector.store.tombstones import Erasures

ROWS_AT_ONCE: Final = 500


def _pages(tables: Tables, table: str, column: str) -> Iterator[list[tuple[int, str]]]:
    """Rows that are added meanwhile are reached too."""
    last = 0
    query = f"SELECT id, {column} FROM {table} WHERE id > ? ORDER BY id LIMIT {ROWS_AT_ONCE}"
    while rows := tables.execute(query, (last,)).fetchall():
        yield rows
        last = rows[-1][0]


def label_sets_of(tables: Tables, table: str, user: str) -> Iterator[Labels]:
    """Those in `parts`, `journal` or `unresolved` that have this user."""
    spelled = to_json(user)
    for rows in _pages(tables, table, "labels"):
        yield from (labels for _, text in rows if spelled in text for labels in from_json(text) if labels.get("user") == user)


def _erased_labels(rows: list[tuple[int, str]], erasures: Erasures) -> dict[int, str]:
    """Of the rows that change."""
    changed: dict[int, str] = {}
    for number, text in rows:
        sets: list[Labels] = from_json(text)
        if (erased := list(map(erasures.labels, sets))) != sets:
            changed[number] = to_json(erased)
    return changed


def _rewrite_labels(tables: Tables, table: str, erasures: Erasures) -> Iterator[list[int]]:
    """Yields the ids of rows inside the transaction that is about to change them."""
    for rows in _pages(tables, table, "labels"):
        if ids := list(_erased_labels(rows, erasures)):
            with tables.transaction():
                yield ids
                rows = tables.with_numbers(f"SELECT id, labels FROM {table} WHERE id IN (SELECT value FROM {{}})", ids).fetchall()
                for number, text in _erased_labels(rows, erasures).items():
                    tables.execute(f"UPDATE {table} SET labels = ? WHERE id = ?", (text, number))


def erase_from_journal(database: Database, erasures: Erasures) -> None:
    for table in ("journal", "unresolved", "journal"):  # a restart moves rows back to the journal
        list(_rewrite_labels(database, table, erasures))


def erase_from_parts(ledger: Ledger, erasures: Erasures) -> int:
    """Returns how many calls changed."""
    calls = 0
    for ids in _rewrite_labels(ledger.tables, "parts", erasures):
        entries = [call for part in ledger.parts(ids, with_records=False) for call in part.entries]
        calls += sum(call.is_current and call.is_spend() and erasures.labels(call.labels) != call.labels for call in entries)
    return calls


def erase_from_derived(tables: Tables, erasures: Erasures) -> None:
    """What was summed from parts, or is used to derive them. Call it inside a transaction, once the parts are done."""
    for (text,) in tables.execute("SELECT DISTINCT labels FROM totals").fetchall():
        if (erased := erasures.labels(labels := from_json(text))) is not labels:
            query = f"DELETE FROM totals WHERE labels = ? RETURNING hour, basis, {', '.join(TOTALLED)}"
            for hour, basis, *sums in tables.execute(query, (text,)).fetchall():
                tables.insert_flat(ADD_TOTALS, 3 + len(sums), [hour, basis, to_json(erased), *sums])
    for run, text in tables.execute("SELECT run, summary FROM summaries").fetchall():
        if (summary := erase_from_summary(text, erasures.is_erased)) != text:
            tables.execute("UPDATE summaries SET summary = ? WHERE run = ?", (summary, run))
    for digest, text in tables.execute("SELECT digest, settings FROM revisions WHERE settings LIKE '[%'").fetchall():
        if (lookups := erase_from_lookups(text, erasures.is_erased)) != text:
            tables.execute("UPDATE revisions SET settings = ? WHERE digest = ?", (lookups, digest))
    for digest, text in tables.execute("SELECT digest, message FROM alerts WHERE message IS NOT NULL").fetchall():
        alert = from_json(text)
        cause = alert.get("cause") or {"where": {}, "without": [], "run_id": None}
        named = [{alert["per"]: alert["value"]}, cause["where"], *cause["without"], {"run_id": cause["run_id"] or ""}]
        if any(erasures.is_erased(*pair) for labels in named for pair in labels.items()):
            tables.execute("UPDATE alerts SET message = NULL WHERE digest = ?", (digest,))
    erase_from_statements(tables, erasures.is_erased)
    # Whatever copies the log elsewhere watches this.
    tables.put("erasures", (tables.get("erasures") or 0) + 1)


def rewrite_bodies(database: Database, table: str, edit: Callable[[str, bytes], bytes]) -> None:
    """Of the requests in `held` or `outbox`. `edit` takes a signal and a body."""
    for number, signal in chain.from_iterable(_pages(database, table, "signal")):
        for (body,) in database.execute(f"SELECT body FROM {table} WHERE id = ?", (number,)).fetchall():
            if (edited := edit(signal, body)) != body:
                database.execute(f"UPDATE {table} SET body = ? WHERE id = ? AND body = ?", (edited, number, body))


def wipe_free_pages(database: Database) -> None:
    """Old copies still lie in the write-ahead log afterwards, until `Database.empty_log`."""
    database.execute("PRAGMA temp_store = FILE")
    database.execute("VACUUM")
