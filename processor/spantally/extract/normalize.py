"""Makes an emitter's counts inclusive. Its dialect says how they are meant, unless the numbers themselves prove otherwise."""

from spantally.dialects.vocabulary import (
    INPUT_EXCLUDES_CACHE,
    OUTPUT_EXCLUDES_REASONING,
    OUTPUT_REPEATS_REASONING,
    TOTAL_HIDES_REASONING,
)
from spantally.model.record import CACHE_PROVEN_APART, CACHE_UNPROVEN, REASONING_PROVEN_APART, REASONING_UNPROVEN
from spantally.model.usage import Usage

Count = int | None


def inclusive(
    tokens_in: Count, tokens_out: Count, read: Count, write: Count, reasoning: Count, total: Count, quirks: frozenset[str]
) -> tuple[Usage | None, int]:
    """The usage, and the flags that say what its numbers prove. None when nothing was used, as many say when they do not know."""
    cache, thought = (read or 0) + (write or 0), reasoning or 0
    if not (tokens_in or tokens_out or cache or thought):
        return None, 0
    if total and (tokens_in is None or tokens_out is None):
        tokens_in, tokens_out = _fill_from_total(tokens_in, tokens_out, cache, total, quirks)
        total = None
    given_in, given_out = tokens_in or 0, tokens_out or 0
    flags = (CACHE_UNPROVEN if cache else 0) | (REASONING_UNPROVEN if thought and not total else 0)
    if quirks or cache > given_in or thought > given_out or (total and total != given_in + given_out):
        gap = total - given_in - given_out if total else None
        lacks_cache, lacks_thought = _left_out(cache, thought, gap, quirks)
        if cache and (lacks_cache or cache > given_in):
            flags &= ~CACHE_UNPROVEN
            if tokens_in is not None and INPUT_EXCLUDES_CACHE not in quirks:
                flags |= CACHE_PROVEN_APART
            tokens_in = given_in + cache
        if thought and (lacks_thought or thought > given_out):
            flags &= ~REASONING_UNPROVEN
            if tokens_out is not None and OUTPUT_EXCLUDES_REASONING not in quirks:
                flags |= REASONING_PROVEN_APART
            tokens_out = given_out + thought
        elif OUTPUT_REPEATS_REASONING in quirks and 0 < 2 * thought <= given_out:
            flags &= ~REASONING_UNPROVEN
            tokens_out = given_out - thought
        elif TOTAL_HIDES_REASONING in quirks and total and not thought:
            tokens_out = max(given_out, total - (tokens_in or 0))
    return Usage(tokens_in, tokens_out, read, write, reasoning), flags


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
