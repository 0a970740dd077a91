"""Whatever the order, the batching and the kills, a backend that sums spans agrees with the ledger."""

import os
import random
from collections import Counter

import pytest

from spantally.model.money import NANOS
from support.forwarding import RUN, Forwarding
from support.inside import summed, tiny_limits
from support.made_up import DIALECTS, made_up
from support.telemetry import joined, span

SEEDS = range(int(os.environ.get("SPANTALLY_TEST_SEEDS", 60)))
GRACE = 10
ON_OWNERS = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cache_read": "gen_ai.usage.cache_read.input_tokens",
}


def deliver(folder, seed, seconds):
    """Over that many seconds, among other traffic. The accounting and the forwarder each take their turns at random."""
    pick = random.Random(seed)
    requests = [request for request in made_up(seed) if "resourceSpans" in request]
    service = Forwarding(folder, pick.choice([None, tiny_limits()]), dialects=DIALECTS, runs={"grace": f"{GRACE}s"})
    deliveries = requests + pick.sample(requests, len(requests) // 3)
    pick.shuffle(deliveries)

    def pass_time(gap):
        service.now += gap
        turns = [service.release, lambda: service.wait(0), service.catch_up, service.restart, other_traffic]
        for turn in pick.choices(turns, [3, 3, 2, 0.5, 2], k=pick.randint(0, 3)):
            turn()

    def other_traffic():
        service.send(span(service.now, "absent", trace="other"))

    longest_gap = seconds / (len(deliveries) + 1)
    while deliveries:
        size = pick.choice([1, 1, 2, 5])
        service.send(joined(*deliveries[:size]))
        del deliveries[:size]
        pass_time(pick.uniform(0, longest_gap))
    for _ in range(12):
        pass_time(pick.uniform(0, GRACE / 2))
    service.settle().restart().send(*requests).settle()
    return service, requests


def check_each_span_and_summary_once(service, requests):
    spans = service.spans()
    copies = Counter((one.trace.hex(), one.message.span_id.hex()) for one in spans)
    sent = [request["resourceSpans"][0]["scopeSpans"][0]["spans"][0] for request in requests]
    assert set(copies.values()) <= {1} and {(one["traceId"], one["spanId"]) for one in sent} <= copies.keys()
    summaries = Counter((one.trace, one[RUN + "finality"]) for one in spans if RUN + "finality" in one)
    assert set(summaries.values()) <= {1}
    assert {call.run for call in service.calls()} <= {trace for trace, _ in summaries}
    assert not any(one.message.parent_span_id for one in spans if one.get(RUN + "finality") == "final")
    assert service.rows_in("held", "deferred", "summary_timers") == 0
    assert not {"task_failed", "forward_failed"} & service.causes().keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_within_the_grace_the_spans_and_the_summaries_add_up_to_the_ledger(tmp_path, seed):
    service, requests = deliver(tmp_path, seed, GRACE)
    check_each_span_and_summary_once(service, requests)
    spans, ledger = service.spans(), service.ledger()
    assert {name: sum(one.get(key, 0) for one in spans) for name, key in ON_OWNERS.items()} == {
        name: ledger[name] for name in ON_OWNERS
    }
    assert sum(round(one.get("spantally.cost", 0) * NANOS) for one in spans) == ledger["cost"]
    for summary in [one for one in spans if RUN + "finality" in one]:
        own = summed(call.sums() for call in service.calls() if call.run == summary.trace)
        found = summary[RUN + "calls"], summary[RUN + "input_tokens"], round(summary[RUN + "cost"] * NANOS)
        assert found == (own["calls"], own["input"], own["cost"])


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_however_late_each_span_leaves_once_and_a_run_has_one_final_summary(tmp_path, seed):
    check_each_span_and_summary_once(*deliver(tmp_path, seed, [10 * GRACE, 20_000][seed // 2 % 2]))
