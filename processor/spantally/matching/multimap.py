"""A map from integers to several integers each. A dictionary of lists would take ten times the memory."""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

# A link is three words of `_links`.
KEY: Final = 0
VALUE: Final = 1
NEXT: Final = 2
LINK_WORDS: Final = 3


@final
class MultiMap:
    """Walk a key's values, newest first, from `first` through `next` until the link is negative."""

    def __init__(self) -> None:
        self._heads = vec[i64]([-1] * 8)
        self._links = vec[i64]()

    def __len__(self) -> int:
        return len(self._links) // LINK_WORDS

    def pair(self, place: i64) -> tuple[i64, i64]:
        """A key and its value, in the order in which they were added."""
        return self._links[place * LINK_WORDS + KEY], self._links[place * LINK_WORDS + VALUE]

    def _bucket(self, key: i64) -> i64:
        return (key >> 2 ^ key >> 11 ^ (key & 3) * 0x5555) & (len(self._heads) - 1)

    def add(self, key: i64, value: i64) -> None:
        link: i64 = len(self._links)
        self._links = append(append(append(self._links, key), value), -1)
        self._chain(link)
        if link > LINK_WORDS * len(self._heads):
            self._heads = vec[i64]([-1] * (4 * len(self._heads)))
            for each in range(0, len(self._links), LINK_WORDS):
                self._chain(each)

    def _chain(self, link: i64) -> None:
        bucket = self._bucket(self._links[link + KEY])
        self._links[link + NEXT] = self._heads[bucket]
        self._heads[bucket] = link

    def _skip_others(self, link: i64, key: i64) -> i64:
        while link >= 0 and self._links[link + KEY] != key:
            link = self._links[link + NEXT]
        return link

    def first(self, key: i64) -> i64:
        return self._skip_others(self._heads[self._bucket(key)], key)

    def next(self, link: i64, key: i64) -> i64:
        return self._skip_others(self._links[link + NEXT], key)

    def value(self, link: i64) -> i64:
        return self._links[link + VALUE]
