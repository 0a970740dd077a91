"""Records that stand for those which format 1 had forgotten, so that a replay or a late twin finds what was counted."""

from hashlib import blake2b
from typing import Final

from spantally.matching.pairing import MAX_VIEWS
from spantally.model.call import HISTORY, Call
from spantally.model.record import (
    AGENT,
    CALL,
    EVENT,
    FAILED,
    IMPORTED,
    NO_LABELS,
    PLAIN,
    RESTATED,
    SAMPLED,
    UNLABELLED,
    Labels,
    LabelSet,
    Origin,
    Record,
    View,
)
from spantally_collector.store.migrations.format1.structs import OldRun, context_of

DIALECT: Final = "restated"
# Where ids are compared, as between two roots or two running totals, a real one comes before these.
ROOT_ID: Final = b"\xff" * 8
CONTEXT_ID: Final = b"\xff" * 7 + b"\xfe"
TOTAL_PREFIX: Final = b"\xff\xfe"
# No record has this id. A call below a missing span may lie below any aggregate of its time.
GONE: Final = b"\xff" * 7 + b"\xfd"
NOWHERE: Final = Origin(0, NO_LABELS)


def placeholder(run: bytes, span: bytes, at: int) -> Record:
    """It only holds an id. Its time tells retention when to drop it."""
    return Record(run, span, GONE, PLAIN, RESTATED, UNLABELLED, NOWHERE, at / 1e9, at, at)


def views_of(call: Call, labels: Labels, origin: Origin) -> list[Record]:
    """One for each of its ids, nested, and all in its own run. Resolved again, they give the same row."""
    flags = RESTATED | FAILED * call.failed | SAMPLED * call.sampled | IMPORTED * (call.series == HISTORY)
    if len(call.views) == 1 and ":" in call.emitters:
        flags |= EVENT  # so that it is also known by its emitter and its time
    spans = call.views[:MAX_VIEWS]
    emitters = call.emitters.split(" + ", len(spans) - 1)
    role = CALL if call.requests else AGENT
    records, parent = [], GONE
    for place, span in enumerate(spans):
        view = View(emitters[place % len(emitters)], DIALECT, call.terms.route, call.usage, (), call.claim)
        records.append(
            Record(call.run, span, parent, role, flags, LabelSet(labels), origin, call.at / 1e9, call.at, call.at, view)
        )
        parent = span
    return records


def ending_of(old: OldRun) -> list[Record]:
    """How a run ended, and how full its context was."""
    if not old.ended and old.context is None:
        return []
    record = placeholder(old.key, ROOT_ID if old.ended else CONTEXT_ID, old.last_at)
    record.context = context_of(old.context)
    if old.ended:
        record.parent = b""
        record.flags |= FAILED * (old.ended == "error")
    return [record]


def running_total(run: bytes, series: bytes, at: int, view: View) -> Record:
    record = placeholder(run, TOTAL_PREFIX + blake2b(series + at.to_bytes(8), digest_size=6).digest(), at)
    record.role, record.view = AGENT, view
    view.ids = (series.hex(),)  # see accounting/running_totals.py
    return record
