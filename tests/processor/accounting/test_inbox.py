"""Records wait encoded, and come back as they were."""

import pytest

from spantally.accounting.inbox import Inbox
from spantally.encoding.names import MemoryNames
from spantally.model.keys import hash_of
from spantally.model.record import CALL, Context, LabelSet, Origin, Record, View
from spantally.model.route import Claim, Route
from spantally.model.usage import Usage

SHOP = Origin(1, {"service": "shop"})
A, B, C = (bytes([number]) * 16 for number in (1, 2, 3))


def record(run, labels=None, arrived=1.0, ids=(), origin=SHOP):
    view = View("emitter", "dialect", Route("openai", "gpt-4o"), Usage(5, 2), ids)
    return Record(run, b"its span", b"", CALL, 0, LabelSet(labels or {}), origin, arrived, 1, 2, view)


def inbox_of(*records, step_records=100):
    inbox = Inbox(MemoryNames())
    for one in records:
        inbox.add(one, step_records)
    return inbox


@pytest.mark.parametrize("amount", [0, 127, 128, 2**56 - 1, 2**56, 2**62, 2**70 + 1])
def test_all_of_a_record_comes_back(amount):
    sent = record(A, {"user": 'a "b" \0 é'}, 1_800_000_000.123, ("one", "two"), Origin(2**63 - 1, {"service": "x"}, "pod", 9))
    sent.parent, sent.context, sent.view.claim = b"a parent", Context(3, None, "m"), Claim(amount, "USD", "reported", "row")
    sent.view.usage = Usage(0, None, 10**9, details={"audio_seconds": 1.5})
    inbox = inbox_of(record(A), sent)
    _, back = inbox.decode(inbox.runs[A])
    for one, other, names in (
        (sent, back, "run id parent role flags labels arrived start end"),
        (sent.origin, back.origin, "process labels host reading"),
        (sent.view, back.view, "emitter dialect route usage ids claim"),
        (sent.context, back.context, "used window model"),
    ):
        assert [getattr(other, name) for name in names.split()] == [getattr(one, name) for name in names.split()]


def test_a_large_run_is_taken_in_steps_and_keeps_its_turn():
    inbox = inbox_of(record(A, arrived=1), record(A, arrived=2), record(B, arrived=3), record(A, arrived=4), step_records=2)
    assert inbox.has_later(A) and len(inbox.decode(inbox.runs[A])) == 2
    inbox.remove([A])
    assert (list(inbox.runs), inbox.has_later(A), inbox.size, inbox.views, inbox.oldest()) == ([B, A], False, 2, 2, 3)


def test_runs_that_share_an_id_are_found_for_as_long_as_they_wait():
    inbox = inbox_of(record(C, arrived=1), record(A, arrived=2, ids=("id",)))
    inbox.remove([C])
    assert (inbox.runs_with(hash_of("id"), True), inbox.runs_with(hash_of("id"), False)) == (None, [A])
    inbox.add(record(B, arrived=3, ids=("id",)), 100)
    assert inbox.runs_with(hash_of("id"), True) == [A, B]
    inbox.remove([A])
    assert inbox.runs_with(hash_of("id"), False) == [B]


def test_only_a_run_whose_records_all_name_another_tenant_cannot_bear_on_a_budget():
    bare = Origin(1, {})
    inbox = inbox_of(record(A, {"tenant": "acme"}), record(B, {"tenant": "acme2"}), record(C, {}, origin=bare))
    assert inbox.bearing_on("tenant", "acme", 0) == [A, C]
