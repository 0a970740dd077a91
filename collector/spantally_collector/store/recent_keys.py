"""The keys of the latest parts, in memory. It is a cache of the table `key_batches`: see key_index.py."""

from typing import Final, final

from librt.strings import read_i64_le
from mypy_extensions import i64

from spantally.matching.multimap import MultiMap
from spantally.model import keys

SLICES: Final = 16
NO_PART: Final = 1 << 61


@final
class RecentKeys:
    def __init__(self) -> None:
        self.batches: list[int] = []  # the id of each, in order
        self.first_part: i64 = NO_PART  # the lowest that a key leads to
        self._parts = MultiMap()
        self._prefixes: set[int] = set()  # the kinds and middle bits of all but the runs' keys
        self._last_prefix: i64 = -1

    def __len__(self) -> int:
        return len(self._parts)

    def add_batch(self, number: int, data: bytes) -> None:
        self.batches.append(number)
        for at in range(i64(0), len(data), 16):
            key, part = read_i64_le(data, at), read_i64_le(data, at + 8)
            self._parts.add(key, part)
            self.first_part = min(self.first_part, part)
            prefix = key >> keys.HIGH_SHIFT
            if prefix != self._last_prefix and key >> keys.KIND_SHIFT != keys.RUN:
                self._last_prefix = prefix
                self._prefixes.add(prefix)

    def parts_of(self, key: i64, most: int) -> list[int] | None:
        """Newest first. With `most`, only that many."""
        link = self._parts.first(key)
        if link < 0:
            return None
        parts: list[int] = []
        while link >= 0 and not 0 < most <= len(parts):
            parts.append(self._parts.value(link))
            link = self._parts.next(link, key)
        return parts

    def parts_between(self, first: i64, last: i64) -> list[int]:
        parts: list[int] = []
        for place in range(i64(len(self._parts))):
            key, part = self._parts.pair(place)
            if first <= key <= last:
                parts.append(part)
        return parts

    def days(self, kind: int) -> list[int]:
        return [prefix & keys.HIGH_MASK for prefix in self._prefixes if prefix >> keys.KIND_SHIFT - keys.HIGH_SHIFT == kind]

    def slice(self, number: i64, count: i64) -> list[int]:
        """Of the first `count` keys, one share that lies close together in the table. Each is followed by its part."""
        found: list[int] = []
        for place in range(count):
            key, part = self._parts.pair(place)
            # The highest four of the bits that are as good as random.
            scattered = key >> keys.KIND_SHIFT - 4 if key >> keys.KIND_SHIFT == keys.RUN else key >> keys.HIGH_SHIFT - 4
            if scattered & SLICES - 1 == number:
                found.append(key)
                found.append(part)
        return found
