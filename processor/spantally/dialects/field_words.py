"""What a key that is not a count stands for, by its words: the model, the provider, a cost, a captured response."""

from typing import Final

from spantally.dialects.words import Words, segments_of, word_set

# Other conventions have models, providers and operations of their own.
FOREIGN: Final = word_set(
    "spantally db device host os browser cloud k8s container process messaging rpc graphql auth oauth identity feature "
    "error exception orm data tool tools"
)
# A model or a cost that is not this call's.
NOT_THIS_CALL: Final = word_set(
    "fallback default previous next parent decision judge available allowed max limit budget remaining cumulative session "
    "estimated estimate saved savings per credits"
)
ANSWERED: Final = word_set("response responded answered served actual resolved used")
ASKED: Final = word_set("request requested param params parameters settings options config")
GENERAL: Final = word_set(
    "gen ai llm usage response total cost costs usd dollars micros amount in details metrics tier processing"
)
RESPONSE: Final = word_set("output outputs response result completion reply")
REQUEST: Final = word_set("input inputs request parameters params options config kwargs")
ENVELOPE: Final = word_set("value body json data raw text payload")
# A flag with one of these is about the provider's prompt cache, whose calls are real.
PROMPT_CACHE: Final = word_set("prompt prefix kv context token tokens input")
OPERATIONS: Final = (
    ("operation",), ("operation", "name"), ("operation", "type"), ("op",), ("subtype",), ("span", "type"), ("span", "kind"),
    ("call", "type"), ("run", "type"), ("request", "type"), ("observation", "type"), ("node", "type"), ("type", "node"),
)  # fmt: skip
VERTEX_LOCATIONS: Final = (("vertex", "location"), ("vertex", "ai", "location"), ("vertexai", "location"))
# Each field, by the words that end its key.
ENDINGS: Final[dict[str, tuple[Words, ...]]] = {
    "model": (
        ("model",), ("model", "name"), ("model", "id"), ("llm",), ("llm", "name"), ("model", "used"), ("model", "slug"),
        ("model", "identifier"),
    ),
    "fallback_model": (("engine",), ("deployment",), ("deployment", "name"), ("model", "ref"), ("model", "version")),
    "provider": (("provider",), ("provider", "name"), ("provider", "id"), ("vendor",), ("vendor", "name")),
    "server": (("base", "url"), ("api", "base"), ("api", "host"), ("peer", "name")),
    "url": (("url", "full"), ("api", "url"), ("llm", "url"), ("llm", "endpoint"), ("api", "endpoint"), ("azure", "endpoint")),
    "batch_id": (("batch", "id"),),
    "tier": (("service", "tier"), ("response", "tier"), ("usage", "tier"), ("served", "tier"), ("traffic", "type")),
    "plain_tier": (("tier",),),  # it may be a customer's, so only the name of a provider's tier counts
    "speed": (("usage", "speed"), ("response", "speed")),
    "requested_speed": (("request", "speed"),),
    "region": (("inference", "geo"), ("inference", "region"), ("data", "residency"), *VERTEX_LOCATIONS),
    "ids": (("response", "id"), ("completion", "id")),
    "cache_ttl": (("cache", "ttl"), ("cache", "control", "ttl")),
    "own_key": (("byok",),),
    "currency": (("cost", "currency"),),
    "shown_again": (("replayed",), ("replaying",), ("is", "replay"), ("memoized",)),
    "cache_hit": (
        ("cache", "hit"), ("cache", "status"), ("from", "cache"), ("is", "cached"), ("response", "cached"),
        ("llm", "cached"), ("ai", "cached"), ("result", "cached"), ("helicone", "cache"),
    ),
    "operation": OPERATIONS,
}  # fmt: skip


def field_in(key: str) -> str | None:
    segments = segments_of(key)
    words = tuple([word for segment in segments for word in segment])
    if words[-2:] == ("tool", "name") or words[-3:] == ("tool", "call", "name"):
        return "tool_name"
    if words[-2:] == ("usage", "estimated") or words[-3:] == ("usage", "is", "estimated"):
        return "guessed"
    if not words or not FOREIGN.isdisjoint(words):
        return None
    for field, endings in ENDINGS.items():
        if any(words[-len(ending) :] == ending for ending in endings):
            return _narrowed(field, words)
    return _cost(words) or _document(words, segments[-1])


def _narrowed(field: str, words: Words) -> str | None:
    if not NOT_THIS_CALL.isdisjoint(words) or (field == "cache_hit" and not PROMPT_CACHE.isdisjoint(words)):
        return None
    if field == "model":
        return "requested_model" if ANSWERED.isdisjoint(words) else "answered_model"
    if field == "tier" and not ASKED.isdisjoint(words):
        return "requested_tier"
    return field


def _cost(words: Words) -> str | None:
    """Only a whole call's. `input_cost` and the like are parts of it."""
    if "cost" not in words and "costs" not in words and "usd" not in words:
        return None
    if not NOT_THIS_CALL.isdisjoint(words):
        return None
    if words[-2:] == ("upstream", "cost") or words[-3:] == ("upstream", "inference", "cost"):
        return "upstream_cost"
    is_micros = words[-1] == "micros"
    if words[-1 - is_micros] not in ("cost", "usd", "dollars", "total", "amount"):
        return None
    return "cost_micros" if is_micros else "cost"


def is_beside_counts(key: str, count_keys: list[str]) -> bool:
    """A cost or a tier under another namespace may be of something else, or in another unit, as Copilot's cost is."""
    words = {word for segment in segments_of(key) for word in segment}
    namespace = {word for other in count_keys for segment in segments_of(other)[:-1] for word in segment}
    parts = word_set("input output prompt completion cache cached reasoning tokens token")
    return words <= GENERAL | (namespace - parts)


def _document(words: Words, last: Words) -> str | None:
    if words[-1] in ("usage", "metrics", "stats", "tokens") or words[-2:] in (("provider", "metadata"), ("token", "counts")):
        return "usage" if words[-1] != "tokens" or last == ("tokens",) else None
    if "usage" in words[-2:] and words[-1] in ("raw", "object", "details", "metadata", "json"):
        return "usage"
    subject = words[-2] if words[-1] in ENVELOPE | {"metadata"} and len(words) > 1 else words[-1]
    if subject in RESPONSE:
        return "response"
    return "request" if subject in REQUEST or words[-1] == "metadata" else None
