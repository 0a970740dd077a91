"""Token buckets. They are inclusive: `input` holds both cache counts, and `output` holds `reasoning`. None is not zero."""

from typing import Final, final

from mypy_extensions import mypyc_attr

SCHEMA_VERSION: Final = 1
BUCKETS: Final = ("input", "output", "cache_read", "cache_write", "reasoning")
# A larger count in one record is taken for a fault and set aside.
MAX_TOKENS: Final = 10**9

# Seconds may have fractions, which are priced as they stand.
Details = dict[str, int | float]


@final
@mypyc_attr(acyclic=True)
class Usage:
    """What one call used. Instances are shared, so never change one."""

    def __init__(
        self,
        input: int | None = None,
        output: int | None = None,
        cache_read: int | None = None,
        cache_write: int | None = None,
        reasoning: int | None = None,
        details: Details | None = None,
    ) -> None:
        self.input = input
        self.output = output
        self.cache_read = cache_read
        self.cache_write = cache_write
        self.reasoning = reasoning
        # Parts of the buckets and other billed quantities, under genai-prices' names (`cache_write_1h_tokens`,
        # `web_searches`). They are priced, and never added to a token total.
        self.details = details

    @property
    def cache(self) -> int:
        return (self.cache_read or 0) + (self.cache_write or 0)

    @property
    def fresh_input(self) -> int | None:
        """The input that was neither read from the cache nor written to it."""
        return None if self.input is None else max(0, self.input - self.cache)

    @property
    def total(self) -> int:
        return (self.input or 0) + (self.output or 0)

    def counts(self) -> tuple[int | None, int | None, int | None, int | None, int | None]:
        """In the order of BUCKETS."""
        return self.input, self.output, self.cache_read, self.cache_write, self.reasoning

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Usage) and self.counts() == other.counts() and self.details == other.details

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in (*BUCKETS, "details"))
        return f"Usage({fields})"


def _larger(one: int | None, other: int | None) -> int | None:
    return other if one is None or (other is not None and other > one) else one


def fullest(one: Usage, other: Usage) -> Usage:
    """Merges two accounts of one call. The larger count wins, since emitters omit more than they invent."""
    if one == other:
        return one
    merged = Usage(
        _larger(one.input, other.input),
        _larger(one.output, other.output),
        _larger(one.cache_read, other.cache_read),
        _larger(one.cache_write, other.cache_write),
        _larger(one.reasoning, other.reasoning),
    )
    # Parts may come from different views, so the whole must be made to hold them.
    if merged.cache:
        merged.input = _larger(merged.input, merged.cache)
    if merged.reasoning:
        merged.output = _larger(merged.output, merged.reasoning)
    if one.details or other.details:
        first, second = one.details or {}, other.details or {}
        merged.details = {name: max(first.get(name, 0), second.get(name, 0)) for name in sorted({*first, *second})}
    return merged


def added(one: Usage, other: Usage) -> Usage:
    counts = [
        None if first is None and second is None else (first or 0) + (second or 0)
        for first, second in zip(one.counts(), other.counts(), strict=True)
    ]
    details = dict(one.details or {})
    for name, count in (other.details or {}).items():
        details[name] = details.get(name, 0) + count
    return Usage(counts[0], counts[1], counts[2], counts[3], counts[4], details or None)


def has_fallen(total: Usage, before: Usage) -> bool:
    """Whether a running total has started afresh."""
    return any(now is not None and 0 < now < (then or 0) for now, then in zip(total.counts(), before.counts(), strict=True))


def beyond(total: Usage, part: Usage) -> Usage | None:
    """What a total holds beside a part of it. None if that is nothing."""
    counts = [None if now is None else max(0, now - (then or 0)) for now, then in zip(total.counts(), part.counts(), strict=True)]
    known = part.details or {}
    details = {name: count - known.get(name, 0) for name, count in (total.details or {}).items() if count > known.get(name, 0)}
    rest = Usage(counts[0], counts[1], counts[2], counts[3], counts[4], details or None)
    if not rest.total and not details:
        return None
    # A part that did not report its cache or its reasoning must not leave more of them than the rest can hold.
    if rest.cache_read is not None:
        rest.cache_read = min(rest.cache_read, rest.input or 0)
    if rest.cache_write is not None:
        rest.cache_write = min(rest.cache_write, (rest.input or 0) - (rest.cache_read or 0))
    if rest.reasoning is not None:
        rest.reasoning = min(rest.reasoning, rest.output or 0)
    return rest
