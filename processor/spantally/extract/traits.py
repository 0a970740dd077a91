"""What a view says beside its numbers. Few combinations occur, so each is worked out once."""

import re
from dataclasses import dataclass
from typing import final

from spantally.dialects.operation_words import MODEL_WORK, kind_of_model
from spantally.dialects.vocabulary import (
    CALLS_ACCUMULATE,
    COUNT_QUIRKS,
    INPUT_EXCLUDES_CACHE,
    PLACEHOLDERS,
    RUNNING_TOTALS,
)
from spantally.model.record import ACCUMULATES, CONTINUES, FAILED, SHOWN_AGAIN
from spantally.model.route import CATALOG, HARNESS, REPORTED, UNPRICED, Route
from spantally.prices.modifiers import BATCH
from spantally.redaction.identities import without_credential

# An emitter's word for where its cost came from. Another spantally's own pricing is no claim.
PROVENANCES = {"provider": REPORTED, "gateway": REPORTED, REPORTED: REPORTED, CATALOG: None, UNPRICED: None}
YES = ("true", "1", "yes", "estimated")
NO = ("false", "0", "no")
HITS = ("true", "hit", "semantic hit", "semantic_hit")
BATCH_IDS = ("batch_", "msgbatch_")  # OpenAI's and Anthropic's; an application has batches of its own
HOST = re.compile(
    r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/?#]*@)?(?:\[([^\]]*)\]|([0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*$)|([^:/?#]*))", re.IGNORECASE
)
# These vendors' own totals hold reasoning that their output leaves out, even through OpenAI's API.
REASONING_APART = re.compile(r"gemini|grok", re.IGNORECASE)


@final
@dataclass
class Traits:
    route: Route
    quirks: frozenset[str]  # those that bear on counts
    has_markers: bool  # any of `flags`, `holds_cache`, `one_hour_cache` and `cache_hit`
    flags: int
    kind: str  # speech, transcription, an image, an embedding or other generation; empty when nothing says
    holds_cache: bool  # the record says that its input does
    one_hour_cache: bool
    may_hide_reasoning: bool
    has_served_tier: bool
    cache_hit: bool  # in a local cache, or perhaps only in the provider's prompt cache
    running: bool
    currency: str
    provenance: str | None


def host_of(address: str) -> str | None:
    """The host in a name, a name and port, or a URL."""
    found = HOST.match(address)
    host = found and (found[1] or found[2] or found[3])
    return without_credential(host).lower() if host else None


def traits_of(given: dict[str, str], quirks: frozenset[str], kind: str) -> Traits:
    texts = {name: without_credential(text) for name, text in given.items() if text.lower() not in PLACEHOLDERS}
    word = {name: text.lower() for name, text in texts.items()}.get
    counting = quirks & COUNT_QUIRKS
    if word("input_includes_cache") in YES:
        counting -= {INPUT_EXCLUDES_CACHE}
    elif word("input_includes_cache") in NO:
        counting |= {INPUT_EXCLUDES_CACHE}

    answered, requested = texts.get("answered_model"), texts.get("requested_model") or texts.get("fallback_model")
    if answered and answered == texts.get("model_alias"):
        answered = requested or answered
    address = given["server"] if "server" in texts else given["url"] if "://" in texts.get("url", "") else None
    is_in_batch = word("batch_id", "").startswith(BATCH_IDS)
    route = Route(
        provider=texts.get("provider"),
        answered=answered,
        requested=requested,
        server=host_of(address) if address else None,
        tier=BATCH if is_in_batch else word("tier") or word("requested_tier"),
        speed=word("speed") or ("fast" if word("requested_speed") == "fast" else None),  # speech has a speed too
        unlisted=word("unlisted") in YES,
        guessed=word("guessed") in YES,
        region=word("region"),
        own_key=word("own_key") in YES,
    )

    flags = 0
    if word("error", "false") not in NO:
        flags |= FAILED
    if word("shown_again") in YES:
        flags |= SHOWN_AGAIN
    if CALLS_ACCUMULATE in quirks:
        flags |= ACCUMULATES | (CONTINUES if "tool" in word("finish_reason", "") else 0)
    holds_cache, one_hour_cache = word("input_includes_cache") in YES, word("cache_ttl") == "1h"
    cache_hit = word("cache_hit") in HITS
    return Traits(
        route=route,
        quirks=counting,
        has_markers=bool(flags or holds_cache or one_hour_cache or cache_hit),
        flags=flags,
        kind=kind_of_model(route.model or "") or (kind if kind in MODEL_WORK else ""),
        holds_cache=holds_cache,
        one_hour_cache=one_hour_cache,
        may_hide_reasoning=bool(REASONING_APART.search(route.model or "")),
        has_served_tier=is_in_batch or "tier" in texts,
        cache_hit=cache_hit,
        running=word("covers") == "session" if "covers" in texts else RUNNING_TOTALS in quirks,
        currency=texts.get("currency", "USD").upper(),
        provenance=PROVENANCES.get(word("cost_source", ""), HARNESS),
    )
