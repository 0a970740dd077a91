"""The ledger is a function of the records, whatever their order, batching, repetition or restarts."""

import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

import spantally
from support.harness import CASES, CORPUS, load_case, split
from support.inside import Inside
from support.telemetry import agent, call, event, span, tool, usage

SMALL_CASES = [case for case in CASES if (CORPUS / case / "otlp.jsonl.gz").stat().st_size < 12_000]


@cache
def recorded(case):
    return split(load_case(CORPUS / case)[0])


@st.composite
def made_up(draw):
    """Few values for everything, so that twins, near misses, broken chains and cycles are common."""
    size = draw(st.integers(1, 9))
    requests = []
    for name in range(1, size + 1):
        parent, tokens = draw(st.integers(0, size + 1)), draw(st.sampled_from([100, 100, 200, None]))
        start = draw(st.integers(0, 3))
        place = {"trace": draw(st.sampled_from("ttu")), "start": start, "end": start + draw(st.integers(1, 3)) + name / 100}
        place |= {"scope": draw(st.sampled_from("xyz")), "failed": draw(st.integers(0, 5)) == 0}
        labels = {
            "tenant.id": draw(st.sampled_from([None, None, "a", "b"])),
            "gen_ai.response.id": draw(st.sampled_from([None, None, "i"])),
        }
        kinds = [
            call(name, parent, tokens, labels, cached=draw(st.sampled_from([None, 50])), **place),
            agent(name, parent, tokens, labels, **place),
            span(name, parent, labels, **place),
            tool(name, parent, **place),
            event(usage(tokens), time=place["end"], trace=draw(st.sampled_from([None, "t"])), points_at=parent),
        ]
        requests.append(kinds[draw(st.sampled_from([0, 0, 0, 0, 1, 2, 3, 4]))])
    return requests


def check(requests, data, pauses):
    with tempfile.TemporaryDirectory() as folder:
        plain = Inside(Path(folder) / "plain").send(*requests).settle()
        assert plain.counted() == plain.ledger() == plain.rolled_up()

        mixed = Inside(Path(folder) / "mixed")
        again = data.draw(st.lists(st.sampled_from(requests), max_size=3))
        order = data.draw(st.permutations(requests + again))
        breaks = data.draw(st.dictionaries(st.integers(0, len(order)), st.sampled_from(pauses), max_size=6))
        for place, request in enumerate(order):
            mixed.send(request)
            if place in breaks:
                mixed.wait(breaks[place]) if breaks[place] else mixed.restart()
        mixed.settle()

        assert mixed.rows() == plain.rows()
        assert mixed.rolled_up() == plain.ledger()
        excess = mixed.gauge("excess")
        assert {name: amount - excess[name] for name, amount in mixed.counted().items()} == plain.ledger()
        assert not any(mixed.gauge("pending").values())
        return excess


@settings(max_examples=60)
@given(st.sampled_from(SMALL_CASES), st.data())
def test_recorded_telemetry_within_the_grace_gives_counters_equal_to_the_ledger(case, data):
    assert not any(check(recorded(case), data, pauses=[0, 1]).values())


@settings(max_examples=60)
@given(st.sampled_from(SMALL_CASES), st.data())
def test_recorded_telemetry_with_late_records(case, data):
    assert min(check(recorded(case), data, pauses=[0, 16]).values()) >= 0


@settings(max_examples=250)
@given(made_up(), st.data())
def test_made_up_telemetry_with_late_records(requests, data):
    assert min(check(requests, data, pauses=[0, 16, 16]).values()) >= 0


@settings(max_examples=250)
@given(made_up())
def test_the_shortcuts_for_arrivals_and_for_large_runs_change_no_call(requests):
    def found(calls):
        return sorted((call.run, call.views, call.amounts(), call.dimension("tenant")) for call in calls)

    plain = found(record._call for record in spantally.spend_of(requests))
    with tempfile.TemporaryDirectory() as folder, patch("spantally.matching.within_run.FEW_VIEWS", 0):
        assert found(Inside(Path(folder)).send(*requests).settle().calls()) == plain
