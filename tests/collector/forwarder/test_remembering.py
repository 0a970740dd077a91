"""What the forwarder takes from the log, and how long it remembers what it has sent."""

import time

from spantally_collector.forwarder.log_follower import stop_following
from support.forwarding import RUN, Forwarding
from support.telemetry import NOON, call, joined, span

DAY = 86_400


def many(first, last, **more):
    return joined(*(call(f"call{number}", "root", 100 + number, start=2 * number, **more) for number in range(first, last)))


def test_a_long_run_has_each_span_and_each_owner_once(tmp_path):
    service = Forwarding(tmp_path)
    for first in range(0, 900, 300):
        service.send(many(first, first + 300)).wait(10)
    twin = call("twin", "call7", 107, scope="inner", start=14)
    service.restart().send(many(0, 900), twin, span("root")).settle()
    found = service.named()
    assert len(found) == 902 and found["twin"].tokens is None
    total = service.ledger()["input"]
    assert sum(one.tokens or 0 for one in found.values()) == found["root"][RUN + "input_tokens"] == total
    assert found["root"][RUN + "calls"] == 900


def test_imported_history_is_not_forwarded(tmp_path):
    service = Forwarding(tmp_path).import_(call("old", "root"), call("older", trace="u"))
    assert service.settle().ledger()["calls"] == 2 and service.spans() == []


def test_a_summary_has_what_was_imported_after_its_run_was_resolved(tmp_path):
    service = Forwarding(tmp_path).send(joined(call("a", "root"), span("root"))).catch_up()
    found = service.import_(call("b", "root", 200, start=5)).release().wait(10).named()
    assert found.keys() == {"a", "root"} and found["root"][RUN + "input_tokens"] == 300


def test_a_run_without_calls_is_forgotten_and_one_with_calls_is_not(tmp_path):
    service = Forwarding(tmp_path)
    requests = span("idle", trace="u"), joined(call("a", "root"), span("root"))
    service.send(*requests).settle().apply_retention()
    assert len(service.send(*requests).settle().spans()) == 3
    service.wait(3 * DAY).apply_retention().send(*requests).settle()
    assert sorted(one.name for one in service.spans()) == ["a", "idle", "idle", "root"]


def test_what_was_sent_goes_with_retention(tmp_path):
    service = Forwarding(tmp_path, ledger={"retention": "7d"})
    long_ago = min(time.time(), service.now) - NOON - 30 * DAY
    old = joined(*(call(number, "root", 100 + number, start=long_ago + 2 * number) for number in range(300)))
    service.send(old, call("new", trace="u", start=service.now - NOON)).settle()
    assert service.rows_in("sent") == 2 and service.rows_in("sent_spans") == 301
    service.wait(3 * DAY).apply_retention()
    assert service.ledger()["calls"] == 1 and service.rows_in("sent") == 1 and service.rows_in("sent_spans") == 0


def test_without_forward_the_log_is_not_held_back(tmp_path):
    service = Forwarding(tmp_path).send(call("a")).catch_up()
    ledger = service.pipeline.ledger
    assert ledger.followed_up_to() < ledger.last_part()
    stop_following(ledger)
    assert ledger.followed_up_to() == ledger.last_part()


def test_a_fault_in_one_run_stops_neither_the_accounting_nor_other_runs(tmp_path):
    service = Forwarding(tmp_path).send(span("first", "root")).wait(10)
    (state,) = service.database.execute("SELECT state FROM sent").fetchone()
    service.database.execute("UPDATE sent SET state = x'c1'")
    service.send(call("a", "root"), call("b", trace="u")).wait(10)
    assert service.counted()["calls"] == 2 and service.named().keys() == {"first", "b"} and "task_failed" in service.causes()

    service.database.execute("UPDATE sent SET state = ? WHERE state = x'c1'", (state,))
    assert service.settle().named().keys() == {"first", "b", "a", "spantally.run"}


def test_a_large_request_leaves_in_parts_that_a_grpc_server_takes(tmp_path):
    prompt = {"input.value": "lorem ipsum " * 2000}
    service = Forwarding(tmp_path).send(joined(many(0, 300, attributes=prompt), span("root"))).wait(10)
    assert len(service.bodies) > 5 and max(map(len, service.bodies)) < 4 << 20
    assert len(service.named()) == 301 and service.named()["root"][RUN + "calls"] == 300
