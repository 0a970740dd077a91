"""Cheap searches of a captured response's text, which spare a record that has its own counts from being parsed."""

import re
from collections.abc import Collection
from typing import Final, NamedTuple

from spantally.model.usage import Usage

_NOT_ZERO: Final = r"\w*\W{1,4}[1-9]"
_NOT_STANDARD: Final = r"\W{1,5}(?i:flex|prio|batch|scale|fast|ultra|on_demand_|provisioned|reserved)"


class Clue(NamedTuple):
    field: str  # it matters only where the record does not have this
    needle: str
    rest: re.Pattern[str]  # what must follow the needle


CLUES: Final = tuple(
    Clue(field, needle, re.compile(rest))
    for field, needle, rest in (
        ("tier", "service_tier", _NOT_STANDARD),
        ("tier", "ON_DEMAND_", ""),
        ("tier", '"flex', ""),
        ("tier", '"priority', ""),
        ("tier", "serviceTier", r"(?:\W{1,5}type)?" + _NOT_STANDARD),
        ("speed", "speed", _NOT_STANDARD),
        ("speed", "optimized", ""),
        ("region", "inference_geo", r"\W{1,5}(?!null|None|not_|global)\w"),
        ("web_searches", "_search_", r"call|queries\W{1,6}\w|requests\W{1,4}[1-9]"),
        ("web_searches", "webSearchQueries", ""),
        ("code_executions", "code_interpreter_call", ""),
        ("output_images", "image_generation_call", ""),
        ("extra_input", "advisor_message", ""),
        ("cache_hit", "cache_hit", r"\W{1,4}[Tt]rue"),
        ("cache_write_1h_tokens", "1h_input_tokens", _NOT_ZERO),
        ("input_audio_tokens", "audio_tokens", _NOT_ZERO),
        ("input_audio_tokens", "AUDIO", ""),
        ("output_image_tokens", "image_tokens", _NOT_ZERO),
        ("output_image_tokens", "IMAGE", ""),
        ("compaction_input", "compaction", ""),
        ("cost", "cost", r"\w*\W{1,4}\d"),
        ("cache_read", "cached", _NOT_ZERO),
        ("cache_read", "cache_read", _NOT_ZERO),
        ("cache_write", "cache_creation_input", _NOT_ZERO),
        ("cache_write", "cache_write", _NOT_ZERO),
        ("reasoning", "reasoning_tokens", _NOT_ZERO),
        ("reasoning", "thinking_tokens", _NOT_ZERO),
        ("reasoning", "thoughts", _NOT_ZERO),
    )
)
COUNT_MARKS: Final = (b"tokens", b"Token", b"eval_count", b"billed")
INPUTS: Final = re.compile(r'"input_tokens": ?(\d+)')
ASKED_TIER: Final = re.compile(r"service_tier\W{1,5}(flex|priority|batch|fast)")
# A Responses API answer has items with ids like Anthropic's, so those come last.
IDS: Final = tuple(
    map(
        re.compile,
        (
            r'\A\{"id": ?"(?!run-|lc_)([\w:.-]{6,200})"',
            r'"id": ?"((?:chatcmpl-|resp_|gen-)[\w-]{1,200})"',
            r'"response(?:_i|I)d": ?"([\w-]{6,200})"',
            r'"id": ?"(msg_[\w-]{1,200})"',
        ),
    )
)


def clues_for(present: Collection[str]) -> tuple[Clue, ...]:
    return tuple([clue for clue in CLUES if clue.field not in present])


def mentions_usage(raw: bytes) -> bool:
    """On the value as it is encoded. Most captured outputs are only text, and this is all that they cost."""
    return raw.find(b"usage") >= 0 or raw.find(b"Usage") >= 0


def mentions_counts(raw: bytes) -> bool:
    return mentions_usage(raw) or any(raw.find(word) >= 0 for word in COUNT_MARKS)


def mentions_modifier(raw: bytes) -> bool:
    return raw.find(b"_tier") >= 0 or raw.find(b"Tier") >= 0 or raw.find(b"speed") >= 0 or raw.find(b"inference") >= 0


def may_show_more(raw: bytes) -> bool:
    """Whether an answer without usage is a JSON object that has a tier, or billed tools."""
    return raw.find(b"{", 0, 8) >= 0 and (raw.find(b"_tier") >= 0 or raw.find(b"_search_") >= 0)


def asked_tier(text: str) -> dict[str, str]:
    """For a request that was cut short."""
    found = ASKED_TIER.search(text)
    return {"tier": found[1]} if found and text.startswith("{") else {}


def has_clue(text: str, clues: tuple[Clue, ...]) -> bool:
    for _, needle, rest in clues:
        place = text.find(needle)
        while place >= 0:
            if rest.match(text, place + len(needle)):
                return True
            place = text.find(needle, place + 1)
    return False


def has_input_without_cache(text: str, usage: Usage | None) -> bool:
    """Whether the record's input may be Anthropic's own, passed on as it is."""
    if usage is None or not (usage.cache_read or usage.cache_write) or "cache_read_input" not in text:
        return False
    return str(usage.input) in INPUTS.findall(text)


def response_id(text: str) -> str | None:
    for pattern in IDS:
        if found := pattern.search(text):
            return found[1]
    return None
