"""What a record is by its words, where no row says, and what makes a convention's model span no call after all."""

from typing import Final, NamedTuple

from spantally.cache import Memo, in_bytes
from spantally.dialects.operation_words import (
    AGGREGATE,
    EMBEDDING,
    GENERATION,
    IMAGE,
    MODEL_WORK,
    NO_CALL,
    READ,
    SPEECH,
    TOOL,
    TRANSCRIPTION,
    UNSAID,
    kind_of_model,
    kind_of_name,
    kind_of_operation,
    names_a_failure,
)
from spantally.dialects.row import Role
from spantally.dialects.vocabulary import DETAILS, MEDIA_UNITS, MODELS
from spantally.dialects.words import words_of
from spantally.extract.completion import Completed, has_any
from spantally.extract.picked import Slots
from spantally.extract.values import as_text

INPUTS: Final = ("input", "uncached_input", "input_in_tier", "input_text_tokens", "input_audio_tokens", "compaction_input")
OUTPUTS: Final = ("output", "visible_output", "output_in_tier", "output_text_tokens", "output_audio_tokens", "compaction_output")
SUMS: Final = frozenset({"aggregated", "aggregate", "accumulated", "session", "acc"})

# How sure it is that a record is a call.
CERTAIN: Final = 0  # the user's own row says so
UNLESS_BARE: Final = 1  # unless it succeeded and names no model, usage, cost or id
IF_USED: Final = 2  # only if it turns out to have usage
IF_ANSWERED: Final = 3  # only if it holds a vendor's whole answer, which it may only be passing on

kind_of_span_name: Final = Memo[bytes, str](lambda name: kind_of_name(as_text(name)), 2**18, in_bytes()).__getitem__


class Verdict(NamedTuple):
    role: Role
    kind: str = UNSAID
    certainty: int = UNLESS_BARE
    is_audited: bool = False  # nothing reads it, and nothing says that there is nothing to read


class Signs(NamedTuple):
    """The values that say what a record is."""

    operations: tuple[str, ...]
    name: str = ""
    model: str = ""
    failed: bool = False
    is_event: bool = False

    @property
    def stated_kind(self) -> str:
        return next(filter(None, map(kind_of_operation, self.operations)), UNSAID)

    @property
    def kind(self) -> str:
        kind, named = self.stated_kind, kind_of_name(self.name)
        # Instrumentations mark every request to a vendor's API as a generation.
        if not kind or (kind == GENERATION and named not in (UNSAID, AGGREGATE, TOOL)):
            kind = named
        return (kind_of_model(self.model) or kind) if kind in (*MODEL_WORK, UNSAID) else kind


class Contents(NamedTuple):
    """What a layout of keys holds."""

    has_input: bool
    has_output: bool
    has_total: bool
    has_units: bool
    has_usage_object: bool
    has_response: bool
    has_model: bool
    has_tool_name: bool
    says_tokens: bool  # `network.usage.in` does not
    is_a_sum: bool
    is_named_by_a_row: bool
    has_counts: bool

    @property
    def plain_role(self) -> Role | None:
        """That of a record which can be no call, whatever its values."""
        if self.has_counts or self.is_named_by_a_row or self.has_usage_object or self.has_model:
            return None
        return "tool" if self.has_tool_name else None if self.has_response else "other"


def contents_of(reading: Completed, slots: Slots) -> Contents:
    fields = reading.fields
    sides = [source for name in (*INPUTS, *OUTPUTS) for source in fields.get(name, ()) if slots.of(source.key) is not None]
    is_named_by_a_row = not reading.guessed.issuperset(sides)
    return Contents(
        has_input=has_any(fields, slots, *INPUTS),
        has_output=has_any(fields, slots, *OUTPUTS),
        has_total=has_any(fields, slots, "total"),
        has_units=has_any(fields, slots, *MEDIA_UNITS, *DETAILS),
        has_usage_object=has_any(fields, slots, "usage"),
        has_response=has_any(fields, slots, "response"),
        has_model=bool(model_keys(reading, slots)),
        has_tool_name=has_any(fields, slots, "tool_name"),
        says_tokens=is_named_by_a_row or any(count.says_tokens for count in reading.counts.values()),
        is_a_sum=any(not SUMS.isdisjoint(words_of(source.key)) for source in sides),
        is_named_by_a_row=is_named_by_a_row,
        has_counts=bool(reading.counts),
    )


def model_keys(reading: Completed, slots: Slots) -> list[str]:
    return [source.key for name in MODELS for source in reading.fields.get(name, ()) if source.key in slots.keys]


def check_call(role: Role, signs: Signs) -> Verdict:
    kind = signs.kind
    if kind == NO_CALL or (kind == READ and role == "failed_call"):
        return Verdict("other")
    return Verdict(role, kind)


def by_words(contents: Contents, signs: Signs) -> Verdict:
    kind = signs.kind
    has_both = contents.has_input and contents.has_output
    has_totals = (has_both and contents.says_tokens) or contents.has_usage_object
    if signs.stated_kind == NO_CALL or (kind == NO_CALL and not has_both):
        return Verdict("other")
    if kind == READ and not (contents.has_output or contents.has_usage_object or contents.has_response):
        return Verdict("other")
    if kind == TOOL and (signs.stated_kind or not (has_both and signs.model)):
        return Verdict("tool", is_audited=has_both and bool(signs.model))
    if kind == AGGREGATE or contents.is_a_sum:
        return Verdict("step") if has_totals else Verdict("other", is_audited=contents.has_counts)
    if signs.model and (verdict := _with_a_model(contents, signs)):
        return verdict

    if kind in MODEL_WORK and has_both and contents.says_tokens:
        return Verdict("call", kind)
    if kind in MODEL_WORK and (contents.has_response or contents.has_usage_object):
        return Verdict("call", kind, IF_USED, is_audited=True)
    if has_totals:
        return Verdict("step", is_audited=not has_both)
    if contents.has_response:
        return Verdict("call", kind, IF_ANSWERED, is_audited=True)
    return Verdict("other", is_audited=True)


def _with_a_model(contents: Contents, signs: Signs) -> Verdict | None:
    kind = signs.kind
    has_both = contents.has_input and contents.has_output
    failed = signs.failed or (signs.is_event and names_a_failure(signs.name))
    if failed and (has_both or kind in MODEL_WORK or (signs.is_event and "api" in words_of(signs.name))):
        return Verdict("failed_call", kind)
    if has_both:
        return Verdict("call", kind)
    # An event without counts mostly announces a request, whose answer has another event.
    if not signs.is_event and (signs.stated_kind in MODEL_WORK or (kind in MODEL_WORK and contents.has_total)):
        return Verdict("call", kind)
    if _has_enough(contents, kind, signs.is_event):
        return Verdict("call", kind, IF_USED, is_audited=True)
    return None


def _has_enough(contents: Contents, kind: str, is_event: bool) -> bool:
    """Input alone may be the size of a prompt that is yet to be sent, as on an event for a request."""
    if contents.has_output or contents.has_usage_object or contents.has_response:
        return True
    if contents.has_units and (kind in (SPEECH, TRANSCRIPTION, IMAGE) or not (contents.has_input or is_event)):
        return True
    if contents.has_input and (contents.has_total or contents.is_named_by_a_row):
        return True
    return (contents.has_input or contents.has_total) and kind == EMBEDDING
