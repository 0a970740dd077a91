"""Counts in a span's events and in a log record's body."""

import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from spantally import spend_of
from support.harness import to_protobuf
from support.inside import Inside
from support.reading import Reading
from support.telemetry import call, event, pairs, span, usage

ANSWER = {"id": "chatcmpl-1", "model": "gpt-4o", "usage": {"prompt_tokens": 100, "completion_tokens": 20}}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": any_value(item)} for key, item in value.items()]}}
    return pairs({"": value})[0]["value"]


def log(body, attributes=None, **more):
    request = event(attributes or {}, name="", **more)
    request["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0]["body"] = any_value(body)
    return request


def span_event(attributes, name="usage"):
    return {"name": name, "attributes": pairs(attributes)}


def counted(*requests):
    return [(one.attribution.model, one.usage.input, one.usage.output) for one in spend_of(requests)]


@pytest.mark.parametrize(
    "request_",
    [
        log(ANSWER),
        log(json.dumps(ANSWER)),
        log({"message": "done", "llm": {"model": "gpt-4o", "inputTokens": 100, "outputTokens": 20}}),
        log({"input_tokens": 100, "output_tokens": 20}, {"llm.model": "gpt-4o"}),
        call("a", None, None, events=[span_event({"prompt_tokens": 100, "completion_tokens": 20})]),
        call("a", None, None, events=[span_event({"usage": json.dumps(ANSWER["usage"])})]),
        call("a", None, None, events=[span_event({"tokens.in": 100, "tokens.out": 1}), span_event({"tokens.out": 20})]),
        span("handler", events=[span_event(usage(100, 20), "gen_ai.client.inference.operation.details")]),
    ],
)
def test_it_counts_once_however_often_it_comes(request_):
    assert counted(request_, request_) == [("gpt-4o", 100, 20)]


@pytest.mark.parametrize(
    "request_",
    [
        log("refreshed the token"),
        log({"input_tokens": 100, "output_tokens": 20}),
        log({"role": "tool", "content": ANSWER}),
        log({"model": "gpt-4o", "max_output_tokens": 20, "input_tokens": 100}),
        log(ANSWER, scope="com.anthropic.claude_code.events"),
        span("handler", events=[span_event({"input_tokens": 100, "output_tokens": 20})]),
    ],
)
def test_what_only_quotes_counts_is_no_call(request_):
    found = Reading(request_)
    assert (found.viewed, found.noted) == ([], [])


def test_a_logged_answer_is_its_spans_twin():
    assert counted(call("a", "r", 100, {"gen_ai.response.id": "chatcmpl-1"}, out=20), log(ANSWER, time=30)) == [
        ("gpt-4o", 100, 20)
    ]


def test_a_spans_own_counts_stand():
    assert counted(call("a", events=[span_event(usage(500))])) == [("gpt-4o", 100, 10)]


def test_an_event_takes_its_spans_labels(tmp_path):
    request = span("handler", None, {"tenant.id": "acme"}, events=[span_event(usage(100), "llm"), span_event(usage(200), "llm")])
    assert Inside(tmp_path, metrics={"allow": {"tenant": ["acme"]}}).send(request).settle().counted(tenant="acme")["input"] == 300


def test_a_corrupt_event_costs_only_itself():
    body = to_protobuf(call("a", None, None, events=[span_event({"tokens": "abcd"})]))
    assert counted(body.replace(b"\n\x06tokens", b"\n\x7ftokens")) == [("gpt-4o", None, None)]


def test_the_library_reads_an_sdk_spans_events():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with provider.get_tracer("app").start_as_current_span("handler") as handler:
        handler.add_event("llm", {"model": "gpt-4o", "input_tokens": 100, "output_tokens": 20})
    assert counted(*exporter.get_finished_spans()) == [("gpt-4o", 100, 20)]
