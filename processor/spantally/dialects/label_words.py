"""Which keys name a dimension by their words, and which only look as if they might."""

from collections.abc import Iterable
from typing import Final

from spantally.dialects.field_words import FOREIGN
from spantally.dialects.words import Words, segments_of, word_set, words_of

NOUNS: Final = {"tenant": "tenant", "user": "user", "enduser": "user", "session": "session", "conversation": "session"}
# Libraries pass on an application's own properties under these.
CARRIERS: Final = word_set("metadata meta properties baggage context tag tags")
PLAIN_NAMESPACES: Final = CARRIERS | word_set("gen ai llm end association telemetry trace observation settings custom")
# Their tenants, users and sessions are not those whom a call is for.
OTHER_SYSTEMS: Final = FOREIGN | word_set("azure aws mcp http url args arguments target parent input output prompt")

# For suggestions. Any other dimension looks like its own name.
SYNONYMS: Final = {
    "tenant": word_set("tenant customer org organization organisation workspace company client team account"),
    "user": word_set("user enduser username member principal actor"),
    "session": word_set("session conversation"),
    "agent": word_set("agent assistant bot workflow"),
    "task_class": word_set("task feature intent usecase"),
}
SUFFIXES: Final = word_set("id uuid name slug key code ref type class kind")


def _flat(key: str) -> Words:
    return tuple([word for segment in segments_of(key) for word in segment])


def label_in(key: str, of_call: bool) -> str | None:
    """A label reaches all calls below its record. So a vendor's own key, such as `acme.user_id`, is read only on a call."""
    words = _flat(key)
    has_id = words[-1:] == ("id",)
    if len(words) <= has_id:
        return None
    *namespace, noun = words[:-1] if has_id else words
    dimension = NOUNS.get(noun)
    if dimension is None or (not has_id and dimension != "tenant") or not OTHER_SYSTEMS.isdisjoint(namespace):
        return None
    own = [word for word in namespace if word not in PLAIN_NAMESPACES]
    if not own or (len(own) == 1 and (of_call or not CARRIERS.isdisjoint(namespace))):
        return dimension
    return None


def resembled(key: str, dimensions: Iterable[str]) -> list[str]:
    words = _flat(key)
    if not words or words[0] in FOREIGN or words[0] in ("gen", "telemetry") or ("agent" in words[1:] and "user" in words):
        return []
    stem = words[:-1] if len(words) > 1 and words[-1] in SUFFIXES else words
    return [
        dimension
        for dimension in dimensions
        if stem[-1] in SYNONYMS.get(dimension, ()) or (name := words_of(dimension)) in (stem[-len(name) :], words[-len(name) :])
    ]
