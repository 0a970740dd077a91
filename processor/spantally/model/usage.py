"""Token buckets. They are inclusive: `input` holds both cache counts, and `output` holds `reasoning`. None is not zero."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

SCHEMA_VERSION = 1
BUCKETS = ("input", "output", "cache_read", "cache_write", "reasoning")
# A larger count in one record is taken for a fault and set aside.
MOST_TOKENS = 10**9

# Seconds may have fractions, which are priced as they stand.
Details = dict[str, int | float]


class Usage(Struct, array_like=True, omit_defaults=True, gc=False):
    """What one call used. Instances are shared, so never change one."""

    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None
    # Parts of the buckets and other billed quantities, under genai-prices' names (`cache_write_1h_tokens`, `web_searches`).
    # They are priced, and never added to a token total.
    details: Details | None = None

    @property
    def fresh_input(self) -> int | None:
        """The input that was neither read from the cache nor written to it."""
        if self.input is None:
            return None
        return max(0, self.input - (self.cache_read or 0) - (self.cache_write or 0))

    @property
    def total(self) -> int:
        return (self.input or 0) + (self.output or 0)


def _largest(counts: Iterable[int | None]) -> int | None:
    return max([count for count in counts if count is not None], default=None)


def fullest(usages: Sequence[Usage]) -> Usage:
    """Merges several accounts of one call. The largest count wins, since emitters omit more than they invent."""
    first = usages[0]
    if usages.count(first) == len(usages):
        return first
    details: Details = {}
    for usage in usages:
        for name, count in (usage.details or {}).items():
            details[name] = max(count, details.get(name, 0))
    rows = [(usage.input, usage.output, usage.cache_read, usage.cache_write, usage.reasoning) for usage in usages]
    total_input, output, read, write, reasoning = map(_largest, zip(*rows, strict=True))
    # Parts may come from different views, so the whole must be made to hold them.
    if read or write:
        total_input = max(total_input or 0, (read or 0) + (write or 0))
    if reasoning:
        output = max(output or 0, reasoning)
    return Usage(total_input, output, read, write, reasoning, dict(sorted(details.items())) or None)
