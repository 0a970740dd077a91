import json
from decimal import Decimal
from pathlib import Path

import pytest

from spantally import UsageError, read_usage, spend_of
from support.telemetry import span

RAW = json.loads((Path(__file__).parents[2] / "data" / "raw-usage.json").read_text())
COUNTS = {"input_tokens": 1000, "output_tokens": 100}


def present(values):
    return {name: value for name, value in values.items() if value is not None}


@pytest.mark.parametrize("entry", RAW, ids=lambda entry: entry["harness"])
def test_recorded_usage_objects(entry):
    report = read_usage(entry["raw"])
    if entry["expected"] is None:
        assert report.usage is None and report.context_used == entry["raw"].get("used")
    else:
        expected = present(entry["expected"])
        assert {name: getattr(report.usage, name) or 0 for name in expected} == expected
    assert read_usage(json.loads(json.dumps(report.to_dict()))) == report


@pytest.mark.parametrize(
    "raw",
    [
        {"prompt_tokens": 100, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 60}},
        {"input_tokens": 100, "output_tokens": 30, "input_tokens_details": {"cached_tokens": 60}},
        {"input_tokens": 40, "output_tokens": 30, "cache_read_input_tokens": 60},
        {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 20, "cachedContentTokenCount": 60},
        {"inputTokens": 40, "outputTokens": 30, "cacheReadInputTokens": 60},
    ],
    ids=["openai-chat", "openai-responses", "anthropic", "gemini", "bedrock"],
)
def test_vendors_usage_gives_attributes_that_are_read_back_alike(raw):
    report = read_usage(raw, model="gpt-4o")
    (record,) = spend_of(span("a", None, report.attributes()))
    assert (record.usage.input, record.usage.output, record.usage.cache_read) == (100, 30, 60)
    assert report.to_ai_sdk() == {"inputTokens": 100, "outputTokens": 30, "totalTokens": 130}


def test_partial_updates_merge_and_a_final_figure_wins():
    start = read_usage({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1}, final=False)
    merged = start.merge(read_usage({"output_tokens": 30})).merge(read_usage({"output_tokens": 7}, final=False))
    assert (merged.usage.input, merged.usage.output, merged.final) == (100, 30, True)


def test_a_sessions_cost_becomes_a_turns_growth():
    first, second = (read_usage({"used": 9, "size": 99, "cost": {"amount": amount, "currency": "USD"}}) for amount in (0.25, 1))
    assert (second.covers, second.usage, second.since(first).cost.amount) == ("session", None, Decimal("0.75"))


def test_the_old_shape_a_newer_version_and_unregistered_buckets():
    old = read_usage({"input": 5, "output": 7, "total": 12, "cost": 0.1})
    assert (old.exclusive, old.cache_known, old.usage.total) == (True, False, 12)
    with pytest.raises(UsageError, match="schema version 2"):
        read_usage({"schema_version": 2, "tokens": {}})
    kept = read_usage({"schema_version": 1, "tokens": {"input": 5, "telepathy": 900}})
    assert (kept.extra, kept.usage.total) == ({"telepathy": 900}, 5)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ({"service_tier": "flex", "usage": {"prompt_tokens": 1}}, ("flex", None, None)),
        ({"usage": COUNTS | {"service_tier": "batch", "speed": "fast", "inference_geo": "us"}}, ("batch", "fast", "us")),
        ({"usageMetadata": {"promptTokenCount": 1, "trafficType": "ON_DEMAND_FLEX"}}, ("ON_DEMAND_FLEX", None, None)),
        (
            {"usage": {"inputTokens": 1}, "serviceTier": {"type": "priority"}, "performanceConfig": {"latency": "optimized"}},
            ("priority", "optimized", None),
        ),
    ],
    ids=["openai", "anthropic", "vertex", "bedrock"],
)
def test_what_moves_a_price_is_kept(raw, expected):
    report = read_usage(raw)
    for kept in report, read_usage(report.to_dict()), report.merge(read_usage({"output_tokens": 3}, covers=report.covers)):
        assert (kept.tier, kept.speed, kept.region) == expected


@pytest.mark.parametrize(
    ("raw", "cost"),
    [
        ({"model": "gpt-4o", "service_tier": "priority", "usage": COUNTS}, "0.00595"),
        (
            {
                "model": "gpt-4o",
                "usage": COUNTS,
                "output": [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")],
            },
            "0.0235",
        ),
        (
            {
                "model": "claude-sonnet-4-6",
                "usage": COUNTS | {"iterations": [COUNTS | {"type": kind} for kind in ("compaction", "message")]},
            },
            "0.009",
        ),
        ({"prompt_tokens": 1, "cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, "2.1"),
        ({"model": "gpt-4o", "usage": {"prompt_tokens": 1000, "cost": 0, "is_byok": True}}, "0.0025"),
        ({"model": "claude-opus-5", "usage": COUNTS | {"speed": "fast"}}, "0.015"),
        ({"model": "whisper-1", "usage": {"type": "duration", "seconds": 3.5}}, "0.00035"),
        ({"model": "gpt-realtime", "usage": COUNTS | {"input_token_details": {"audio_tokens": 500}}}, "0.0196"),
    ],
    ids=["tier", "searches", "compaction", "own-key", "own-key-without-its-cost", "speed", "seconds", "audio"],
)
def test_its_attributes_are_priced_as_the_call_is_billed(raw, cost):
    (record,) = spend_of(span("a", None, read_usage(raw).attributes()))
    assert record.cost.amount == Decimal(cost)


def test_seconds_keep_their_fractions():
    report = read_usage({"usage": {"type": "duration", "seconds": 3.5}})
    assert report.usage.details == {"input_audio_seconds": 3.5} and read_usage(report.to_dict()) == report
