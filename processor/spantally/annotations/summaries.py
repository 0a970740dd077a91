"""A run's summary. It never uses `gen_ai.usage.*`, which backends add to their totals."""

from collections import defaultdict
from functools import lru_cache
from hashlib import blake2b
from typing import Final

import msgspec

from spantally.model.call import UNKNOWN, Call
from spantally.model.money import NANOS
from spantally.model.record import Context
from spantally.model.route import MIXED
from spantally.model.run import Run
from spantally.model.totals import Totals
from spantally.model.usage import SCHEMA_VERSION
from spantally.otlp.encode import attribute, field, fixed64, number_attribute

PREFIX: Final = "spantally.run."
MOST_MODELS: Final = 32
COUNTS: Final = (
    "calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens",
    "failed_calls", "calls_without_usage", "unpriced_calls",
)  # fmt: skip
_COUNTS: Final = [(name, number_attribute(PREFIX + name)) for name in COUNTS]
_COST: Final = number_attribute(PREFIX + "cost", float)


@lru_cache(1024)
def _words(finality: str, ended: str, provenance: str, currency: str, estimated: bool) -> bytes:
    values: dict[str, str | int] = {
        "scope": "run", "temporality": "cumulative", "schema_version": SCHEMA_VERSION, "finality": finality, "ended": ended,
        "provenance": provenance, "currency": currency, "estimated": estimated,
    }  # fmt: skip
    return b"".join(attribute(PREFIX + name, value) for name, value in values.items())


def summary(calls: list[Call], ended: str | None, context: Context | None, finality: str, for_agenta: bool) -> bytes:
    """As attributes, to append to a span."""
    by_model: dict[tuple[str, str], list[Call]] = defaultdict(list)
    for call in calls:
        by_model[call.terms.route.model or UNKNOWN, call.terms.currency].append(call)
    models = {key: Totals(key[1], some) for key, some in by_model.items()}
    whole = Totals("")  # of tokens and provenance; its cost is not used
    costs: dict[str, int] = {}
    for totals in models.values():
        whole.include(totals)
        if totals.nanos:
            costs[totals.currency] = costs.get(totals.currency, 0) + totals.nanos
    currency = MIXED if len(costs) > 1 else next(iter(costs), calls[0].terms.currency)

    parts = [spell(getattr(whole, name)) for name, spell in _COUNTS]
    parts.append(_words(finality, ended or "never_seen", whole.provenance, currency, whole.estimated))
    if len(costs) > 1:
        parts += [attribute(f"{PREFIX}cost_by_currency.{code}", nanos / NANOS) for code, nanos in sorted(costs.items())]
    else:
        parts.append(_COST(costs.get(currency, 0) / NANOS))
    largest = sorted(models.items(), key=lambda item: (-item[1].nanos, item[0]))[:MOST_MODELS]
    parts.append(_listed("by_model", [_entry("model", model, totals) for (model, _), totals in largest]))
    if whole.provenance == MIXED:
        by_provenance: dict[tuple[str, str], list[Call]] = defaultdict(list)
        for call in calls:
            by_provenance[call.terms.provenance, call.terms.currency].append(call)
        entries = [_entry("provenance", name, Totals(code, some)) for (name, code), some in sorted(by_provenance.items())]
        parts.append(_listed("by_provenance", entries))

    extra: dict[str, float | None] = {}
    if context is not None:
        extra |= {f"{PREFIX}context_used_tokens": context.used, f"{PREFIX}context_window_tokens": context.window}
    if for_agenta:
        extra |= {
            "ag.metrics.acc.tokens.prompt": whole.input_tokens,
            "ag.metrics.acc.tokens.completion": whole.output_tokens,
            "ag.metrics.acc.tokens.total": whole.input_tokens + whole.output_tokens,
            "ag.metrics.acc.costs.total": costs["USD"] / NANOS if list(costs) == ["USD"] else None,
        }
    return b"".join(parts + [attribute(key, value) for key, value in extra.items() if value is not None])


def _entry(kind: str, name: str, totals: Totals) -> dict[str, object]:
    calls, tokens_in, _, _, tokens_out, _, nanos, *_ = totals.sums
    return {
        kind: name,
        "calls": calls,
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "cost": nanos / NANOS,
        "currency": totals.currency,
    }


def _listed(name: str, entries: list[dict[str, object]]) -> bytes:
    """As JSON, since names from telemetry in keys would give a backend unbounded columns."""
    return attribute(PREFIX + name, msgspec.json.encode(entries).decode())


def provisional_id(run: bytes) -> bytes:
    return blake2b(run, digest_size=8, person=b"spantally.run").digest()


def provisional_request(run: Run, calls: list[Call], for_agenta: bool) -> bytes:
    """An export request with one span of ours. It hangs where the run's own spans do, so that it is not taken for the root."""
    known = {record.id for record in run.records}
    roots = [record.id for record in run.records if not record.parent and run.ended]
    parent = min(roots or (record.parent for record in run.records if record.parent not in known), default=b"")
    times = [call.at for call in calls]
    span = b"".join([
        field(1, run.key), field(2, provisional_id(run.key)), field(4, parent), field(5, b"spantally.run"), b"\x30\x01",
        fixed64(7, min(times)), fixed64(8, max(times)), summary(calls, run.ended, run.context, "provisional", for_agenta),
    ])  # fmt: skip
    resource = attribute("service.name", min(call.labels.get("service", UNKNOWN) for call in calls), 1)
    return field(1, field(1, resource) + field(2, field(1, field(1, b"spantally")) + field(2, span)))
