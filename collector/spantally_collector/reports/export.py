"""One plain row for each call."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from spantally.model.call import Call
from spantally.model.usage import Usage
from spantally.prices import from_nanos
from spantally_collector.query.periods import timestamp
from spantally_collector.reports.totals import Row

FIELDS: Final = (
    "calls", "input_tokens", "fresh_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens",
    "details", "cost", "currency", "provenance", "source", "price_revision", "our_cost", "estimated", "sampled_upstream",
    "emitter",
)  # fmt: skip
NO_USAGE: Final = Usage()


def columns(dimensions: Sequence[str]) -> list[str]:
    return ["time", "trace_id", "call_id", *dimensions, *FIELDS]


def call_rows(calls: Iterable[Call], dimensions: Sequence[str]) -> Iterator[Row]:
    names = columns(dimensions)
    for call in calls:
        usage, terms = call.usage or NO_USAGE, call.terms
        values = (
            timestamp(call.at), call.run.hex(), call.id, *map(call.dimension, dimensions),
            call.requests, usage.input, usage.fresh_input, usage.cache_read, usage.cache_write, usage.output, usage.reasoning,
            usage.details, f"{from_nanos(call.cost):f}", terms.currency, terms.provenance, terms.source, terms.revision,
            None if call.ours is None else f"{from_nanos(call.ours):f}", terms.estimated, call.sampled, call.emitters,
        )  # fmt: skip
        yield dict(zip(names, values, strict=True))
