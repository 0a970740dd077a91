"""Maps that fill one dimension from another, or from an attribute such as an API key."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spantally.model.call import DIMENSIONS
from spantally.model.record import Labels


@dataclass(frozen=True)
class Lookup:
    """Sets `dimension` where the telemetry does not. An attribute is looked up as it is read, so its value is never stored."""

    dimension: str
    values: dict[str, str]
    from_dimension: str | None = None
    from_attribute: str | None = None

    def __post_init__(self) -> None:
        if (self.from_dimension is None) == (self.from_attribute is None):
            raise ValueError("give either from_dimension or from_attribute")


def all_dimensions(attributed: Iterable[str], lookups: Iterable[Lookup]) -> tuple[str, ...]:
    """The built-in dimensions, then the user's own."""
    return tuple(dict.fromkeys([*DIMENSIONS, *attributed, *(lookup.dimension for lookup in lookups)]))


def look_up(labels: Labels, lookups: Sequence[Lookup]) -> Labels:
    """Applies, in order, the lookups that start from a dimension."""
    for lookup in lookups:
        if lookup.dimension not in labels and (source := labels.get(lookup.from_dimension or "")) in lookup.values:
            labels = {**labels, lookup.dimension: lookup.values[source]}
    return labels
