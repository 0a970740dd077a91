"""A part's entries as they are stored. They are JSON, so that plain SQL can read them: see the views in schema/ledger.sql.

An entry is an array. What few entries have is in an object at its end. A change here needs a new format and a migration.
"""

from typing import Any, Final

from librt.strings import BytesWriter

from spantally.compact_json import from_json, to_json
from spantally.encoding.binary import Reader, write_number
from spantally.encoding.label_table import LabelTable
from spantally.model.call import MODEL_CALL, Call
from spantally.model.record import Labels
from spantally.model.route import Claim
from spantally.model.sums import SUMS, sums_from
from spantally.model.usage import Usage
from spantally_collector.store.dictionary import Dictionary

SIGN: Final = 0  # 1, -1 for a reversal, and 0 for a row that is not spend
VIEWS: Final = 1  # their ids in hex, joined
AT: Final = 2
BASIS: Final = 3  # a row of `bases`
LABELS: Final = 4  # a place in the part's labels
COST: Final = 5
INPUT: Final = 6
OUTPUT: Final = 7
CACHE_READ: Final = 8
CACHE_WRITE: Final = 9
REASONING: Final = 10
IDS: Final = 11
RARE: Final = 12

CURRENT: Final = "1"
REVERSED: Final = "0"
NO_USAGE: Final = Usage()


def encode_entries(entries: list[Call], labels: LabelTable, dictionary: Dictionary) -> str:
    return to_json([_row(call, labels, dictionary) for call in entries]) if entries else "[]"


def _row(call: Call, labels: LabelTable, dictionary: Dictionary) -> list[object]:
    usage = call.usage or NO_USAGE
    row: list[object] = [
        call.sign if call.is_spend() else 0, (call.views[0] if len(call.views) == 1 else b"".join(call.views)).hex(), call.at,
        dictionary.basis_id(call), labels.place_of(call.labels), call.cost,
        usage.input, usage.output, usage.cache_read, usage.cache_write, usage.reasoning, call.ids,
    ]  # fmt: skip
    is_plain = call.kind == MODEL_CALL and call.requests == 1 and call.claim is None and call.view_runs is None
    if not is_plain or usage.details is not None or call.overrides:
        rare: dict[str, object] = {
            "kind": call.kind or None,
            "calls": None if call.requests == 1 else call.requests,
            "details": usage.details,
            "claim": call.claim,
            "ours": call.ours,
            "runs": None if call.view_runs is None else b"".join(call.view_runs).hex(),
            "overrides": labels.place_of(call.overrides) if call.overrides else None,
        }
        row.append({name: value for name, value in rare.items() if value is not None})
    return row


def encode_marks(entries: list[Call]) -> str:
    return "".join([CURRENT if call.is_current else REVERSED for call in entries])


def encode_counting(entries: list[Call]) -> bytes:
    """What the counters have had of each."""
    out = BytesWriter()
    for call in entries:
        counted = call.counted
        write_number(out, (call.series + 1) << 1 | (0 if counted is None else 1))
        if counted is not None:
            for value in counted.values():
                write_number(out, value)
    return out.getvalue()


def _split(text: str, size: int) -> list[bytes]:
    data = bytes.fromhex(text)
    return [data] if len(data) == size else [data[first : first + size] for first in range(0, len(data), size)]


def decode_entries(
    text: str, marks: str, counting: bytes, run: bytes, labels: list[Labels], dictionary: Dictionary, part: int
) -> list[Call]:
    entries: list[Call] = []
    reader = Reader(counting)
    rows: list[list[Any]] = from_json(text)
    for row in rows:
        basis = dictionary.basis(row[BASIS])
        usage = Usage(row[INPUT], row[OUTPUT], row[CACHE_READ], row[CACHE_WRITE], row[REASONING])
        call = Call(
            run, _split(row[VIEWS], 8), row[AT], labels[row[LABELS]], basis.emitters, usage, basis.failed, basis.sampled, None,
            row[COST], None, basis.terms, 1, tuple(row[IDS]),
        )  # fmt: skip
        call.price_revision, call.lookup_revision = basis.price_revision, basis.lookup_revision
        call.sign, call.part, call.is_current = row[SIGN] or 1, part, marks[len(entries)] == CURRENT
        if len(row) > RARE:
            _read_rare(row[RARE], call, usage, labels)
        if usage == NO_USAGE:
            call.usage = None
        state = reader.number()
        call.series = (state >> 1) - 1
        if state & 1:
            call.counted = sums_from([reader.number() for _ in SUMS])
        entries.append(call)
    return entries


def _read_rare(rare: dict[str, Any], call: Call, usage: Usage, labels: list[Labels]) -> None:
    call.kind = rare.get("kind", MODEL_CALL)
    call.requests = rare.get("calls", 1)
    call.ours = rare.get("ours")
    usage.details = rare.get("details")
    if "claim" in rare:
        call.claim = Claim(*rare["claim"])
    if "runs" in rare:
        call.view_runs = _split(rare["runs"], 16)
    if "overrides" in rare:
        call.overrides = labels[rare["overrides"]]
