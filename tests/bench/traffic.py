"""Inputs for corners.py: export requests of many shapes."""

import random
import re
import time
from itertools import islice

from workload import CLIENT, SECOND, Span, as_protobuf, make_spans

from support.harness import CASES, CORPUS, ID_ATTRIBUTE, SIGNALS, load_case, signal_of, to_protobuf

BATCH = 512
COUNT_IN_TEXT = re.compile(r"""((?:tokens|Tokens|token_count|"input|"output)["']?: ?)(\d+)""")


def batches(spans, encode=as_protobuf, size=BATCH):
    spans = iter(spans)
    while some := list(islice(spans, size)):
        yield encode(some)


def usual(count, with_prompts=False, seed=11):
    """A hundred thousand at a time, to keep the benchmark's own memory small."""
    for part in range(0, count, 100_000):
        yield from make_spans(min(100_000, count - part), with_prompts, seed + part)[0]


def relabelled(spans, key, choose):
    return (span._replace(attributes=span.attributes | {key: choose(span)}) for span in spans)


def with_tenants(spans, count):
    return relabelled(spans, "tenant.id", lambda span: f"tenant-{int.from_bytes(span.trace) % count}")


def without_roots(spans):
    return (span for span in spans if span.parent)


def as_one_run(spans):
    """Every run becomes a step of one, whose root comes last."""
    trace, root = b"\1" * 16, b"\1" * 8
    for span in spans:
        yield span._replace(trace=trace, parent=span.parent or root)
    yield span._replace(trace=trace, id=root, parent=b"", attributes={})


def lone_calls(count, trace=None, is_chain=False, labels=lambda number: {}):
    pick, start = random.Random(count), time.time_ns() - 3600 * SECOND
    for number in range(1, count + 1):
        usage = {"gen_ai.usage.input_tokens": pick.randint(1, 10**5), "gen_ai.usage.output_tokens": pick.randint(1, 2000)}
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5", **usage, **labels(number)}
        if is_chain and number % 2:
            attributes = {"gen_ai.operation.name": "execute_tool"}
        parent, at = (number - 1).to_bytes(8) if is_chain and number > 1 else b"\xff" * 8 if trace else b"", start + number * 1000
        yield Span("sdk", trace or pick.randbytes(16), number.to_bytes(8), parent, "chat", CLIENT, at, at + 500, attributes)


def corpus_copies(copies):
    """Pairs of a signal's gRPC service and a body. Each copy has its own ids, times and counts."""
    for key in ("resourceSpans", "resourceLogs"):
        *_, service, message = SIGNALS[key]
        originals = [(case, to_protobuf(one)) for case in CASES for one in load_case(CORPUS / case)[0] if signal_of(one) == key]
        for copy in range(1, copies + 1):
            body = b""
            for case, original in originals:
                body += _refreshed(message.FromString(original), CASES.index(case), copy).SerializeToString()
                if len(body) > 1 << 20:
                    yield service, body
                    body = b""
            yield service, body


def _refreshed(request, case, copy):
    mark, shift = (copy * 1000 + case).to_bytes(4), (copy * 1000 + case) * 100 * SECOND
    for resource in request.ListFields()[0][1]:
        for scope in getattr(resource, "scope_spans", None) or getattr(resource, "scope_logs", ()):
            for record in getattr(scope, "spans", None) or getattr(scope, "log_records", ()):
                record.trace_id = record.trace_id and mark + record.trace_id[4:]
                for field, value in record.ListFields():
                    if field.name.endswith("unix_nano"):
                        setattr(record, field.name, value + shift)
                for pair in record.attributes:
                    _refresh_value(pair.key, pair.value, mark.hex(), copy)
    return request


def _refresh_value(key, value, mark, factor):
    if "token" in key.lower() and value.int_value:
        value.int_value *= factor
    elif "token" in key.lower() and value.string_value.isdecimal():
        value.string_value = str(int(value.string_value) * factor)
    elif value.string_value and ID_ATTRIBUTE.search(key):
        value.string_value += mark
    elif value.string_value:
        value.string_value = COUNT_IN_TEXT.sub(lambda found: f"{found[1]}{int(found[2]) * factor}", value.string_value)
