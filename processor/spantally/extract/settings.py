"""What users say about reading, and how it changes a dialect's keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from zlib import crc32

from spantally.dialects import DialectRow
from spantally.dialects.source import parse_source
from spantally.dialects.table import Dialect, Sources, built_in_rows
from spantally.model.lookups import Lookup

ROUTE_FIELDS = {"provider": "provider", "model": "answered_model"}


@dataclass(frozen=True)
class ReadSettings:
    attribution: dict[str, list[str]] = field(default_factory=dict)
    dialects: Sequence[DialectRow] = ()
    lookups: Sequence[Lookup] = ()


class Attribution:
    """Lays the user's attribution keys and lookups over a dialect."""

    def __init__(self, settings: ReadSettings) -> None:
        self._own: Sources = {name: tuple(map(parse_source, keys)) for name, keys in settings.attribution.items()}
        self._looked_up = [
            (lookup.dimension, replace(parse_source(lookup.from_attribute), table=lookup.values))
            for lookup in settings.lookups
            if lookup.from_attribute
        ]
        # Records that were read under other settings must be told from other copies of them.
        self.revision = crc32(ascii((settings, built_in_rows())).encode())
        self.credentials = [source for _, source in self._looked_up]

    def fields(self, dialect: Dialect) -> Sources:
        fields = dialect.fields | {ROUTE_FIELDS[name]: keys for name, keys in self._own.items() if name in ROUTE_FIELDS}
        if "model" in self._own:
            fields |= {"requested_model": (), "fallback_model": ()}
        return fields

    def labels(self, built_in: Sources, of_call: bool = False) -> Sources:
        """A call's own model and provider are in its route. On other records they are labels, for calls to inherit."""
        labels = {name: keys for name, keys in (built_in | self._own).items() if not (of_call and name in ROUTE_FIELDS)}
        for name, source in self._looked_up:
            labels[name] = (*labels.get(name, ()), source)
        return labels
