"""Removes identities from all that a data folder holds, and keeps the money."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final

from msgspec.structs import replace
from spantally.model.run import Change, Run

from spantally.accounting.settlement import excess
from spantally_collector.compression import pack, unpack
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter, Source
from spantally_collector.store.blobs import encode
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import RUN_COLUMNS, Ledger
from spantally_collector.store.rows import PER_RUN, to_json
from spantally_collector.store.tombstones import NOTICE_SECONDS, Erased, Erasures, Identity, blot_out, digest_of

ROWS_AT_ONCE: Final = 500
# A shorter name, or a number, turns up in other values by chance.
DISTINCTIVE: Final = 4


def identities_of(user: str, source: Source) -> set[Identity]:
    """The user, and whatever is named after them on their calls, such as a session or a tenant of one."""
    found = {("user", user)}
    if len(user) >= DISTINCTIVE and not user.isdecimal():
        for call in source.calls([Filter("user", (user,))], Period()):
            found.update(
                (name, value) for name, value in call.labels.items() if value == user or (name in PER_RUN and user in value)
            )
    return found


def scrub_run(run: Run, erased: Erased) -> int:
    """Returns how many of its calls changed."""
    erased.scrub(run.records)
    for guest in (guest for link in run.links for guest in link.guests):
        guest.labels, guest.views = erased.labels(guest.labels), erased.scrub(guest.views)
    before = run.calls
    run.calls = [
        call if (labels := erased.labels(call.labels)) is call.labels else replace(call, labels=labels) for call in before
    ]
    return sum(new is not old for new, old in zip(run.calls, before, strict=True))


def _chunks(database: Database, table: str, columns: str) -> Iterator[list[Any]]:
    """Each in a transaction of its own, so that the service goes on between them."""
    last = 0
    while True:
        with database.transaction():
            rows = database.execute(
                f"SELECT {columns} FROM {table} WHERE id > ? ORDER BY id LIMIT {ROWS_AT_ONCE}", (last,)
            ).fetchall()
            if not rows:
                return
            yield rows
        last = rows[-1][0]


def _rewrite(database: Database, table: str, column: str, edit: Callable[[bytes], bytes]) -> int:
    """Returns by how many bytes the table grew."""
    growth = 0
    for rows in _chunks(database, table, f"id, {column}"):
        for number, data in rows:
            if (edited := edit(data)) != data:
                database.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", (edited, number))
                growth += len(edited) - len(data)
    return growth


def erase(database: Database, digests: Iterable[bytes], names: Iterable[str] = ()) -> int:
    """Returns how many calls changed. Without `names`, they are learnt from the digests as they turn up."""
    erased, ledger, changed = Erasures(database), Ledger(database), 0
    with database.transaction():
        erased.add(digests)
    time.sleep(4 * NOTICE_SECONDS)  # from then on, nothing new is stored with these identities
    needles, blobs = [name.encode() for name in names], ledger.blobs

    def scrub_records(data: bytes) -> bytes:
        plain = blobs.plain(data)
        return blobs.pack(erased.scrub(blobs.unpack(plain))) if not needles or any(map(plain.__contains__, needles)) else data

    _rewrite(database, "journal", "records", scrub_records)
    growth = _rewrite(database, "records", "data", scrub_records)
    for rows in _chunks(database, "runs", f"{RUN_COLUMNS}, NULL"):
        changes = []
        for run in map(ledger.run_of, rows):
            change, links = Change(run, run.calls, run.pending, excess(run)), encode(run.links)
            if (count := scrub_run(run, erased)) or encode(run.links) != links:
                changed += count
                changes.append(change)
        ledger.amend(changes)

    found = {*names, *erased.found}
    _rewrite(database, "held", "body", lambda body: blot_out(body, found))
    _rewrite(database, "outbox", "body", lambda body: pack(blot_out(unpack(body), found)))
    with database.transaction():
        ledger.count_remembered(growth)
        _drop_traces(database, erased, found)
    _wipe_free_space(database)
    return changed


def _drop_traces(database: Database, erased: Erased, names: set[str]) -> None:
    """Sums that are now zero still have the name as their key, and totals past retention have no call to move them."""
    execute = database.execute
    for name in names:
        execute("DELETE FROM spend WHERE ?1 IN (value, tenant) AND calls = 0 AND cost_units * 1e9 + cost_nanos = 0", (name,))
        for dimension, value in execute("SELECT DISTINCT dimension, value FROM spend WHERE value = ?", (name,)).fetchall():
            if digest_of((dimension, value)) in erased.digests:
                execute("DELETE FROM spend WHERE dimension = ? AND value = ?", (dimension, value))
        execute("UPDATE alerts SET message = NULL WHERE json_extract(message, '$.value') = ?", (name,))
        for number, text in execute("SELECT id, labels FROM groups WHERE instr(labels, ?)", (to_json(name),)).fetchall():
            labels = erased.labels(known := json.loads(text))
            if labels is not known:
                execute("UPDATE groups SET labels = ?, digest = randomblob(16) WHERE id = ?", (to_json(labels), number))


def _wipe_free_space(database: Database) -> None:
    """Old copies lie in free pages and in the write-ahead log."""
    database.execute("PRAGMA temp_store = FILE")
    database.execute("VACUUM")
    if not database.empty_log():
        raise UserError(
            "The identity is gone from every table, but a long report holds old pages on disk. Run erase again when it ends."
        )
