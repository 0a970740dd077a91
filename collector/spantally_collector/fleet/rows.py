"""Runs and calls as rows in PostgreSQL."""

from collections.abc import Iterable, Sequence
from typing import Final

from msgspec import Struct, msgpack
from spantally.model.run import Link, Run

from spantally.model.call import Call
from spantally.model.totals import sums_of
from spantally_collector.fleet.connection import Connection
from spantally_collector.query.source import dimension_of
from spantally_collector.store.blobs import RECORDS, encode
from spantally_collector.store.rows import to_json

TEXTS: Final = ("emitter", "provider", "model", "canonical_model", "currency", "provenance", "source", "revision")
CALL: Final = msgpack.Decoder(Call)
_LINKS: Final = msgpack.Decoder(list[Link])


class Shared(Struct):
    run: Run
    writer: str | None


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL."""
    return text.replace("\0", "\ufffd")


def lock(connection: Connection, keys: Iterable[bytes]) -> None:
    """In one order, so that instances cannot deadlock."""
    numbers = sorted({int.from_bytes(key[8:], signed=True) or 1 for key in keys})
    connection.execute("SELECT count(pg_advisory_xact_lock(number)) FROM unnest(%s::bigint[]) AS number", (numbers,))


def load(connection: Connection, keys: Sequence[bytes]) -> dict[bytes, Shared]:
    found = {}
    query = "SELECT trace_id, writer, ended, closed, records, links FROM runs WHERE trace_id = ANY(%s)"
    for key, writer, ended, closed, records, links in connection.execute(query, (list(keys),), binary=True):
        run = Run(key, ended=ended, closed=closed, records=RECORDS.decode(records) if records else [])
        run.links = _LINKS.decode(links) if links else []
        found[key] = Shared(run, writer)
    for key, call in connection.execute(
        "SELECT trace_id, call FROM calls WHERE trace_id = ANY(%s) ORDER BY at", (list(found),), binary=True
    ):
        found[key].run.calls.append(CALL.decode(call))
    return found


def store(connection: Connection, runs: Sequence[Shared]) -> None:
    """Replaces all that these runs had, which also retracts a call whose id has changed."""
    keys = [shared.run.key for shared in runs]
    connection.execute("DELETE FROM calls WHERE trace_id = ANY(%s)", (keys,))
    connection.execute("DELETE FROM runs WHERE trace_id = ANY(%s)", (keys,))
    with connection.cursor() as cursor:
        with cursor.copy("COPY runs (trace_id, writer, ended, closed, records, links) FROM STDIN") as copy:
            for shared in runs:
                run = shared.run
                blobs = (encode(part) if part and run.records else None for part in (run.records, run.links))
                copy.write_row((run.key, shared.writer, run.ended, run.closed, *blobs))
        with cursor.copy("COPY calls FROM STDIN") as copy:
            for call in (call for shared in runs for call in shared.run.calls):
                labels = to_json({name: storable(value) for name, value in call.labels.items()})
                texts = (storable(dimension_of(call, name)) for name in TEXTS)
                flags = (call.terms.estimated, call.failed, call.sampled)
                copy.write_row((call.run, call.views[0], call.at, labels, *texts, *flags, *sums_of(call), encode(call)))
