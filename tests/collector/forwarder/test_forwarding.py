"""What the backend receives."""

import gzip
import json
import time

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.harness import CASES, CORPUS, attributes, load_case, records, retag, to_protobuf
from support.outside import Listener, Service, eventually
from support.telemetry import agent, call, event, joined, pairs, span, trace_id, usage
from support.wire import STOCK

RUN = "spantally.run."


class Backend(Listener):
    def bodies(self, signal="traces"):
        return [gzip.decompress(request.body) for request in list(self.accepted) if request.path == f"/v1/{signal}"]

    def spans(self):
        documents = [MessageToDict(ExportTraceServiceRequest.FromString(body)) for body in self.bodies()]
        return [one for document in documents for _, _, one in records(document)]

    def wait_for(self, count):
        """The attributes of that many spans, by name."""
        eventually(lambda: len(self.spans()) >= count)
        assert len(self.spans()) == count
        return {one["name"]: attributes(one) for one in self.spans()}


@pytest.fixture
def backend():
    return Backend()


@pytest.fixture
def forwarding(tmp_path, backend):
    return lambda forward=None, **config: Service(tmp_path, forward={"endpoint": backend.url, **(forward or {})}, **config)


def test_one_owner_one_summary_and_the_rest_as_it_was(forwarding, backend):
    links = [{"traceId": trace_id("x"), "spanId": "01" * 8}]
    root = span("root", None, {"tenant.id": "acme", "http.route": "/ask"}, end=9, links=links, events=[{"name": "note"}])
    requests = [
        call("inner", "outer", cached=60, start=1),
        call("outer", "planner", scope="x", end=3),
        agent("planner", "root", 100),
        root,
    ]
    with forwarding({"agenta": True}) as service:
        service.send(joined(*requests))
        found = backend.wait_for(4)
    owner = {"gen_ai.usage.input_tokens": "100", "spantally.uncached_input_tokens": "40", "spantally.tenant": "acme"}
    assert (
        owner | {"spantally.cost": 0.000275, "spantally.provenance": "catalog", "spantally.estimated": False}
    ).items() <= found["inner"].items()
    for repeat in ("outer", "planner"):
        assert (
            "gen_ai.usage.input_tokens" not in found[repeat]
            and found[repeat]["spantally.repeated.gen_ai.usage.input_tokens"] == "100"
        )
    summary = {
        "calls": "1",
        "input_tokens": "100",
        "cost": 0.000275,
        "finality": "final",
        "ended": "ok",
        "temporality": "cumulative",
    }
    assert {RUN + key: value for key, value in summary.items()}.items() <= found["root"].items()
    assert found["root"]["ag.metrics.acc.tokens.total"] == "110" and not any(key.startswith("gen_ai.") for key in found["root"])
    sent = next(one for one in backend.spans() if one["name"] == "root")
    assert (len(sent["links"]), sent["events"], sent["flags"], found["root"]["http.route"]) == (
        1,
        [{"name": "note"}],
        0x100,
        "/ask",
    )


def test_unknown_fields_logs_and_metrics_pass_through(forwarding, backend):
    unknown = b"\xfa\x3f\x06future"
    request = ExportTraceServiceRequest.FromString(to_protobuf(call("a")))
    request.resource_spans[0].scope_spans[0].spans[0].MergeFromString(unknown)
    log, metric = event(usage(5)), {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "queue", "gauge": {}}]}]}]}
    with forwarding() as service:
        service.request("http", "POST", "/v1/traces", request.SerializeToString(), {"Content-Type": "application/x-protobuf"})
        service.send(log, metric)
        eventually(lambda: backend.bodies() and backend.bodies("logs") and backend.bodies("metrics"))
    assert unknown in backend.bodies()[0]
    for signal, sent in (("logs", log), ("metrics", metric)):
        assert list(map(STOCK[signal].FromString, backend.bodies(signal))) == [STOCK[signal].FromString(to_protobuf(sent))]


def test_a_provisional_summary_then_its_final_then_a_replay_and_a_late_call(forwarding, backend):
    with forwarding() as service:
        service.send(call("a", "root"))
        provisional = backend.wait_for(2)["spantally.run"]
        assert (provisional[RUN + "finality"], provisional[RUN + "ended"]) == ("provisional", "never_seen")

        service.send(joined(call("b", "root", 200), span("root", failed=True)))
        final = backend.wait_for(4)["root"]
        assert (final[RUN + "finality"], final[RUN + "input_tokens"], final[RUN + "ended"]) == ("final", "300", "error")

        service.stop()
        service.crash_and_restart()
        service.send(joined(span("root", failed=True), call("b", "root", 200), call("late", "root", 400)))
        assert backend.wait_for(5)["late"]["gen_ai.usage.input_tokens"] == "400"
        assert (service.settled("input_tokens_total"), service.metric("problems_total", cause="late_calls")) == (700, 1)


def test_a_root_waits_for_its_aggregate_on_a_busy_service(forwarding, backend):
    with forwarding(runs={"grace": "1s"}) as service:
        service.send(joined(agent("planner", "root", 100), span("root")))
        deadline = time.monotonic() + 30
        while not (roots := [one for one in backend.spans() if one["name"] == "root"]) and time.monotonic() < deadline:
            service.send(span(time.monotonic_ns(), "absent", trace="another"))
            time.sleep(0.1)
    (summary,) = map(attributes, roots)
    assert (summary[RUN + "finality"], summary[RUN + "input_tokens"]) == ("final", "100")


def test_two_currencies_are_never_summed(forwarding, backend):
    euros = call("b", "root", 200, {"gen_ai.usage.cost.amount": 1.5, "gen_ai.usage.cost.currency": "EUR"})
    with forwarding() as service:
        service.send(joined(call("a", "root"), euros, span("root")))
        root = backend.wait_for(3)["root"]
    assert RUN + "cost" not in root and root[RUN + "currency"] == root[RUN + "provenance"] == "mixed"
    assert (root[RUN + "cost_by_currency.EUR"], root[RUN + "cost_by_currency.USD"]) == (1.5, 0.00035)
    assert [entry["provenance"] for entry in json.loads(root[RUN + "by_provenance"])] == ["catalog", "harness"]


def test_a_secret_is_found_neither_downstream_nor_on_disk(forwarding, backend):
    secrets = [
        "ann@example.org",
        "sk-proj-" + "A1b2" * 8,
        "eyJhbGciOi.eyJzdWIiOi.c2lnbmF0dXJl",
        "deadbeef" * 5,
        "tok.en-123456",
        "ORDER-77",
    ]
    text = "mail {} key {} jwt {} hash {} Bearer {} {}".format(*secrets)
    metadata = json.dumps({"tenant": "billing@acme.example", "note": secrets[0]})
    labels = {
        "input.value": text,
        "metadata": metadata,
        "user.id": "bo@example.org",
        "api.key": "plainkey1",
        "session.id": secrets[1],
    }
    leaky = call("a", None, 100, labels, events=[{"name": "e", "attributes": pairs({"said": text})}], status={"message": text})
    log = event({"said": text}, name="chat")
    next(records(log))[2]["body"] = {"stringValue": text}
    lookups = [{"dimension": "account", "from_attribute": "api.key", "values": {"plainkey1": "research"}}]
    backend.answer = lambda _: 503
    with forwarding(redaction={"patterns": [r"ORDER-\d+"]}, lookups=lookups) as service:
        service.send(leaky, log)
        on_disk = eventually(lambda: backend.tries and service.stored_bytes())
        backend.answer = lambda _: 200
        found = backend.wait_for(1)["a"]
        eventually(lambda: backend.bodies("logs"))
    everywhere = b"".join([on_disk, *backend.bodies(), *backend.bodies("logs")])
    assert [secret for secret in (*secrets, "plainkey1") if secret.encode() in everywhere] == []
    assert (found["user.id"], found["spantally.account"]) == ("bo@example.org", "research")
    assert json.loads(found["metadata"]) == {"tenant": "billing@acme.example", "note": "[redacted email]"}
    notice = backend.spans()[0]["events"][-1]
    assert notice["name"] == "spantally.redacted" and "input.value" in json.dumps(notice)


def test_content_can_be_dropped(forwarding, backend):
    with forwarding(redaction={"drop_content": True}) as service:
        service.send(call("a", None, 100, {"gen_ai.input.messages": "hello", "llm.output_messages.0.message.content": "hello"}))
        assert backend.wait_for(1)["a"]["gen_ai.usage.input_tokens"] == "100"
    assert b"hello" not in backend.bodies()[0]


def test_sampling_keeps_whole_traces_and_all_counts(forwarding, backend):
    with forwarding({"keep_share": 0.25}) as service:
        service.send(
            joined(*(one for trace in range(400) for one in (span("root", trace=trace), call("a", "root", trace=trace))))
        )
        assert service.settled("calls_total") == 400
        traces = [one["traceId"] for one in eventually(backend.spans)]
    assert len(traces) == 2 * len(set(traces)) and 70 < len(set(traces)) < 130


def test_a_backend_that_is_down_and_returns(forwarding, backend):
    backend.answer = lambda _: 503
    with forwarding() as service:
        service.send(call("a"))
        assert service.settled("calls_total") == 1
        eventually(lambda: (service.json("status")["forward"] or {}).get("failure") == "HTTP 503")
        service.crash_and_restart()
        backend.answer = lambda _: 200
        assert backend.wait_for(1)["a"][RUN + "calls"] == "1"


def test_past_its_cap_the_outbox_drops_the_oldest_and_counting_goes_on(forwarding, backend):
    backend.answer = lambda _: 503
    with forwarding({"outbox_bytes": "1500B"}) as service:
        for number in range(6):
            service.send(call(f"call{number}", trace=number))
            time.sleep(0.6)
        assert service.settled("calls_total") == 6
        dropped = int(eventually(lambda: service.metric("problems_total", cause="forward_dropped")))
        backend.answer = lambda _: 200
        eventually(lambda: "call5" in [one["name"] for one in backend.spans()])
        assert dropped >= 1 and "call0" not in [one["name"] for one in backend.spans()]
        eventually(lambda: "forward_dropped" in service.run("status").stdout)


def test_a_refused_or_large_request_costs_only_the_record_at_fault(forwarding, backend):
    backend.answer = lambda request: (
        400 if b"poison" in (body := gzip.decompress(request.body)) else 413 if len(body) > 5000 else 200
    )
    with forwarding() as service:
        service.send(joined(span("poison"), *(call(f"call{number}", trace=number) for number in range(20))))
        assert "poison" not in backend.wait_for(20)
        assert service.metric("problems_total", cause="forward_refused") == 1


def test_with_no_volume_a_stop_settles_and_flushes(forwarding, backend):
    with forwarding(runs={"grace": "1h"}, ledger={"ephemeral": True}) as service:
        service.send(call("a", "root"))
        assert service.stop() == 0
    assert backend.wait_for(2)["spantally.run"][RUN + "input_tokens"] == "100"


def test_the_counters_are_pushed(tmp_path, backend):
    def pushed():
        requests = map(ExportMetricsServiceRequest.FromString, backend.bodies("metrics")[-1:])
        metrics = (metric for request in requests for metric in request.resource_metrics[0].scope_metrics[0].metrics)
        return {metric.name: metric.sum.data_points[0].as_double for metric in metrics if metric.sum.is_monotonic}

    with Service(tmp_path, push_metrics={"endpoint": backend.url, "interval": "200ms"}) as service:
        service.send(call("a"))
        assert eventually(lambda: pushed().get("spantally_tokens")) == 110


def test_a_plain_sum_of_the_forwarded_corpus_is_what_was_counted(forwarding, backend):
    cases = [(retag(requests, case), truth) for case in CASES for requests, truth in [load_case(CORPUS / case)]]
    cases = [
        (requests, truth)
        for requests, truth in cases
        if truth["expected"].get("input") and not any("resourceLogs" in one for one in requests)
    ]
    sent = {
        (one["traceId"], one["spanId"].lower())
        for requests, _ in cases
        for request in requests
        if "resourceSpans" in request
        for _, _, one in records(request)
    }
    # Cases that were recorded against one mock have the same ids in their captured responses. Their tenants keep them apart.
    runs = {"grace": "2s", "remote_wait": "3s", "max_wait": "3s"}
    with forwarding(runs=runs, attribution={"tenant": ["conformance.tenant"]}) as service:
        for requests, truth in cases:
            service.send(*requests, transport=truth["transport"])
        eventually(lambda: sum(one["name"] != "spantally.run" for one in backend.spans()) >= len(sent), 60)
        counted = service.settled("input_tokens_total")
    total = sum(int(attributes(one).get("gen_ai.usage.input_tokens", 0)) for one in backend.spans())
    assert total == counted > 0
