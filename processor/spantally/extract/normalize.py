"""Makes an emitter's counts inclusive. Its dialect says how they are meant, unless the numbers themselves prove otherwise."""

from spantally.dialects.vocabulary import (
    INPUT_EXCLUDES_CACHE,
    OUTPUT_EXCLUDES_REASONING,
    OUTPUT_REPEATS_REASONING,
    TOTAL_HIDES_REASONING,
)
from spantally.model.usage import Details, Usage

Count = int | None


def inclusive(
    tokens_in: Count,
    tokens_out: Count,
    read: Count,
    write: Count,
    reasoning: Count,
    total: Count,
    quirks: frozenset[str],
    details: Details | None = None,
) -> Usage | None:
    """None when nothing was used, which is how many emitters say that they do not know."""
    if details:
        write = _fit_lifetimes(write, details)
    cache, thought = (read or 0) + (write or 0), reasoning or 0
    if not (tokens_in or tokens_out or cache or thought or details):
        return None
    if total and (tokens_in is None or tokens_out is None):
        tokens_in, tokens_out = _fill_from_total(tokens_in, tokens_out, cache, total, quirks)
        total = None
    given_in, given_out = tokens_in or 0, tokens_out or 0
    if quirks or cache > given_in or thought > given_out or (total and total != given_in + given_out):
        gap = total - given_in - given_out if total else None
        lacks_cache, lacks_thought = _left_out(cache, thought, gap, quirks)
        if cache and (lacks_cache or cache > given_in):
            tokens_in = given_in + cache
        if thought and (lacks_thought or thought > given_out):
            tokens_out = given_out + thought
        elif OUTPUT_REPEATS_REASONING in quirks and 0 < 2 * thought <= given_out:
            tokens_out = given_out - thought
        elif TOTAL_HIDES_REASONING in quirks and total and not thought:
            tokens_out = max(given_out, total - (tokens_in or 0))
    return Usage(tokens_in, tokens_out, read, write, reasoning, details or None)


def _left_out(cache: int, thought: int, gap: int | None, quirks: frozenset[str]) -> tuple[bool, bool]:
    """Whether input leaves out the cache, and output the reasoning. `gap` is what the total has beyond those two."""
    lacks_cache, lacks_thought = INPUT_EXCLUDES_CACHE in quirks, OUTPUT_EXCLUDES_REASONING in quirks
    if gap is not None:
        # The dialect's own reading is tried first.
        for with_thought in (lacks_thought, not lacks_thought):
            for with_cache in (lacks_cache, not lacks_cache):
                if gap == cache * with_cache + thought * with_thought:
                    # A total without the cache proves nothing: emitters that leave it out of input leave it out of that too.
                    return lacks_cache or with_cache, with_thought
    return lacks_cache, lacks_thought


def _fill_from_total(tokens_in: Count, tokens_out: Count, cache: int, total: int, quirks: frozenset[str]) -> tuple[Count, Count]:
    if quirks or (tokens_in is not None and cache > tokens_in):  # what such a total holds is not known
        return tokens_in, tokens_out
    if tokens_in is not None and total > tokens_in:
        return tokens_in, total - tokens_in
    if tokens_out is not None and total > tokens_out:
        return total - tokens_out, tokens_out
    return tokens_in, tokens_out


def _fit_lifetimes(write: Count, details: Details) -> Count:
    """Writes hold their lifetimes' shares. Only the one-hour share is kept, since the rest has the plain rate."""
    shares = round(details.pop("cache_write_5m_tokens", 0) + details.get("cache_write_1h_tokens", 0))
    return max(write or 0, shares) if shares else write
