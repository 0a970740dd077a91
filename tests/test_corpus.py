"""Recorded telemetry with its right answers, through the library and through a running service."""

import json
from collections import Counter
from decimal import Decimal

import pytest

import spantally
from support.harness import CASES, CORPUS, load_case, retag, to_protobuf
from support.outside import Service

BUCKETS = ("input", "cache_read", "cache_write", "output", "reasoning")


@pytest.mark.parametrize("encode", [to_protobuf, json.dumps], ids=["protobuf", "json"])
@pytest.mark.parametrize("case", CASES)
def test_each_call_counts_once(case, encode):
    requests, truth = load_case(CORPUS / case)
    records = spantally.spend_of([encode(request) for request in requests])
    totals = spantally.totals_by(records, "currency").values()

    found = {name: sum(getattr(total, f"{name}_tokens") for total in totals) for name in BUCKETS}
    found |= {name: sum(getattr(total, name) for total in totals) for name in ("calls", "failed_calls")}
    expected = {name: value for name, value in truth["expected"].items() if value is not None}
    assert {name: found[name] for name in expected} == expected

    by_agent = Counter()
    for record in records:
        by_agent[record.attribution.agent] += record.usage.input or 0
    assert (truth.get("input_by_agent") or {}).items() <= by_agent.items()
    if (cost := truth.get("expected_cost_usd")) is not None:
        assert abs(sum(record.cost.amount for record in records) - Decimal(str(cost))) < Decimal("1e-7")


def test_the_report_agrees_with_the_counters_on_the_whole_corpus(tmp_path):
    config = {"attribution": {"tenant": ["conformance.tenant"]}, "metrics": {"allow": {"tenant": CASES}}}
    runs = {"grace": "2s", "remote_wait": "3s", "max_wait": "3s"}
    with Service(tmp_path, runs=runs, **config) as service:
        for case in CASES:
            requests, truth = load_case(CORPUS / case)
            service.send(*retag(requests, case), transport=truth["transport"])
        samples = service.settled_samples()
        rows = service.json("report", "--by", "tenant")

    counted, reported = Counter(), Counter()
    for sample in samples:
        counted[sample.labels.get("tenant"), sample.name] += sample.value
    for row in rows:
        for name in ("calls", "cost", *(f"{bucket}_tokens" for bucket in BUCKETS)):
            reported[row["tenant"], f"spantally_{name}_total"] += float(row[name])
    assert len({row["tenant"] for row in rows}) >= len(CASES) - 2  # a few cases have no calls
    assert {key: counted[key] for key in reported} == pytest.approx(reported)


def test_tenants_whose_mock_servers_gave_the_same_ids_keep_their_own_calls():
    cases = {case: load_case(CORPUS / case) for case in CASES if case.startswith("fw-")}
    requests = [to_protobuf(one) for case, (recorded, _) in cases.items() for one in retag(recorded, case)]
    records = spantally.spend_of(requests, spantally.Settings(attribution={"tenant": ["conformance.tenant"]}))
    found = {tenant: total.input_tokens for (tenant,), total in spantally.totals_by(records, "tenant").items()}
    assert found == {case: truth["expected"]["input"] or 0 for case, (_, truth) in cases.items()}
