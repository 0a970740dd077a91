"""What a call's owner span is given, and which keys are taken from it and from the other spans."""

from collections.abc import Callable
from typing import Final, NamedTuple

from spantally.cache import Memo
from spantally.model.call import UNKNOWN, Call
from spantally.model.money import NANOS
from spantally.model.record import Labels
from spantally.model.route import UNPRICED, Terms
from spantally.otlp.encode import attribute, number_attribute

REPEATED: Final = b"spantally.repeated."
INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, REASONING, TOTAL, FRESH = range(7)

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


class Edits(NamedTuple):
    """For spans with one list of keys."""

    moved: dict[int, bytes]  # the places of the usage keys, and the keys that they move to
    replaced: list[int]  # what an owner loses, since it is given anew
    counts: list[tuple[Callable[[int], bytes], int]]  # what it is given
    stale_summary: list[int]


def edits_for(spelled: list[bytes], is_usage_key: Callable[[str], bool]) -> Edits:
    keys = [key.decode(errors="replace") for key in spelled]
    counts = ALWAYS | {key: bucket for key, bucket in WHERE_PRESENT.items() if key in keys}
    if OPENINFERENCE_MARK in keys:
        counts |= OPENINFERENCE
    ours = {place for place, key in enumerate(keys) if key.startswith("spantally.") and not key.startswith(KEPT)}
    return Edits(
        moved={
            place: REPEATED + spelled[place]
            for place, key in enumerate(keys)
            if is_usage_key(key) or key in counts or key in ("spantally.cost", "spantally.provenance")
        },
        replaced=[place for place, key in enumerate(keys) if key in counts or place in ours],
        counts=[(number_attribute(key), bucket) for key, bucket in counts.items()],
        stale_summary=[place for place, key in enumerate(keys) if key.startswith("spantally.run.")],
    )


def _of_terms(key: tuple[Terms, bool]) -> bytes:
    terms, failed = key
    values: dict[str, str | bool] = {
        "provider": terms.provider or terms.route.provider or UNKNOWN,
        "model": terms.route.model or UNKNOWN,
        "outcome": "error" if failed else "ok",
        "currency": terms.currency,
        "provenance": terms.provenance,
        "cost_source": terms.source,
        "price_revision": terms.revision,
        "estimated": terms.estimated,
    }
    return b"".join(attribute(f"spantally.{name}", value) for name, value in values.items() if value != "")


class OwnerAttributes:
    def __init__(self) -> None:
        self._terms = Memo(_of_terms)
        self._label = Memo[tuple[str, str], bytes](
            lambda pair: b"" if pair[0] in ("model", "provider") else attribute(f"spantally.{pair[0]}", pair[1])
        )
        self._latest: tuple[Labels | None, bytes] = (None, b"")
        self._cost = number_attribute("spantally.cost", float)

    def of(self, call: Call, edits: Edits) -> bytes:
        if call.labels is not self._latest[0]:
            self._latest = call.labels, b"".join(map(self._label.__getitem__, call.labels.items()))
        parts = [self._latest[1], self._terms[call.terms, call.failed]]
        if call.terms.provenance != UNPRICED:
            parts.append(self._cost(call.cost / NANOS))
        if (usage := call.usage) is not None:
            values = (
                usage.input,
                usage.output,
                usage.cache_read,
                usage.cache_write,
                usage.reasoning,
                usage.total,
                usage.fresh_input,
            )
            parts += [spell(count) for spell, bucket in edits.counts if (count := values[bucket]) is not None]
        return b"".join(parts)
