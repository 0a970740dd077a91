"""A run's summary. It never uses `gen_ai.usage.*`, which backends add to their totals."""

from hashlib import blake2b
from typing import Final, final

import msgspec
from librt.strings import BytesWriter

from spantally.annotations.notes import Notes
from spantally.model.call import Call
from spantally.model.money import NANOS
from spantally.model.record import Context
from spantally.model.route import MIXED
from spantally.model.run_summary import Group
from spantally.model.sums import Sums
from spantally.model.totals import Totals
from spantally.model.usage import SCHEMA_VERSION
from spantally.otlp.encode import attribute, field, fixed64, write_double_attribute, write_int_attribute, write_text_attribute
from spantally.otlp.tags import SPAN_ATTRIBUTE

PREFIX: Final = "spantally.run."
FINAL: Final = "final"
PROVISIONAL: Final = "provisional"
MAX_MODELS: Final = 32
MAX_REMEMBERED: Final = 1024
INTERNAL_KIND: Final = b"\x30\x01"

_to_json: Final = msgspec.json.Encoder().encode

# Sums by a name and a currency.
Breakdown = dict[tuple[str, str], Sums]


def calls_in(totals: dict[Group, Sums]) -> int:
    return sum([sums.calls for sums in totals.values()])


def provisional_id(run: bytes) -> bytes:
    return blake2b(run, digest_size=8, person=b"spantally.run").digest()


@final
class Summariser:
    def __init__(self, for_agenta: bool) -> None:
        self._for_agenta = for_agenta
        self._words: dict[tuple[str, str, str, str, bool], bytes] = {}

    def write(self, out: BytesWriter, notes: Notes, finality: str) -> None:
        """As attributes, to append to a span. The run has calls."""
        whole = Totals("")  # of tokens and provenance; its cost is not used
        by_model: Breakdown = {}
        costs: dict[str, int] = {}
        for group, sums in notes.totals.items():
            whole.add(sums, group.provenance, group.estimated, group.failed, False)
            _add(by_model, group.model, group.currency, sums)
            costs[group.currency] = costs.get(group.currency, 0) + sums.cost
        charged = [code for code, nanos in costs.items() if nanos]
        currency = MIXED if len(charged) > 1 else charged[0] if charged else min(costs)
        provenance = whole.provenance

        _write_counts(out, whole)
        out.write(self._words_for(finality, notes.summary.ended or "never_seen", provenance, currency, whole.estimated))
        if len(charged) > 1:
            for code in sorted(charged):
                out.write(attribute(f"{PREFIX}cost_by_currency.{code}", costs[code] / NANOS))
        else:
            write_double_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.cost", costs[currency] / NANOS)
        models = list(by_model.items())
        if len(models) > 1:
            models = sorted(models, key=_costliest_first)[:MAX_MODELS]
        write_text_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.by_model", _listed("model", models))
        if provenance == MIXED:
            _write_provenances(out, notes.totals)
        if notes.summary.context is not None:
            _write_context(out, notes.summary.context)
        if self._for_agenta:
            _write_for_agenta(out, whole.sums, currency)

    def _words_for(self, finality: str, ended: str, provenance: str, currency: str, estimated: bool) -> bytes:
        key = (finality, ended, provenance, currency, estimated)
        words = self._words.get(key)
        if words is None:
            values: dict[str, str | int] = {
                "scope": "run", "temporality": "cumulative", "schema_version": SCHEMA_VERSION, "finality": finality,
                "ended": ended, "provenance": provenance, "currency": currency, "estimated": estimated,
            }  # fmt: skip
            if len(self._words) >= MAX_REMEMBERED:
                self._words.clear()
            words = self._words[key] = b"".join([attribute(PREFIX + name, value) for name, value in values.items()])
        return words

    def provisional_request(self, notes: Notes, calls: list[Call], parent: bytes) -> bytes:
        """An export request with one span of ours, which takes its times and its service from these calls of the run."""
        run, times, summary = notes.sent.run, [call.at for call in calls], BytesWriter()
        self.write(summary, notes, PROVISIONAL)
        span = b"".join([
            field(1, run), field(2, provisional_id(run)), field(4, parent), field(5, b"spantally.run"), INTERNAL_KIND,
            fixed64(7, min(times)), fixed64(8, max(times)), summary.getvalue(),
        ])  # fmt: skip
        resource = attribute("service.name", min([call.dimension("service") for call in calls]), 1)
        return field(1, field(1, resource) + field(2, field(1, field(1, b"spantally")) + field(2, span)))


def _add(breakdown: Breakdown, name: str, currency: str, sums: Sums) -> None:
    known = breakdown.get((name, currency))
    if known is None:
        breakdown[name, currency] = sums.copy()
    else:
        known.add(sums)


def _costliest_first(item: tuple[tuple[str, str], Sums]) -> tuple[int, tuple[str, str]]:
    return -item[1].cost, item[0]


def _write_counts(out: BytesWriter, whole: Totals) -> None:
    sums = whole.sums
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.calls", sums.calls)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.input_tokens", sums.input_tokens)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.cache_read_tokens", sums.cache_read_tokens)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.cache_write_tokens", sums.cache_write_tokens)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.output_tokens", sums.output_tokens)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.reasoning_tokens", sums.reasoning_tokens)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.failed_calls", whole.failed_calls)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.calls_without_usage", sums.calls_without_usage)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.unpriced_calls", whole.unpriced_calls)


def _listed(kind: str, items: list[tuple[tuple[str, str], Sums]]) -> bytes:
    """As JSON, since names from telemetry in keys would give a backend unbounded columns."""
    entries: list[dict[str, object]] = []
    for (name, currency), sums in items:
        entries.append({
            kind: name, "calls": sums.calls, "input_tokens": sums.input_tokens, "output_tokens": sums.output_tokens,
            "cost": sums.cost / NANOS, "currency": currency,
        })  # fmt: skip
    text: bytes = _to_json(entries)
    return text


def _write_provenances(out: BytesWriter, totals: dict[Group, Sums]) -> None:
    by_provenance: Breakdown = {}
    for group, sums in totals.items():
        _add(by_provenance, group.provenance, group.currency, sums)
    listed = _listed("provenance", [(key, by_provenance[key]) for key in sorted(by_provenance)])
    write_text_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.by_provenance", listed)


def _write_context(out: BytesWriter, context: Context) -> None:
    if context.used is not None:
        write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.context_used_tokens", context.used)
    if context.window is not None:
        write_int_attribute(out, SPAN_ATTRIBUTE, b"spantally.run.context_window_tokens", context.window)


def _write_for_agenta(out: BytesWriter, sums: Sums, currency: str) -> None:
    write_int_attribute(out, SPAN_ATTRIBUTE, b"ag.metrics.acc.tokens.prompt", sums.input_tokens)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"ag.metrics.acc.tokens.completion", sums.output_tokens)
    write_int_attribute(out, SPAN_ATTRIBUTE, b"ag.metrics.acc.tokens.total", sums.tokens)
    if currency == "USD" and sums.cost:
        write_double_attribute(out, SPAN_ATTRIBUTE, b"ag.metrics.acc.costs.total", sums.cost / NANOS)
