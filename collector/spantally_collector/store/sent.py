"""What has been forwarded of each run.

`sent.state` is a MessagePack array: the spans' ids; a map of the owners' ids to whether each carried usage; whether a root has
left; how many calls have been summarised, or nil; and, only if the run is long, true. A long run has its spans and owners in
`sent_spans` instead, where one more costs the same however many there are.
"""

from collections.abc import Collection
from typing import Any, Final

from msgspec import msgpack

from spantally.annotations.notes import Sent
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.run_log import positions_of, runs_of
from spantally_collector.store.tables import blob

MAX_SPANS_IN_STATE: Final = 256
RUNS_AT_ONCE: Final = 1000
SPANS_AT_ONCE: Final = 20_000

_encode: Final = msgpack.Encoder().encode
_decode: Final = msgpack.Decoder().decode
_UPSERT: Final = (
    "INSERT INTO sent (key, idle_since, state) VALUES {} "
    "ON CONFLICT (key) DO UPDATE SET idle_since = excluded.idle_since, state = excluded.state"
)


def load(database: Database, runs: Collection[bytes]) -> dict[bytes, Sent]:
    """Of those runs that have had something forwarded."""
    found: dict[bytes, Sent] = {}
    for run, state in database.select_in("SELECT key, state FROM sent WHERE key IN ({})", runs):
        fields: list[Any] = _decode(state)
        sent = Sent(run)
        sent.spans, sent.owners = set(fields[0]), fields[1]
        sent.has_root, sent.summarised, sent.is_long = fields[2], fields[3], len(fields) > 4
        found[run] = sent
    return found


def fetch_spans(database: Database, sent: Sent, spans: list[bytes]) -> None:
    """Adds what is stored of some of a long run's spans."""
    unknown = [span for span in spans if span not in sent.spans]
    query = "SELECT span, has_usage FROM sent_spans WHERE sent = ? AND span IN ({})"
    for span, has_usage in database.select_in(query, unknown, (_id_of(database, sent.run),)):
        sent.spans.add(span)
        if has_usage is not None:
            sent.owners[span] = bool(has_usage)


def save(database: Database, changed: list[Sent], now: float) -> None:
    values: list[object] = []
    for sent in changed:
        sent.is_long = sent.is_long or len(sent.spans) > MAX_SPANS_IN_STATE
        values.append(blob(sent.run))
        values.append(None if sent.has_calls else now)
        if sent.is_long:
            values.append(_encode([[], {}, sent.has_root, sent.summarised, True]))
        else:
            values.append(blob(_encode([sent.spans, sent.owners, sent.has_root, sent.summarised])))
    database.insert_flat(_UPSERT, 3, values)
    for sent in changed:
        if sent.is_long:
            _save_spans(database, sent)


def _save_spans(database: Database, sent: Sent) -> None:
    number = _id_of(database, sent.run)
    values: list[object] = []
    for span in sorted(sent.spans):
        values.append(number)
        values.append(span)
        values.append(sent.owners.get(span))
    database.insert_flat("INSERT OR IGNORE INTO sent_spans VALUES {}", 3, values)


def _id_of(database: Database, run: bytes) -> int:
    return int(database.execute("SELECT id FROM sent WHERE key = ?", (run,)).fetchone()[0])


def forget(database: Database, ledger: Ledger, idle_before: float) -> bool:
    """Drops some of the runs that the ledger has no more. True if more may be left."""
    rows = database.execute("SELECT id, key FROM sent WHERE idle_since < ? LIMIT ?", (idle_before, RUNS_AT_ONCE)).fetchall()
    kept: list[int] = []
    gone: list[int] = []
    stored = runs_of(ledger, positions_of(ledger, [run for _, run in rows]))
    for number, run in rows:
        (kept if run in stored else gone).append(number)
    database.with_numbers("UPDATE sent SET idle_since = NULL WHERE id IN (SELECT value FROM {})", kept)
    some_spans = "SELECT sent, span FROM sent_spans WHERE sent IN (SELECT value FROM {}) LIMIT ?"
    deleted = database.with_numbers(f"DELETE FROM sent_spans WHERE (sent, span) IN ({some_spans})", gone, (SPANS_AT_ONCE,))
    if deleted.rowcount == SPANS_AT_ONCE:
        return True
    database.with_numbers("DELETE FROM sent WHERE id IN (SELECT value FROM {})", gone)
    return len(rows) == RUNS_AT_ONCE
