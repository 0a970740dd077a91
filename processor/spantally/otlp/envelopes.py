"""Requests opened just far enough to edit, drop or regroup their records. Protobuf keeps every other field as it came."""

from typing import Any

from spantally.otlp.decode_protobuf import message_classes

_CLASSES = message_classes(
    "spantally.envelopes",
    {
        "SpanOutline": {"end": (8, "fixed64")},
        "Pair": {"key": (1, "bytes"), "value": (2, "bytes")},
        "Span": {"trace_id": (1, "bytes"), "span_id": (2, "bytes"), "parent": (4, "bytes"), "attributes": (9, "*bytes")},
        "SpanScope": {"records": (2, "*Span")},
        "SpanResource": {"scopes": (2, "*SpanScope")},
        "Spans": {"resources": (1, "*SpanResource")},
        # Traces, logs and metrics nest alike.
        "Scope": {"records": (2, "*bytes")},
        "Resource": {"scopes": (2, "*Scope")},
        "Request": {"resources": (1, "*Resource")},
    },
)
SpanOutline, Pair, Spans, Request = (_CLASSES[name] for name in ("SpanOutline", "Pair", "Spans", "Request"))


def prune(request: Any) -> None:
    """Drops the scopes and resources that have no records left."""
    for place, resource in reversed(list(enumerate(request.resources))):
        for index in reversed(range(len(resource.scopes))):
            if not resource.scopes[index].records:
                del resource.scopes[index]
        if not resource.scopes:
            del request.resources[place]


def count_records(body: bytes) -> int:
    return sum(len(scope.records) for resource in Request.FromString(body).resources for scope in resource.scopes)


def halves(body: bytes) -> list[bytes]:
    """Empty if it has only one record."""
    left = count_records(body) // 2
    if not left:
        return []
    first, second = Request.FromString(body), Request.FromString(body)
    for one, other in zip(first.resources, second.resources, strict=True):
        for early, late in zip(one.scopes, other.scopes, strict=True):
            taken = min(left, len(early.records))
            del early.records[taken:], late.records[:taken]
            left -= taken
    prune(first)
    prune(second)
    return [first.SerializeToString(), second.SerializeToString()]
