"""Maps that fill one dimension from another, or from an attribute such as an API key."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from hashlib import blake2b
from pathlib import Path

import msgspec

from spantally.model.call import DIMENSIONS, ERASED
from spantally.model.lookup_file import read_lookup_file
from spantally.model.record import Labels
from spantally.model.times import DAY


@dataclass(frozen=True)
class Lookup:
    """Sets `dimension` where the telemetry does not. An attribute is looked up as it is read, so its value is never stored."""

    dimension: str
    values: dict[str, str] = field(default_factory=dict)
    from_dimension: str | None = None
    from_attribute: str | None = None
    file: Path | None = None  # CSV, with a column named after each of the two
    since: date | None = None  # UTC days
    until: date | None = None

    def __post_init__(self) -> None:
        if (self.from_dimension is None) == (self.from_attribute is None):
            raise ValueError("give either from_dimension or from_attribute")
        if self.since and self.until and self.until <= self.since:
            raise ValueError("until is the first day without this lookup, so it must be after since")
        if self.from_attribute and (self.since or self.until):
            raise ValueError(
                "only a from_dimension lookup has dates: look the attribute up as an account, and date a lookup from that"
            )
        if self.file is not None:
            in_file = read_lookup_file(self.file, self.from_dimension or self.from_attribute or "", self.dimension)
            object.__setattr__(self, "values", in_file | self.values)


def all_dimensions(attributed: Iterable[str], lookups: Iterable[Lookup]) -> tuple[str, ...]:
    """The built-in dimensions, then the user's own."""
    return tuple(dict.fromkeys([*DIMENSIONS, *attributed, *(lookup.dimension for lookup in lookups)]))


def _digest(value: str) -> str:
    return blake2b(value.encode(), digest_size=8, person=b"spantally.lookup").hexdigest()


def _start_of(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY


class Lookups:
    """Those that start from a dimension, in order. They are stored with the ledger, with digests in place of users' names."""

    def __init__(self, lookups: list[Lookup], has_digests: bool) -> None:
        self._lookups = lookups
        self._has_digests = has_digests
        self._dated = [(lookup, _start_of(lookup.since or date.min), _start_of(lookup.until or date.max)) for lookup in lookups]

    @classmethod
    def of(cls, lookups: Iterable[Lookup]) -> "Lookups":
        return cls([lookup for lookup in lookups if lookup.from_dimension], has_digests=False)

    @classmethod
    def from_json(cls, text: str) -> "Lookups":
        return cls(msgspec.json.decode(text, type=list[Lookup]), has_digests=True)

    def to_json(self) -> str:
        digested = [
            replace(lookup, file=None, values={_digest(source): value for source, value in lookup.values.items()})
            for lookup in self._lookups
        ]
        return msgspec.json.encode(digested, order="sorted").decode()

    def __bool__(self) -> bool:
        return bool(self._lookups)

    def apply(self, labels: Labels, at: int) -> Labels:
        """Takes a call's labels and time. The same object comes back if nothing is added."""
        for lookup, since, until in self._dated:
            source = None if lookup.dimension in labels or not since <= at < until else labels.get(lookup.from_dimension or "")
            if source is not None and (value := lookup.values.get(_digest(source) if self._has_digests else source)):
                labels = {**labels, lookup.dimension: value}
        return labels


def erase_from_lookups(text: str, is_erased: Callable[[str, str], bool]) -> str:
    """Takes and gives what `Lookups.to_json` does."""
    lookups = msgspec.json.decode(text, type=list[Lookup])
    for lookup in lookups:
        lookup.values.update({source: ERASED for source, value in lookup.values.items() if is_erased(lookup.dimension, value)})
    return msgspec.json.encode(lookups, order="sorted").decode()
