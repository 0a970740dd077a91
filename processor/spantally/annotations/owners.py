"""What a call's owner span is given, and which keys are taken from it and from the other spans."""

from collections.abc import Callable
from typing import Final, final

from librt.strings import BytesWriter

from spantally.model.call import UNKNOWN, Call
from spantally.model.money import NANOS
from spantally.model.record import NO_LABELS, Labels
from spantally.model.route import UNPRICED, Terms
from spantally.model.usage import Usage
from spantally.otlp.edit import AttributeEdits
from spantally.otlp.encode import attribute, write_double_attribute, write_int_attribute, write_text_attribute
from spantally.otlp.tags import SPAN_ATTRIBUTE

REPEATED: Final = b"spantally.repeated."
MAX_REMEMBERED: Final = 4096

INPUT: Final = 0
OUTPUT: Final = 1
CACHE_READ: Final = 2
CACHE_WRITE: Final = 3
REASONING: Final = 4
TOTAL: Final = 5
FRESH: Final = 6

# Every owner gets these. The older name of cache writes is the one that most backends still read.
ALWAYS: Final = {
    "gen_ai.usage.input_tokens": INPUT,
    "gen_ai.usage.output_tokens": OUTPUT,
    "gen_ai.usage.cache_read.input_tokens": CACHE_READ,
    "gen_ai.usage.cache_write.input_tokens": CACHE_WRITE,
    "gen_ai.usage.cache_creation.input_tokens": CACHE_WRITE,
    "gen_ai.usage.reasoning.output_tokens": REASONING,
    "spantally.uncached_input_tokens": FRESH,
}
# Backends prefer these on a span of their kind, so they must hold the merged counts too.
OPENINFERENCE_MARK: Final = "openinference.span.kind"
OPENINFERENCE: Final = {
    "llm.token_count.prompt": INPUT,
    "llm.token_count.completion": OUTPUT,
    "llm.token_count.total": TOTAL,
    "llm.token_count.prompt_details.cache_read": CACHE_READ,
    "llm.token_count.prompt_details.cache_write": CACHE_WRITE,
    "llm.token_count.completion_details.reasoning": REASONING,
}
# These are corrected where an owner has them.
WHERE_PRESENT: Final = {
    "gen_ai.usage.prompt_tokens": INPUT,
    "gen_ai.usage.completion_tokens": OUTPUT,
    "gen_ai.usage.total_tokens": TOTAL,
    "llm.usage.total_tokens": TOTAL,
    **OPENINFERENCE,
}
# Senders' own, or an earlier spantally's, that stay true.
KEPT: Final = ("spantally.repeated.", "spantally.context.", "spantally.usage.", "spantally.run.")


@final
class Edits:
    """For spans with one list of keys."""

    def __init__(self, spelled: list[bytes], is_usage_key: Callable[[str], bool]) -> None:
        keys = [key.decode(errors="replace") for key in spelled]
        counts = ALWAYS | {key: bucket for key, bucket in WHERE_PRESENT.items() if key in keys}
        if OPENINFERENCE_MARK in keys:
            counts.update(OPENINFERENCE)
        self.counts = [(key.encode(), bucket) for key, bucket in counts.items()]  # what an owner is given
        self._moved: dict[int, bytes] = {}  # the places of the usage keys, and the keys that they move to
        self._replaced: list[int] = []  # what an owner loses, since it is given anew
        self._summary: list[int] = []
        for place, key in enumerate(keys):
            if is_usage_key(key) or key in counts or key in ("spantally.cost", "spantally.provenance"):
                self._moved[place] = REPEATED + spelled[place]
            if key in counts or (key.startswith("spantally.") and not key.startswith(KEPT)):
                self._replaced.append(place)
            if key.startswith("spantally.run."):
                self._summary.append(place)
        self.has_summary = len(self._summary) > 0
        self._for_repeat = AttributeEdits((), self._moved)
        self._for_owner = AttributeEdits(self._replaced, {})

    def of(self, owned: Call | None, gets_summary: bool) -> AttributeEdits:
        """For a span that owns this call, or none."""
        stale = self._summary if gets_summary and self.has_summary else None
        if owned is None:
            return self._for_repeat if stale is None else AttributeEdits(stale, self._moved)
        if owned.usage is not None:
            return self._for_owner if stale is None else AttributeEdits(self._replaced + stale, {})
        # An aggregate may own a cost and no tokens.
        return AttributeEdits([place for place in self._replaced if place not in self._moved] + (stale or []), self._moved)


@final
class OwnerAttributes:
    def __init__(self) -> None:
        self._of_terms: dict[Terms, bytes] = {}
        self._label_keys: dict[str, bytes] = {"model": b"", "provider": b""}  # the terms have these two
        self._last_labels = NO_LABELS
        self._of_last_labels = b""

    def write(self, out: BytesWriter, call: Call, edits: Edits) -> None:
        if call.labels is not self._last_labels:
            self._last_labels, self._of_last_labels = call.labels, self._of_labels(call.labels)
        out.write(self._of_last_labels)
        terms = call.terms
        of_terms = self._of_terms.get(terms)
        if of_terms is None:
            if len(self._of_terms) >= MAX_REMEMBERED:
                self._of_terms.clear()
            of_terms = self._of_terms[terms] = _of_terms(terms)
        out.write(of_terms)
        write_text_attribute(out, SPAN_ATTRIBUTE, b"spantally.outcome", b"error" if call.failed else b"ok")
        if terms.provenance != UNPRICED:
            write_double_attribute(out, SPAN_ATTRIBUTE, b"spantally.cost", call.cost / NANOS)
        usage = call.usage
        if usage is not None:
            for key, bucket in edits.counts:
                count = _count(usage, bucket)
                if count is not None:
                    write_int_attribute(out, SPAN_ATTRIBUTE, key, count)

    def _of_labels(self, labels: Labels) -> bytes:
        out = BytesWriter()
        for name, value in labels.items():
            key = self._label_keys.get(name)
            if key is None:
                key = self._label_keys[name] = f"spantally.{name}".encode()
            if key:
                write_text_attribute(out, SPAN_ATTRIBUTE, key, value.encode())
        return out.getvalue()


def _count(usage: Usage, bucket: int) -> int | None:
    if bucket == INPUT:
        return usage.input
    if bucket == OUTPUT:
        return usage.output
    if bucket == CACHE_READ:
        return usage.cache_read
    if bucket == CACHE_WRITE:
        return usage.cache_write
    if bucket == REASONING:
        return usage.reasoning
    return usage.total if bucket == TOTAL else usage.fresh_input


def _of_terms(terms: Terms) -> bytes:
    values: dict[str, str | bool] = {
        "provider": terms.provider or terms.route.provider or UNKNOWN,
        "model": terms.route.model or UNKNOWN,
        "currency": terms.currency,
        "provenance": terms.provenance,
        "cost_source": terms.source,
        "price_revision": terms.revision,
        "estimated": terms.estimated,
    }
    return b"".join([attribute(f"spantally.{name}", value) for name, value in values.items() if value != ""])
