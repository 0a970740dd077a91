"""Migrates a fleet's ledger in PostgreSQL from format 1, inside its caller's transaction."""

from collections.abc import Iterator
from heapq import merge
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, Final

from msgspec import msgpack

from spantally.model.call import HISTORY, UNKNOWN, Call
from spantally.model.route import Route, Terms
from spantally.model.sums import SUMS, Sums, sums_from
from spantally_collector.config.model import Config
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.migrations.format1.rebuilding import Rebuilder
from spantally_collector.store.migrations.format1.structs import RUN_BYTES, Link, OldCall, OldRecord, OldRun
from spantally_collector.store.migrations.progress import Progress
from spantally_collector.store.postgres import PostgresTables
from spantally_collector.store.postgres_schema import create_tables

ROWS_AT_ONCE: Final = 2000
RUNS_AT_ONCE: Final = 100
CALLS_OF_A_PART: Final = 20_000  # of a run that has no records
WHOLE_LOG: Final = 1 << 62

_decode_call: Final = msgpack.Decoder(OldCall).decode
_decode_records: Final = msgpack.Decoder(list[OldRecord]).decode
_decode_links: Final = msgpack.Decoder(list[Link]).decode


def migrate(tables: PostgresTables, config: Config, progress: Progress) -> None:
    # Older instances lock `erased` first. They wait from here on, and afterwards keep their changes until they are upgraded.
    tables.run_script("".join(f"ALTER TABLE {table} RENAME TO old_{table};" for table in ("erased", "runs", "calls")))
    create_tables(tables)
    tables.put("erased", tables.execute("INSERT INTO erased (digest) SELECT digest FROM old_erased").rowcount)
    # An instance's migration puts its cursor before the changes that PostgreSQL has not heard of.
    tables.execute(f"INSERT INTO receipts SELECT DISTINCT writer, {WHOLE_LOG}, 0 FROM old_runs WHERE writer IS NOT NULL")

    def is_remembered(tag: bytes) -> bool:
        query = "SELECT 1 FROM old_runs WHERE trace_id = ? AND records IS NOT NULL"
        return bool(tables.execute(query, (tag[:RUN_BYTES],)).fetchone())

    rebuilder = Rebuilder(Ledger(tables), config, tables.now, is_remembered)
    progress.total = tables.execute("SELECT count(*) FROM old_runs").fetchone()[0]
    rebuilder.add_runs(_runs(tables), progress.advance)
    totals = _reduced(tables)
    while some := list(islice(totals, ROWS_AT_ONCE)):
        rebuilder.add_reduced(some)
    tables.put("calls_kept_since", tables.execute("SELECT calls_kept_since FROM format").fetchone()[0])
    tables.run_script("DROP TABLE old_erased, old_runs, old_calls; ALTER TABLE format DROP COLUMN calls_kept_since")


def _rows(tables: PostgresTables, name: str, query: str, at_once: int) -> Iterator[Any]:
    tables.run_script(f"DECLARE {name} NO SCROLL CURSOR FOR {query}")
    while rows := tables.execute(f"FETCH {at_once} FROM {name}").fetchall():
        yield from rows
    tables.run_script(f"CLOSE {name}")


def _runs(tables: PostgresTables) -> Iterator[OldRun]:
    """Each run's row comes just before those of its calls."""
    runs = _rows(tables, "runs", "SELECT trace_id, 0, ended, closed, records, links FROM old_runs ORDER BY 1", RUNS_AT_ONCE)
    calls = _rows(tables, "calls", "SELECT trace_id, 1, call FROM old_calls WHERE call IS NOT NULL ORDER BY 1", ROWS_AT_ONCE)
    for key, rows in groupby(merge(runs, calls, key=itemgetter(0, 1)), itemgetter(0)):
        run = OldRun(key, [], None, [], None, True)
        for _, is_call, *columns in rows:
            if is_call:
                if run.records is None and len(run.calls) == CALLS_OF_A_PART:
                    yield run
                    run = OldRun(key, [], None, [], run.ended, True)
                run.calls.append(call := _decode_call(columns[0]))
                call.series, call.counted, run.last_at = HISTORY, None, max(run.last_at, call.at)
            else:
                run.ended, run.closed, records, links = columns
                run.records = _decode_records(records) if records else None
                run.links = _decode_links(links) if links else []
        if run.calls or run.records:
            yield run


def _reduced(tables: PostgresTables) -> Iterator[tuple[Call, Sums]]:
    """Rows with no call hold an hour's totals."""
    texts = "emitter, provider, model, canonical_model, currency, provenance, source, revision"
    query = f"SELECT at, labels, estimated, failed, sampled, {texts}, {', '.join(SUMS)} FROM old_calls WHERE call IS NULL"
    for at, labels, estimated, failed, sampled, emitters, *rest in _rows(tables, "totals", query, ROWS_AT_ONCE):
        provider, model, canonical = (None if name == UNKNOWN else name for name in rest[:3])
        currency, provenance, source, revision, *sums = rest[3:]
        terms = Terms(Route(provider, model), provider, canonical, currency, provenance, source, revision, estimated)
        yield Call(b"", [], at, labels, emitters, None, failed, sampled, None, 0, None, terms), sums_from(list(map(int, sums)))
