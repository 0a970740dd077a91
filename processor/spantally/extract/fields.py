"""Binds sources to the places that their keys have in one shape of record."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any

from spantally.cache import Memo
from spantally.dialects.source import NAME, Patterns, Source
from spantally.dialects.table import Sources
from spantally.extract.values import Values, clean_id, clean_label, clean_text

# A record's wanted raw values, in the order of its layout's keys. Then None and, if its layout asks, its name and status.
Picked = tuple[Any, ...]
Pick = Callable[[Any], Picked]

_wild = Memo[str, Patterns](lambda key: Patterns([key]))


def picker(places: Sequence[int]) -> Pick:
    """Like `itemgetter`, but it always gives a tuple."""
    if len(places) == 1:
        place = places[0]
        return lambda values: (values[place],)
    return itemgetter(*places) if places else lambda _: ()


class Slots:
    """Where each key's value is in what was picked."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = {key: place for place, key in enumerate(keys)}  # of a repeated key, the last counts
        self._matched: dict[str, int | None] = {}
        self.absent = len(keys)
        self.name = self.absent + 1
        self.failed = self.absent + 2

    def of(self, key: str) -> int | None:
        if "*" in key:
            if key not in self._matched:
                pattern = _wild[key]
                self._matched[key] = next((place for present, place in self.keys.items() if present in pattern), None)
            return self._matched[key]
        return self.name if key == NAME else self.keys.get(key) if key else self.absent

    def key_picker(self, places: list[int]) -> Pick:
        """Picks a memo's key. With a second item `itemgetter` gives a tuple too, and is quicker than any function of ours."""
        return picker(places * 2 if len(places) == 1 else places or [self.absent] * 2)


class FieldSet:
    """Named values that are read together. `pick` takes their raw values, which can key a memo, and the methods read those."""

    def __init__(self, sources: Sources, names: Iterable[str], slots: Slots, values: Values) -> None:
        found = [
            (name, place, source)
            for name in names
            for source in sources.get(name, ())
            if (place := slots.of(source.key)) is not None
        ]
        self.found = found
        self.places = list(dict.fromkeys(place for _, place, _ in found))
        self.pick = slots.key_picker(self.places)
        self.entries: tuple[tuple[str, int, Source | None], ...] = tuple(
            (name, self.places.index(place), None if source.plain else source) for name, place, source in found
        )
        self._sources = [(place, None if source.plain else source) for _, place, source in found]
        self._values = values

    def __bool__(self) -> bool:
        return bool(self.entries)

    def texts(self, raws: Picked) -> dict[str, str]:
        """For each name, the first of its sources that says something."""
        return self._first_of_each(raws, self._values.texts, clean_text)

    def labels(self, raws: Picked) -> dict[str, str]:
        return self._first_of_each(raws, self._values.labels, clean_label)

    def _first_of_each(self, raws: Picked, known: dict[Any, str | None], clean: Callable[[object], str | None]) -> dict[str, str]:
        texts = {}
        for name, index, source in self.entries:
            if name not in texts:
                text = known[raws[index]] if source is None else clean(self._values.extract(source, raws[index]))
                if text:
                    texts[name] = text
        return texts

    def every_text(self, picked: Picked) -> tuple[str, ...]:
        """What all its sources say. These are ids, which never repeat, so no memo is filled with them."""
        values = self._values
        texts: tuple[str, ...] = ()
        for place, source in self._sources:
            text = clean_id(values.decode(picked[place]) if source is None else values.extract(source, picked[place]))
            if text and text not in texts:
                texts += (text,)
        return texts
