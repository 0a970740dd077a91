"""`spantally erase`."""

import gzip
import time

import pytest

from spantally_collector.maintenance.erase import erase_from_folder
from spantally_collector.store.database import Database
from spantally_collector.store.tombstones import ANY_SIZE, Tombstone, digest_of, tombstone_of
from support.inside import Inside, tiny_limits
from support.outside import Listener, Service, eventually
from support.telemetry import NOON, call, joined, span


def erase(inside, *tombstones):
    with Database(inside.folder, "write") as database:
        changed = erase_from_folder(database, tombstones)
        assert database.empty_log()
    inside.now += 0.1
    return changed


def stored_bytes(inside):
    return b"".join(file.read_bytes() for file in inside.folder.iterdir() if file.is_file())


def test_erase_removes_a_user_from_every_store_and_keeps_the_money(tmp_path):
    name = "ann.lee@example.org"
    root = span("root", None, {"user.id": name, "tenant.id": name})
    requests = [
        joined(root, call("a", "root", 100, {"session.id": f"{name}/7"})),
        call("b", None, 20, {"user.id": "bo"}, trace="u"),
    ]
    backend = Listener(lambda _: 503)
    with Service(tmp_path, forward={"endpoint": backend.url}, budgets={"track": ["user", "session", "tenant"]}) as service:
        service.send(*requests, span("idle", None, {"user.id": name}, trace="v"))
        service.api(f"budget?session={name}/7")
        eventually(lambda: backend.tries)
        before = service.json("report")
        assert name.encode() in service.stored_bytes()

        assert "changed in" in service.run("erase", "--user", name).stdout
        assert name.encode() not in service.stored_bytes()
        backend.answer = lambda _: 200
        eventually(lambda: backend.accepted)
        assert name.encode() not in gzip.decompress(backend.accepted[0].body)

        service.send(*requests)
        assert {row["user"]: row["input_tokens"] for row in service.api("report?by=user")} == {"erased": 100, "bo": 20}
        assert service.json("report") == before and name not in service.run("export").stdout
        assert name.encode() not in service.stored_bytes()


def test_a_request_just_after_an_erasure_is_stored_without_the_identity(inside):
    erase(inside, tombstone_of(("user", "ann.lee")))
    inside.send(call("a", None, 100, {"user.id": "ann.lee"}))
    assert b"ann.lee" not in stored_bytes(inside)
    assert [call.labels["user"] for call in inside.settle().calls()] == ["erased"]


@pytest.mark.parametrize("size", [len("customer-1"), ANY_SIZE])
@pytest.mark.parametrize(
    ("user", "session", "shown"),
    [
        ("customer-1", "customer-1:2", "erased"),
        ("customer-1", "ofcustomer-1", "erased"),
        (None, "chat/customer-1/2", "erased"),
        (None, "customer-123:2", "customer-123:2"),
        ("customer-1-b", "customer-1-b:2", "customer-1-b:2"),
        ("customer-1", "s-77", "s-77"),
    ],
)
def test_a_new_session_goes_only_if_it_is_named_after_the_erased_user(inside, size, user, session, shown):
    erase(inside, Tombstone(digest_of(("user", "customer-1")), size))
    inside.send(call("a", None, 100, {"user.id": user, "session.id": session})).settle()
    assert [call.labels["session"] for call in inside.calls()] == [shown]


def test_long_runs_reduced_days_and_stored_lookups_lose_the_name_and_keep_the_money(tmp_path):
    lookups = [{"dimension": "tenant", "from_dimension": "session", "values": {"s": "ann.lee"}}]
    inside = Inside(tmp_path, tiny_limits(), ledger={"retention": "30d"}, lookups=lookups)
    inside.now = time.time()
    today = inside.restart().now - NOON
    inside.send(call("old", None, 7, {"tenant.id": "ann.lee"}, trace="u", start=today - 40 * 86400))
    inside.send(*(call(number, "root", 10 + number, {"session.id": "s"}, start=today + 2 * number) for number in range(5)))
    before = inside.settle().apply_retention().reported()
    assert (len(inside.calls()), before["calls"]) == (5, 6)

    assert erase(inside, tombstone_of(("tenant", "ann.lee"))) == 5
    inside.restart(ledger={"retention": "30d"}).send(span("root", start=today, end=today + 20)).settle()
    assert b"ann.lee" not in stored_bytes(inside)
    assert inside.reported() == before
