"""Makes one usage of counts that have parts, additions or other units. A total tells a part from an addition.

Without a total, the way in which the counts are spelled decides, since each vendor has its own words.
"""

from collections.abc import Mapping
from typing import Final, NamedTuple

from spantally.dialects.operation_words import EMBEDDING, IMAGE, SPEECH, TRANSCRIPTION
from spantally.dialects.vocabulary import DETAILS, INPUT_EXCLUDES_CACHE, OUTPUT_EXCLUDES_REASONING, TOTAL_HIDES_REASONING
from spantally.dialects.words import words_of
from spantally.extract.normalize import Count, inclusive
from spantally.extract.traits import Traits
from spantally.model.record import CACHE_PROVEN_APART, REASONING_PROVEN_APART
from spantally.model.usage import Details, Usage

Numbers = dict[str, int | float]

MEDIA: Final = ("text", "audio", "image", "video")
ANTHROPIC_CACHE: Final = (("cache", "read", "input", "tokens"), ("cache", "creation", "input", "tokens"))


class Spelling(NamedTuple):
    """What the keys of some counts suggest about them."""

    cache_apart: bool = False
    reasoning_apart: bool = False
    media_apart: bool = False
    compaction_inside: bool = False
    units_are_usage: bool = False  # characters and seconds are billed, whatever the kind of call


AS_THE_ROW_SAYS: Final = Spelling()


def spelling_of(keys: Mapping[str, str], in_object: bool = False) -> Spelling:
    """`keys` has the key of each field that was found by its words."""
    words = {field: words_of(key) for field, key in keys.items()}
    input_words, output_words = words.get("input", ()), words.get("output", ())
    # Langfuse's, Pi's and opencode's objects have a bare `input`, and buckets that do not overlap.
    is_disjoint = in_object and input_words[-1:] == ("input",)
    is_anthropics = input_words[-2:] == ("input", "tokens") and any(
        words.get(field, ())[-4:] in ANTHROPIC_CACHE for field in ("cache_read", "cache_write")
    )
    is_geminis = bool(output_words) and ("candidates" in output_words or "thoughts" in words.get("reasoning", ()))
    unit_words = {word for field in ("characters", "seconds", "milliseconds") for word in words.get(field, ())}
    return Spelling(
        cache_apart=is_disjoint or is_anthropics,
        reasoning_apart=is_disjoint or is_geminis,
        media_apart=is_disjoint,
        compaction_inside="details" in words.get("compaction_input", ()),
        units_are_usage=not unit_words.isdisjoint(("usage", "billed")),
    )


class _Side:
    """The input or the output of a call, while its parts are sorted out."""

    def __init__(self, name: str, numbers: Numbers) -> None:
        self.whole = _count(numbers, name)
        self.media = sum([round(numbers.get(f"{name}_{medium}_tokens", 0)) for medium in MEDIA])
        self.parts = round(numbers.get(f"{name}_part", 0))
        self.compaction = round(numbers.get(f"compaction_{name}", 0))
        self.extra = round(numbers.get(f"extra_{name}", 0))

    def add(self, count: int) -> None:
        if count:
            self.whole = (self.whole or 0) + count

    def possible_additions(self) -> list[int]:
        return sorted({0, self.parts, self.media, self.parts + self.media})


def _count(numbers: Numbers, name: str) -> Count:
    return round(numbers[name]) if name in numbers else None


def usage_of(numbers: Numbers, spelling: Spelling, traits: Traits, quirks: frozenset[str]) -> tuple[Usage | None, int]:
    """As `inclusive`, for any of the vocabulary's counts."""
    details: Details = {name: _exact(numbers[name]) for name in DETAILS if numbers.get(name)}
    read, reasoning, total = _count(numbers, "cache_read"), _count(numbers, "reasoning"), _count(numbers, "total")
    write = _fit_lifetimes(_count(numbers, "cache_write"), details)
    cache, thought = (read or 0) + (write or 0), reasoning or 0
    inputs, outputs = _Side("input", numbers), _Side("output", numbers)

    if inputs.whole is None and "uncached_input" in numbers:
        inputs.whole, quirks = _count(numbers, "uncached_input"), quirks | {INPUT_EXCLUDES_CACHE}
    if outputs.whole is None and "visible_output" in numbers:
        outputs.whole, quirks = _count(numbers, "visible_output"), quirks | {OUTPUT_EXCLUDES_REASONING}
    if "input_in_tier" in numbers or "output_in_tier" in numbers:
        _fill_from_tier(inputs, outputs, numbers, total)
        spelling = spelling._replace(cache_apart=False, reasoning_apart=False, media_apart=False)
    for side in (inputs, outputs):
        if side.media > (side.whole or 0) or (spelling.media_apart and not total):
            side.add(side.media)
            side.media = 0
    if traits.kind == EMBEDDING and inputs.whole is None:
        inputs.whole = total

    explained = (0, cache, thought, cache + thought)
    gap = total - (inputs.whole or 0) - (outputs.whole or 0) if total else None
    for side in (inputs, outputs):
        is_inside = (spelling.compaction_inside or gap in explained) and _holds_compaction(inputs, outputs)
        side.extra += 0 if is_inside else side.compaction
    if total and gap is not None and gap not in explained:
        if gap - inputs.extra - outputs.extra in explained:
            total -= inputs.extra + outputs.extra
        else:
            _add_what_the_total_holds(inputs, outputs, [gap - known for known in explained])

    is_settled = bool(total) and (total or 0) - (inputs.whole or 0) - (outputs.whole or 0) in explained
    if spelling.cache_apart and not is_settled:
        quirks |= {INPUT_EXCLUDES_CACHE}
    if spelling.reasoning_apart and not is_settled:
        quirks |= {OUTPUT_EXCLUDES_REASONING}
    if traits.may_hide_reasoning and total and not is_settled and None not in (inputs.whole, outputs.whole):
        quirks |= {TOTAL_HIDES_REASONING}
    usage, flags = inclusive(inputs.whole, outputs.whole, read, write, reasoning, total, quirks)
    # What the spelling led us to expect is no news.
    flags &= ~(CACHE_PROVEN_APART * spelling.cache_apart | REASONING_PROVEN_APART * spelling.reasoning_apart)

    if usage is None or not usage.output:
        details |= _media_units(numbers, traits.kind, spelling.units_are_usage and usage is None)
    if usage is None:
        if not (details or inputs.extra or outputs.extra):
            return None, 0
        usage = Usage(inputs.whole, outputs.whole, read, write, reasoning)
    if inputs.extra:
        usage.input = (usage.input or 0) + inputs.extra
    if outputs.extra:
        usage.output = (usage.output or 0) + outputs.extra
    usage.details = details or None
    return usage, flags


def _exact(number: float) -> int | float:
    return int(number) if number == int(number) else number


def _holds_compaction(inputs: _Side, outputs: _Side) -> bool:
    return inputs.compaction <= (inputs.whole or 0) and outputs.compaction <= (outputs.whole or 0)


def _add_what_the_total_holds(inputs: _Side, outputs: _Side, missing: list[int]) -> None:
    for more_input in inputs.possible_additions():
        for more_output in outputs.possible_additions():
            if more_input + more_output in missing:
                inputs.add(more_input)
                outputs.add(more_output)
                return


def _fill_from_tier(inputs: _Side, outputs: _Side, numbers: Numbers, total: Count) -> None:
    """LangChain counts a tier's input without its cache reads, and its output without reasoning. Others count all of it."""
    rest_in, rest_out = _count(numbers, "input_in_tier"), _count(numbers, "output_in_tier")
    is_all = total == (rest_in or 0) + (rest_out or 0)
    for side, rest, part in ((inputs, rest_in, "cache_read"), (outputs, rest_out, "reasoning")):
        if rest is not None and (side.whole or 0) < rest:
            side.whole = rest if is_all else rest + round(numbers.get(part, 0))


def _fit_lifetimes(write: Count, details: Details) -> Count:
    """Writes hold their lifetimes' shares. Only the one-hour share is kept, since the rest has the plain rate."""
    shares = round(details.pop("cache_write_5m_tokens", 0) + details.get("cache_write_1h_tokens", 0))
    return max(write or 0, shares) if shares else write


def _media_units(numbers: Numbers, kind: str, are_usage: bool) -> Details:
    """Emitters also measure the length of a chat's prompt and of the speech that was made, which nobody bills."""
    characters = numbers.get("characters", 0)
    seconds = numbers.get("seconds") or numbers.get("milliseconds", 0) / 1000
    if kind == IMAGE:
        return {"output_images": round(numbers["images"])} if numbers.get("images") else {}
    if characters and (kind == SPEECH or (are_usage and kind != TRANSCRIPTION)):
        return {"input_characters": round(characters)}
    if seconds and kind == SPEECH:
        return {"output_audio_seconds": _exact(seconds)}
    if seconds and (kind == TRANSCRIPTION or are_usage):
        return {"input_audio_seconds": _exact(seconds)}
    return {}


def cost_of(numbers: Numbers, own_key: bool) -> float | None:
    """With the customer's own key, a gateway charges nothing or a small fee, and the vendor bills the rest."""
    cost = numbers["cost_micros"] / 1e6 if "cost_micros" in numbers and "cost" not in numbers else numbers.get("cost")
    upstream = numbers.get("upstream_cost")
    if upstream and (own_key or (cost or 0) < upstream / 2):
        return upstream + (cost or 0)
    return None if own_key else cost
