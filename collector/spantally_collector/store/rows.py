"""How calls are packed into their run's row. The views in ledger.sql read these arrays by position."""

from hashlib import blake2b
from typing import Final

import msgspec
from msgspec import Struct

from spantally.cache import Memo
from spantally.model.call import UNKNOWN, Amounts, Call
from spantally.model.record import Labels
from spantally.model.route import Claim, Terms
from spantally.model.usage import Usage
from spantally_collector.store.database import Database

# Too many values to roll up, so they stay with the run.
PER_RUN: Final = ("user", "session", "run_id")
MEMO_SIZE: Final = 50_000

GroupKey = tuple[Terms, str, bool, bool, tuple[tuple[str, str], ...]]


class Row(Struct, array_like=True, omit_defaults=True, gc=False):
    views: str  # their ids in hex, joined
    at: int
    group: int
    own_labels: int
    cost: int
    series: int | None
    usage: Usage | None = None
    requests: int = 1
    claim: Claim | None = None
    ours: int | None = None
    counted: Amounts | None = None


class Group(Struct, gc=False):
    labels: Labels
    terms: Terms
    emitters: str
    failed: bool
    sampled: bool


_encode: Final = msgspec.json.Encoder().encode
_ROWS: Final = msgspec.json.Decoder(list[Row])
_LABELS: Final = msgspec.json.Decoder(list[Labels])


class Packer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids: Memo[GroupKey, int] = Memo(self._store_group, MEMO_SIZE)
        self._groups: Memo[int, Group] = Memo(self._load_group, MEMO_SIZE)
        database.on_rollback += [self._ids.clear, self._groups.clear]

    def rows(self, calls: list[Call]) -> tuple[list[Row], list[Labels]]:
        rows: list[Row] = []
        own_labels: list[Labels] = []
        ids, labels = self._ids, None
        for call in calls:
            if call.labels is not labels:
                labels = call.labels
                shared = labels.copy()
                own: Labels = {name: shared.pop(name) for name in PER_RUN if name in shared}
                pairs = tuple(shared.items())
                if not own_labels or own != own_labels[-1]:
                    own_labels.append(own)
            group = ids[call.terms, call.emitters, call.failed, call.sampled, pairs]
            rows.append(
                Row(
                    b"".join(call.views).hex(), call.at, group, len(own_labels) - 1, call.cost, call.series, call.usage,
                    call.requests, call.claim, call.ours, call.counted,
                )
            )  # fmt: skip
        return rows, own_labels

    def unpack(self, key: bytes, rows: str, own_labels: str) -> list[Call]:
        owns, calls = _LABELS.decode(own_labels), []
        for row in _ROWS.decode(rows):
            group, ids = self._groups[row.group], bytes.fromhex(row.views)
            views = (ids,) if len(ids) == 8 else tuple([ids[start : start + 8] for start in range(0, len(ids), 8)])
            calls.append(
                Call(
                    key, views, row.at, group.labels | owns[row.own_labels], group.emitters, row.usage, group.failed,
                    group.sampled, row.claim, row.cost, row.ours, group.terms, row.requests, row.series, row.counted,
                )
            )  # fmt: skip
        return calls

    def _store_group(self, key: GroupKey) -> int:
        terms, emitters, failed, sampled, pairs = key
        labels, route = to_json(dict(sorted(pairs))), terms.route
        digest = blake2b(_encode((terms, emitters, failed, sampled, labels)), digest_size=16).digest()
        execute = self._database.execute
        if found := execute("SELECT id FROM groups WHERE digest = ?", (digest,)).fetchone():
            return int(found[0])
        model = route.model or UNKNOWN
        values = (
            digest, labels, to_json(terms), emitters, terms.provider or route.provider or UNKNOWN, model, terms.model or model,
            terms.currency, terms.provenance, terms.source, terms.revision, terms.estimated, failed, sampled,
        )  # fmt: skip
        return execute(f"INSERT INTO groups VALUES (NULL{', ?' * len(values)})", values).lastrowid or 0

    def _load_group(self, number: int) -> Group:
        query = "SELECT labels, terms, emitter, failed, sampled FROM groups WHERE id = ?"
        labels, terms, emitters, failed, sampled = self._database.execute(query, (number,)).fetchone()
        return Group(msgspec.json.decode(labels), msgspec.json.decode(terms, type=Terms), emitters, bool(failed), bool(sampled))


def to_json(value: object) -> str:
    return _encode(value).decode()
