"""Gathers, for the runs in a request, what the ledger says of them and what has been forwarded already."""

from collections.abc import Collection
from typing import Final

from msgspec import msgpack
from msgspec.structs import replace
from spantally.model.run import Run

from spantally.annotations.corrector import Notes, Sent
from spantally.model.call import Call
from spantally_collector.store.blobs import encode
from spantally_collector.store.ledger import Ledger

# Runs are mostly forwarded just after their visit, so the latest need not be read back.
MOST_KEPT_CALLS: Final = 30_000
FORGET_AT_ONCE: Final = 5000
_SENT: Final = msgpack.Decoder(Sent)


class Notebook:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._young: dict[bytes, Run] = {}
        self._old: dict[bytes, Run] = {}
        self._kept_calls = 0
        self._version = self._database.execute("PRAGMA data_version").fetchone()
        self._database.on_rollback.append(self._forget_runs)

    def _forget_runs(self) -> None:
        self._young, self._old = {}, {}

    def keep(self, run: Run) -> None:
        if self._kept_calls > MOST_KEPT_CALLS:
            self._young, self._old, self._kept_calls = {}, self._young, 0
        self._kept_calls += len(run.calls) + 1
        self._young[run.key] = replace(run, records=[])

    def follow_other_writers(self) -> None:
        version = self._database.execute("PRAGMA data_version").fetchone()
        if version != self._version:
            self._version = version
            self._forget_runs()

    def parts(self, key: bytes) -> list[Run]:
        run = self._young.get(key) or self._old.get(key)
        return [run] if run and not run.part else self._ledger.parts(key, with_records=False)

    def calls(self, key: bytes) -> list[Call]:
        return [call for part in self.parts(key) for call in part.calls]

    def sent(self, keys: Collection[bytes]) -> dict[bytes, Sent]:
        rows = self._database.select_in("SELECT key, state FROM sent WHERE key IN ({})", keys)
        return {key: _SENT.decode(state) for key, state in rows}

    def notes(self, keys: Collection[bytes]) -> dict[bytes, Notes]:
        sent = self.sent(keys)
        sent |= {key: Sent() for key in keys if key not in sent}
        return {key: self._notes(key, sent) for key in keys}

    def _notes(self, key: bytes, sent: dict[bytes, Sent]) -> Notes:
        notes = Notes(sent[key])
        partners: set[bytes] = set()
        for run in self.parts(key):
            notes.calls += run.calls
            notes.undecided, notes.ended, notes.context = run.undecided, run.ended or notes.ended, run.context or notes.context
            if run.links:
                partners.update(tag[:16] for link in run.links for tag, _ in link.partners)
        calls = notes.calls
        if partners:
            sent |= self.sent(partners - sent.keys())
            notes.partners = [sent[partner] for partner in partners if partner in sent]
            calls = [call for partner in partners for call in self.calls(partner)] + calls
        notes.by_view = {view: call for call in calls for view in call.views}
        return notes

    def save(self, notes: dict[bytes, Notes], now: float) -> None:
        rows = [(key, None if own.by_view else now, encode(own.sent)) for key, own in notes.items()]
        upsert = "ON CONFLICT (key) DO UPDATE SET idle_since = excluded.idle_since, state = excluded.state"
        self._database.insert("INSERT INTO sent (key, idle_since, state) VALUES {} " + upsert, rows)

    def update(self, key: bytes, sent: Sent) -> None:
        self._database.execute("UPDATE sent SET state = ? WHERE key = ?", (encode(sent), key))

    def forget(self, before: float) -> bool:
        """True if more are to go."""
        oldest = "SELECT id FROM sent WHERE idle_since < ? LIMIT ?"
        return (
            self._database.execute(f"DELETE FROM sent WHERE id IN ({oldest})", (before, FORGET_AT_ONCE)).rowcount
            == FORGET_AT_ONCE
        )
