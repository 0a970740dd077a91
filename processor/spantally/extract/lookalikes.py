"""Notes the keys that no dimension reads but that look like one's, for `status` to suggest. Their values are never read."""

from collections.abc import Callable, Iterable
from typing import Final

from spantally.cache import Memo, in_bytes
from spantally.dialects.label_words import SYNONYMS, resembled
from spantally.extract.values import Text, as_name
from spantally.problems import Lookalike, Problems

MAX_KEYS: Final = 64  # of one scope or resource
Resemblance = tuple[str, str]  # a dimension and a key


class Lookalikes:
    def __init__(self, own_dimensions: Iterable[str], is_read: Callable[[str], bool], problems: Problems) -> None:
        self._dimensions = list(dict.fromkeys([*SYNONYMS, *own_dimensions]))
        self._is_read, self._problems = is_read, problems
        self._of_key = Memo(self._resemblances, 2**20, in_bytes())
        self._noted = Memo(self._note, 4096)

    def among(self, keys: Iterable[Text]) -> frozenset[Resemblance]:
        found = [resemblance for key in keys for resemblance in self._of_key[key]]
        return frozenset(found[:MAX_KEYS])

    def note(self, resemblances: frozenset[Resemblance], service: str) -> None:
        if resemblances:
            self._noted[resemblances, service]

    def _note(self, news: tuple[frozenset[Resemblance], str]) -> None:
        resemblances, service = news
        for dimension, key in resemblances:
            self._problems.note_lookalike(Lookalike(dimension, key, service))

    def _resemblances(self, given: Text) -> list[Resemblance]:
        key = as_name(given)
        if self._is_read(key):
            return []
        return [(dimension, key) for dimension in resembled(key, self._dimensions)]
