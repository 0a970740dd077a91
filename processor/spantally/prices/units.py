"""What can be counted and priced, under genai-prices' names, and which counts are parts of which."""

from functools import cache
from typing import Final, NamedTuple

INPUT: Final = "input_tokens"
OUTPUT: Final = "output_tokens"
CACHE_READ: Final = "cache_read_tokens"
CACHE_WRITE: Final = "cache_write_tokens"
REASONING: Final = "output_reasoning_tokens"
REQUESTS: Final = "requests"
IMAGES: Final = "output_images"  # ours: the list prices images only by their tokens
# Charged for each use, whatever the tier or the region.
FEES: Final = frozenset({REQUESTS, "web_searches", "social_searches", "storage_searches", "code_executions"})


class Unit(NamedTuple):
    per: int  # how many of it a price is quoted for
    wholes: tuple[str, ...]  # the counts that include this one, the nearest first


@cache
def all_units() -> dict[str, Unit]:
    """In the order in which a price's parts are shown. Importing genai-prices takes a while, so it waits for the first use."""
    from genai_prices.data_units import unit_data
    from genai_prices.units import UnitRegistry

    registry = UnitRegistry(unit_data)

    def narrowest_first(name: str) -> tuple[int, str]:
        return -len(registry.units[name].dimensions), name

    units = {
        name: Unit(unit.per, tuple(sorted(registry.ancestor_usage_keys(name), key=narrowest_first)))
        for name, unit in registry.units.items()
    }
    return units | {IMAGES: Unit(1000, ())}
