"""A key that a sender put in the wrong place reaches nothing that is stored or shown."""

import pytest

from spantally.extract.token_metrics import TokenTally
from spantally.problems import Cause, Problems
from support.harness import to_protobuf
from support.reading import Reading, read_span
from support.telemetry import call, event, pairs, usage

SECRET = "Ab3dE" * 8
KEY = f"sk-ant-api03-{SECRET}"


def kept(reading):
    views = [record.view for record in reading.viewed]
    parts = [[view.emitter, view.route, view.ids, view.claim] for view in views]
    parts += [[record.labels, record.origin.labels, record.origin.host] for record in reading.records]
    return repr([parts, reading.problems.counts, reading.problems.lookalikes]).lower()


@pytest.mark.parametrize(
    "key",
    [
        "gen_ai.request.model", "gen_ai.response.model", "gen_ai.provider.name", "server.address", "gen_ai.response.id",
        "openai.response.service_tier", "anthropic.response.speed", "inference_geo", "gen_ai.usage.cost.currency", "user.id",
    ],
)  # fmt: skip
def test_in_an_attribute(key):
    text = kept(read_span(usage(100, cached=500) | {"gen_ai.usage.cost": 1.0, key: KEY}))
    assert "credential-" in text and SECRET.lower() not in text


@pytest.mark.parametrize(
    "request_",
    [
        call("a", scope=KEY),
        call("a", service=KEY, resource={"host.name": KEY}),
        event(usage(100), name=KEY),
        event(usage(100) | {"event.name": KEY}),
        call("a", None, 100, {f"gen_ai.usage.ghp_{SECRET}.tokens": 7}),
        call("a", None, None, {"output.value": f'{{"id": "{KEY}", "model": "{KEY}", "usage": {{"input_tokens": 5}}}}'}),
    ],
)
def test_in_any_other_name(request_):
    text = kept(Reading(request_))
    assert "credential-" in text and SECRET.lower() not in text


def test_in_a_problems_detail():
    problems = Problems()
    for _ in range(2):
        problems.note(Cause("refused", "", ""), "listen.http", f"The backend said: bad key {KEY}, try again")
    (((_, _, detail), count),) = problems.counts.items()
    assert count == 2 and detail.startswith("The backend said: bad key credential-") and detail.endswith(", try again")


def test_in_the_source_of_a_metric():
    point = {"asInt": 5, "attributes": pairs({"type": "output"})}
    metric = {"name": "x.token.usage", "sum": {"dataPoints": [point], "aggregationTemporality": 1}}
    scoped = {"scope": {"name": KEY}, "metrics": [metric]}
    tally = TokenTally(0)
    tally.add(
        to_protobuf({"resourceMetrics": [{"resource": {"attributes": pairs({"service.name": KEY})}, "scopeMetrics": [scoped]}]})
    )
    assert tally.report()["sources"][0][2] == 5 and SECRET not in repr(tally.report())
