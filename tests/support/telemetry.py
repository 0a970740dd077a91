"""Builds small OTLP/JSON requests by hand. Times are seconds after noon on 15 December 2026, UTC."""

import hashlib
import json
from datetime import UTC, datetime

NOON = int(datetime(2026, 12, 15, 12, tzinfo=UTC).timestamp())


def hex_id(name, size):
    return hashlib.sha256(str(name).encode()).hexdigest()[: 2 * size]


def trace_id(name):
    return hex_id(name, 16)


def span_id(name):
    return hex_id(name, 8)


def at(text):
    """Seconds after NOON of an ISO time in UTC."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() - NOON


def pairs(attributes):
    kinds = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in attributes.items() if value is not None]


def _nanos(seconds):
    return str(NOON * 10**9 + round(seconds * 1000) * 10**6)


def _resource(service, resource):
    return {"attributes": pairs({"service.name": service, **(resource or {})})}


def span(name, parent=None, attributes=None, *, trace="t", start=0, end=None, scope="app", service="shop", **more):
    """A request with one span. `more` takes failed, remote, resource, and any field of a span."""
    resource, failed, remote = more.pop("resource", None), more.pop("failed", False), more.pop("remote", False)
    body = {
        "traceId": trace_id(trace),
        "spanId": span_id(name),
        "parentSpanId": span_id(parent) if parent else "",
        "name": str(name),
        "startTimeUnixNano": _nanos(start),
        "endTimeUnixNano": _nanos(start + 1 if end is None else end),
        "attributes": pairs(attributes or {}),
        "status": {"code": 2 if failed else 0},
        "flags": 0x300 if remote else 0x100,
        **more,
    }
    return {
        "resourceSpans": [{"resource": _resource(service, resource), "scopeSpans": [{"scope": {"name": scope}, "spans": [body]}]}]
    }


def usage(tokens_in, tokens_out=10, model="gpt-4o", provider="openai", operation="chat", cached=None):
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": tokens_in,
        "gen_ai.usage.output_tokens": tokens_out if tokens_in is not None else None,
        "gen_ai.usage.cache_read.input_tokens": cached,
    }


def call(name, parent=None, tokens_in=100, attributes=None, *, model="gpt-4o", provider="openai", cached=None, out=10, **more):
    more.setdefault("scope", "sdk")
    return span(name, parent, usage(tokens_in, out, model, provider, cached=cached) | (attributes or {}), **more)


def agent(name, parent=None, tokens_in=None, attributes=None, *, out=10, **more):
    totals = usage(tokens_in, out, operation="invoke_agent") | {"gen_ai.agent.name": name}
    return span(name, parent, totals | (attributes or {}), **more)


def tool(name, parent, **more):
    return span(name, parent, {"gen_ai.operation.name": "execute_tool"}, **more)


def event(attributes, *, name="gen_ai.client.inference.operation.details", time=1, trace=None, points_at=None, scope="sdk"):
    record = {"timeUnixNano": _nanos(time), "eventName": name, "attributes": pairs(attributes)}
    if trace:
        record |= {"traceId": trace_id(trace), "spanId": span_id(points_at)}
    return {
        "resourceLogs": [{"resource": _resource("shop", None), "scopeLogs": [{"scope": {"name": scope}, "logRecords": [record]}]}]
    }


def joined(*requests):
    """One request, of requests of one signal."""
    (key,) = requests[0]
    return {key: [resource for request in requests for resource in request[key]]}


def json_lines(requests):
    return "".join(json.dumps(request) + "\n" for request in requests)
