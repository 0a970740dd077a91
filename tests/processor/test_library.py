"""The public import."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import spantally
from spantally import Tracker, read_usage, spend_of, totals_by
from support.telemetry import call, usage

EUROS = {"gen_ai.usage.cost.amount": 1.5, "gen_ai.usage.cost.currency": "EUR"}


def present(attributes):
    return {key: value for key, value in attributes.items() if value is not None}


def traced(processor):
    provider = TracerProvider()
    provider.add_span_processor(processor)
    return provider


def test_spend_of_sdk_spans():
    provider = traced(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    with provider.get_tracer("app").start_as_current_span("run", attributes={"tenant.id": "acme", "tags": ["a", "b"]}):
        for tokens in (2000, 1000):
            counts = present(usage(tokens, 100, cached=tokens // 2))
            outer, inner = (provider.get_tracer(name).start_as_current_span("chat", attributes=counts) for name in "xy")
            with outer, inner:
                pass
    records = spend_of(exporter.get_finished_spans())
    assert [record.usage.input for record in records] == [2000, 1000]
    assert "agent" in records[0].attribution.unknowns and "tenant" not in records[0].attribution.unknowns
    totals = totals_by(records, "tenant")[("acme",)]
    assert (totals.calls, totals.cost, totals.hit_ratio, totals.provenance) == (2, Decimal("0.007625"), 0.5, "catalog")


def test_no_cache_data_is_not_a_ratio_of_zero():
    records = spend_of([call("a", None, 100, {"tenant.id": "silent"}), call("b", None, 200, {"tenant.id": "missed"}, cached=0)])
    totals = totals_by(records, "tenant")
    assert (totals["silent",].measured, totals["silent",].hit_ratio) == (False, None)
    assert (totals["missed",].measured, totals["missed",].hit_ratio) == (True, 0)


def test_totals_refuse_an_unknown_dimension_and_two_currencies():
    records = spend_of([call("a"), call("b", None, 200, EUROS)])
    with pytest.raises(ValueError, match=r"'tennant' is not a dimension.*tenant"):
        totals_by(records, "tennant")
    with pytest.raises(spantally.MixedCurrencies, match="EUR"):
        totals_by(records, "tenant")
    assert totals_by(records, "currency")["EUR",].cost == Decimal("1.5")


def test_spend_of_says_what_it_cannot_read():
    with pytest.raises(spantally.MalformedRequest):
        spend_of(b"hello")
    with pytest.raises(TypeError, match="not int"):
        spend_of([1])


def test_the_library_loads_no_server():
    code = f"import sys, spantally; spantally.spend_of({call('a')!r}); spantally.Tracker(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "spantally.accounting.engine" in loaded and not {"grpc", "aiohttp", "sqlite3", "spantally_collector"} & set(loaded)


def test_the_tracker_merges_twins_and_names_a_turn_by_either_span():
    tracker = Tracker()
    provider, counts = traced(spantally.TrackingProcessor(tracker)), present(usage(1000, 100))
    with provider.get_tracer("app").start_as_current_span("run") as root:
        with provider.get_tracer("x").start_as_current_span("chat", attributes=counts) as outer:
            inner = provider.get_tracer("y").start_span("chat", attributes=counts)
            inner.end()
        provider.get_tracer("y").start_span("chat", attributes=present(usage(5, 5, "house", "own"))).end()
        for turn in (outer, inner):
            context = tracker.context(root.context.trace_id, turn.context.span_id)
            assert (context["trace_cumulative_tokens"], context["span_cumulative_tokens"]) == (1110, 1100)
            assert (context["trace_cumulative_cost_usd_micros"], context["trace_cumulative_unpriced_calls"]) == (3500, 1)
    tracker.end_trace(root.context.trace_id)
    assert not tracker.context(root.context.trace_id)["trace_seen"]


def test_the_tracker_drops_the_least_recently_used_trace():
    tracker, report = Tracker(most_traces=2), read_usage({"prompt_tokens": 1, "completion_tokens": 1})
    for trace in (1, 2):
        tracker.add_usage(trace, report)
    tracker.context(1)
    tracker.add_usage(3, report)
    assert [tracker.context(trace)["trace_seen"] for trace in (1, 2, 3)] == [True, False, True]


def test_the_tracker_is_safe_between_threads():
    tracker, report = Tracker(), read_usage({"prompt_tokens": 3, "completion_tokens": 2}, model="gpt-4o")

    def work(number):
        tracker.add_usage(1 + number % 4, report)
        tracker.context(1 + number % 4)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(400)))
    assert [tracker.context(trace)["trace_cumulative_tokens"] for trace in (1, 2, 3, 4)] == [500] * 4


def test_a_cedar_policy_stops_the_loop_at_five_dollars():
    example = Path(__file__).parents[2] / "examples" / "cedar_budget.py"
    lines = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[-2:] == ["turn 7: allowed at $4.50", "turn 8: denied at $5.25"]
