"""What users say about reading, and how it changes a dialect's keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from zlib import crc32

from spantally.dialects import DialectRow
from spantally.dialects.label_words import label_in
from spantally.dialects.source import Source, parse_source
from spantally.dialects.table import Sources, built_in_rows
from spantally.dialects.vocabulary import BUILT_IN
from spantally.model.lookups import Lookup

ROUTE_FIELDS = {"provider": "provider", "model": "answered_model"}


@dataclass(frozen=True)
class ReadSettings:
    attribution: dict[str, list[str]] = field(default_factory=dict)
    dialects: Sequence[DialectRow] = ()
    lookups: Sequence[Lookup] = ()


class LabelSources:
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
        self.dimensions = list(self._own)

    def fields(self, built_in: Sources) -> Sources:
        fields = dict(built_in)
        for dimension, name in ROUTE_FIELDS.items():
            if dimension in self._own:
                fields[name] = _expanded(self._own[dimension], built_in.get(name, ()))
        if "model" in self._own and BUILT_IN not in _keys(self._own["model"]):
            fields |= {"requested_model": (), "fallback_model": ()}
        return fields

    def labels(self, built_in: Sources, of_call: bool = False) -> Sources:
        """A call's own model and provider are in its route. On other records they are labels, for calls to inherit."""
        own = {name: _expanded(sources, built_in.get(name, ())) for name, sources in self._own.items()}
        labels = {name: keys for name, keys in (built_in | own).items() if not (of_call and name in ROUTE_FIELDS)}
        for name, source in self._looked_up:
            labels[name] = (*labels.get(name, ()), source)
        return labels

    def with_words(self, built_in: Sources, keys: Iterable[str], of_call: bool) -> Sources:
        """Adds the keys that name a dimension in ordinary words, unless a row has taken that dimension's keys away."""
        labels = dict(built_in)
        credentials = [source.key for source in self.credentials]
        for key in sorted(keys, key=lambda key: (len(key), key)):
            dimension = label_in(key, of_call)
            if dimension and labels.get(dimension) and key not in credentials and key not in _keys(labels[dimension]):
                labels[dimension] += (Source(key, key),)
        return labels


def _keys(sources: tuple[Source, ...]) -> list[str]:
    return [source.key for source in sources]


def _expanded(own: tuple[Source, ...], built_in: tuple[Source, ...]) -> tuple[Source, ...]:
    return tuple([each for source in own for each in (built_in if source.key == BUILT_IN else (source,))])
