"""What a key counts, by its words: `cachedInputTokens`, `usage.tokens.out`, `thoughts_token_count`."""

from itertools import pairwise
from typing import Final, NamedTuple

from spantally.dialects.vocabulary import PARTS, TEXT_PARTS
from spantally.dialects.words import Words, segments_of, word_set

UNPLACED: Final = "unplaced"  # a count, but its words do not say of what
REPEATED: Final = "repeated"  # a share of another count, at no rate of its own

TOKENS: Final = word_set("token tokens tok toks tkns")
USAGE: Final = word_set("usage usages billed")
INPUT: Final = word_set("input inputs prompt prompts in sent prefill")
OUTPUT: Final = word_set("output outputs completion completions out candidate candidates generated received decode answer")
# These give a direction only right beside `tokens`, since they are namespaces too.
WEAK_DIRECTIONS: Final = {"request": "input", "response": "output", "generation": "output", "gen": "output"}
CACHE: Final = word_set("cache cached caching ephemeral")
READ: Final = word_set("read reads hit hits")
WRITE: Final = word_set("write writes written creation created create")
MISS: Final = word_set("miss misses no non not")
UNCACHED: Final = word_set("uncached noncached nocache fresh")
REASONING: Final = word_set("reasoning think thinking thought thoughts")
LIFETIMES: Final = {"5m": "5m", "5min": "5m", "1h": "1h", "1hr": "1h"}
MEDIA: Final = {"text": "text", "audio": "audio", "image": "image", "images": "image", "video": "video"}
TIERS: Final = word_set("flex priority batch")
TOTAL: Final = word_set("total used consumed sum all")
FILLER: Final = word_set("count counts num number n of detail details content above metadata llm ai gen")
KNOWN: Final = (
    TOKENS | USAGE | INPUT | OUTPUT | CACHE | READ | WRITE | MISS | UNCACHED | REASONING | TIERS | TOTAL | FILLER
).union(WEAK_DIRECTIONS, LIFETIMES, MEDIA)

# Estimates, limits, sizes, rates and running sums are not usage. Nor are the tokens of authentication.
NOT_USAGE: Final = word_set(
    "max maximum min minimum limit limits ratelimit budget remaining left quota threshold capacity available allowed "
    "reserved requested target estimate estimated estimates estimation est approx approximate predicted projected expected "
    "window context size before after pre post saved savings removed dropped truncated freed missed established "
    "per rate ratio percent pct avg average mean time latency ms ttft first speed cumulative lifetime "
    "price prices pricing cost costs usd credits bytes memory cpu disk bucket header headers "
    "auth access refresh bearer csrf jwt oauth api next continuation"
)
# Beside a call's other counts, these are tokens without saying so.
CACHE_ALONE: Final[dict[Words, str]] = {
    ("cache", "read"): "cache_read", ("cache", "reads"): "cache_read",
    ("cache", "write"): "cache_write", ("cache", "writes"): "cache_write", ("cache", "creation"): "cache_write",
}  # fmt: skip
NOT_NUMBERS: Final = word_set("id ids type name source status unit currency tier geo region raw object enabled logprobs")
# Under `usage`, these count something other than tokens, which costs nothing.
NO_TOKENS: Final = word_set("requests calls turns steps iterations messages duration fetch retries attempts in out sent received")


class Count(NamedTuple):
    field: str
    side: str = ""  # `input` or `output`, if it says
    qualifiers: int = 0  # words of its own that narrow it, as `system` does in `system_prompt_tokens`
    says_tokens: bool = False
    tier: str | None = None


def count_in(key: str) -> Count | None:
    segments = segments_of(key)
    if not segments or segments[0] == ("spantally",) or _counts_a_prompt(segments):
        return None
    everything = [word for segment in segments for word in segment]
    in_usage = not USAGE.isdisjoint(everything)
    if unit := _unit(segments[-1], frozenset(everything), in_usage):
        return Count(unit)
    if not NOT_USAGE.isdisjoint(_telling(everything)) or everything[-1] in NOT_NUMBERS:
        return None
    if segments[-1] in (("prompt", "eval", "count"), ("eval", "count")):  # Ollama's
        side = "input" if "prompt" in segments[-1] else "output"
        return Count(side, side, says_tokens=True)
    says_tokens = not TOKENS.isdisjoint(everything)
    words = _own_words(segments)
    if not (says_tokens or in_usage) and words in CACHE_ALONE:
        return Count(CACHE_ALONE[words])
    if not (says_tokens or in_usage) or not words:
        return None

    side = _side(words, segments[-1])
    qualifiers = len([word for word in words if word not in KNOWN])
    field = _field(frozenset(words), side, qualifiers)
    # A lone `token` is a secret or a cursor.
    if field in ("total", UNPLACED) and words[-1] == "token" and TOTAL.isdisjoint(words):
        return None
    if not says_tokens and (not NO_TOKENS.isdisjoint(words) or USAGE.isdisjoint(everything[:-1])):
        return None
    if not says_tokens and qualifiers:
        field = UNPLACED
    return Count(field, side, qualifiers, says_tokens, next((word for word in words if word in TIERS), None))


def _telling(words: list[str]) -> list[str]:
    """An API's input is no API token, and a context cache is no context's size."""
    is_placed = not (CACHE | REASONING | INPUT | OUTPUT).isdisjoint(words)
    return [word for word in words if not (word == "api" and is_placed) and not (word == "context" and CACHE.intersection(words))]


def _counts_a_prompt(segments: list[Words]) -> bool:
    """A request to count tokens uses none."""
    return ("count", "tokens") in segments[:-1]


def _own_words(segments: list[Words]) -> Words:
    """Without the namespace: all after the last `usage`, or else the last part and the known parts before it."""
    for index in reversed(range(len(segments) - 1)):
        if not USAGE.isdisjoint(segments[index]):
            return tuple([word for segment in segments[index + 1 :] for word in segment])
    words = segments[-1]
    for segment in reversed(segments[:-1]):
        if not KNOWN.issuperset(segment) and segment not in (("compaction",), ("tool",)):
            break
        words = segment + words
    return words


def _side(words: Words, last_segment: Words) -> str:
    if last_segment[0] == "total" and len(last_segment) > 1 and (TOTAL | TOKENS | FILLER).issuperset(last_segment):
        return ""  # as in `completion.total_tokens`
    for word in reversed(words):
        if word in INPUT or word in OUTPUT:
            return "input" if word in INPUT else "output"
    for word, following in pairwise(words):
        if word in WEAK_DIRECTIONS and following in TOKENS:
            return WEAK_DIRECTIONS[word]
    return WEAK_DIRECTIONS.get(words[-1], "") if not TOKENS.isdisjoint(words) else ""


def _field(words: frozenset[str], side: str, qualifiers: int) -> str:
    medium = next((MEDIA[word] for word in sorted(words) if word in MEDIA), None)
    is_cache = not CACHE.isdisjoint(words)
    if "compaction" in words:
        return REPEATED if is_cache else f"compaction_{side or 'input'}"
    if not UNCACHED.isdisjoint(words) or (is_cache and not MISS.isdisjoint(words)):
        return REPEATED if medium else "uncached_input"
    if is_cache:
        return _cache_field(words, medium)
    if not REASONING.isdisjoint(words):
        if not MISS.isdisjoint(words):
            return "visible_output"
        return REPEATED if medium else "reasoning"
    if "prediction" in words:
        return "output_part"
    if "tool" in words:
        return f"{side or 'input'}_part"
    if medium:
        return f"{side}_{medium}_tokens" if side else REPEATED if medium == "text" else UNPLACED
    if side and not TIERS.isdisjoint(words):
        return f"{side}_in_tier"
    if side:
        return "visible_output" if "visible" in words else side
    return UNPLACED if qualifiers else "total"


def _cache_field(words: frozenset[str], medium: str | None) -> str:
    lifetime = next((LIFETIMES[word] for word in words if word in LIFETIMES), None)
    if READ.isdisjoint(words) and (lifetime or not WRITE.isdisjoint(words)):
        if medium:
            return REPEATED
        return f"cache_write_{lifetime}_tokens" if lifetime else "cache_write"
    if medium:
        return REPEATED if medium == "text" else f"cache_{medium}_read_tokens"
    return "cache_read"


def _unit(last: Words, words: frozenset[str], in_usage: bool) -> str | None:
    """What is billed by something other than tokens."""
    if not (TOKENS | (NOT_USAGE - {"ms"})).isdisjoint(words) or last[-1] in NOT_NUMBERS:
        return None
    if not {"character", "characters", "chars", "char"}.isdisjoint(last) or (last[-1] == "length" and "text" in words):
        return "characters" if OUTPUT.isdisjoint(last) else None
    if "images" in last or (last[-1] == "count" and not words.isdisjoint(("image", "images"))):
        return "images" if INPUT.isdisjoint(words) else None
    if "audio" in words or (in_usage and (FILLER | USAGE | {"seconds", "duration"}).issuperset(last)):
        if last[-1] in ("ms", "millis", "milliseconds") and "audio" in words:
            return "milliseconds"
        if last[-1] in ("seconds", "secs", "sec", "s") or (last[-1] == "duration" and "audio" in words):
            return "seconds"
    if not {"search", "searches"}.isdisjoint(words) and (in_usage or "web" in words):
        if last[-1] == "units":
            return "rerank_searches"
        if last[-1] in ("requests", "count", "calls", "queries", "searches"):
            return "storage_searches" if "file" in words else "web_searches"
    if in_usage and "pages" in last:
        return "input_document_pages"
    return None


def choose_counts(counts: dict[str, Count], taken: frozenset[str] = frozenset()) -> tuple[dict[str, list[str]], list[str]]:
    """Gives each field its keys, and lists the keys that may be left unread. A row already reads the fields in `taken`.

    Of several keys for one field, the plainest wins. A narrower count of input or output may be a part or an addition.
    """
    fields: dict[str, list[str]] = {}
    unread: list[str] = []
    for key in sorted(counts, key=lambda key: (counts[key].qualifiers, key.count("."), len(key), key)):
        count = counts[key]
        if count.field == REPEATED:
            continue
        if count.field in PARTS or (count.field != UNPLACED and count.field not in taken and count.field not in fields):
            fields.setdefault(count.field, []).append(key)
            if count.field in PARTS:
                unread.append(key)
        elif count.field == UNPLACED or (count.says_tokens and count.field not in TEXT_PARTS):
            unread.append(key)
            if count.qualifiers and count.field == count.side:
                fields.setdefault(f"{count.side}_part", []).append(key)
    return fields, unread
