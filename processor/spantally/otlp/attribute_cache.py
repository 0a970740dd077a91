"""Remembers what was worked out from a record's keys, or from some of its values, so that the next such record allocates nothing.

A hash finds the one candidate, and then every byte is compared. If two texts have one hash, they only evict each other. A cache
starts afresh when it is full. `context` is any number that the answer also depends on, such as which scope or plan is asking,
so that one cache, with one bound on its memory, serves them all.
"""

from typing import Final, Generic, TypeVar, final

from librt.vecs import vec
from mypy_extensions import i64, u64

from spantally.otlp.attributes import Attributes
from spantally.otlp.ranges import SEED, equals, hash_range, mix

T = TypeVar("T")

_ENTRY_BYTES: Final = 250  # about what an entry takes beside its parts
_PART_BYTES: Final = 48
_LAST_SLOT: Final = 511
_LARGEST_SHARE: Final = 8  # an entry that would take more than an eighth of the cache is not kept


@final
class _Entry(Generic[T]):
    def __init__(self, context: i64, parts: list[bytes], answer: T) -> None:
        self.context: Final = context
        self.parts: Final = parts
        self.answer: Final = answer


@final
class _Table(Generic[T]):
    def __init__(self, max_bytes: i64) -> None:
        self.entries: Final[dict[int, _Entry[T]]] = {}
        self.recent: list[_Entry[T] | None] = [None] * (_LAST_SLOT + 1)
        self._max_bytes = max_bytes
        self._bytes: i64 = 0

    def put(self, digest: int, entry: _Entry[T], answer_bytes: i64) -> None:
        size = _ENTRY_BYTES + answer_bytes
        for part in entry.parts:
            size += _PART_BYTES + len(part)
        if size * _LARGEST_SHARE > self._max_bytes:
            return
        if self._bytes + size > self._max_bytes:
            self.entries.clear()
            self.recent = [None] * (_LAST_SLOT + 1)
            self._bytes = 0
        self._bytes += size
        self.entries[digest] = entry


@final
class ShapeCache(Generic[T]):
    """By a record's shape: all its keys, in their order. Records of one shape have each attribute at the same place."""

    def __init__(self, max_bytes: i64) -> None:
        self._table: Final = _Table[T](max_bytes)

    def get(self, attributes: Attributes, context: i64) -> T | None:
        # Few shapes that are in use together have the same sizes, so most look-ups need no hash.
        slot = (attributes.key_bytes * 7 + attributes.count + (context & _LAST_SLOT) * 31) & _LAST_SLOT
        entry = self._table.recent[slot]
        if entry is None or not _has_keys(entry, attributes, context):
            entry = self._table.entries.get(_hash_keys(attributes, context))
            if entry is None or not _has_keys(entry, attributes, context):
                return None
            self._table.recent[slot] = entry
        return entry.answer

    def put(self, attributes: Attributes, context: i64, answer: T, answer_bytes: i64 = 0) -> None:
        self._table.put(_hash_keys(attributes, context), _Entry(context, attributes.keys(), answer), answer_bytes)


@final
class ValueCache(Generic[T]):
    """By the encoded values at some places, which may be ABSENT, and by one more text, such as the record's name."""

    def __init__(self, max_bytes: i64) -> None:
        self._table: Final = _Table[T](max_bytes)

    def get(self, attributes: Attributes, places: vec[i64], context: i64, text: bytes = b"") -> T | None:
        entry = self._table.entries.get(_hash_values(attributes, places, context, text))
        if entry is None or entry.context != context or len(entry.parts) != len(places) + 1:
            return None
        data, values = attributes.data, entry.parts
        index: i64 = 0
        for place in places:
            start, end = attributes.value_range(place)
            if not equals(data, start, end, values[index]):
                return None
            index += 1
        return entry.answer if values[index] == text else None

    def put(
        self, attributes: Attributes, places: vec[i64], context: i64, answer: T, text: bytes = b"", answer_bytes: i64 = 0
    ) -> None:
        parts = [attributes.raw(place) for place in places]
        parts.append(text)
        self._table.put(_hash_values(attributes, places, context, text), _Entry(context, parts, answer), answer_bytes)


def _has_keys(entry: _Entry[T], attributes: Attributes, context: i64) -> bool:
    data, keys = attributes.data, entry.parts
    if entry.context != context or len(keys) != attributes.count:
        return False
    for place in range(attributes.count):
        start, end = attributes.key_range(place)
        if not equals(data, start, end, keys[place]):
            return False
    return True


def _hash_keys(attributes: Attributes, context: i64) -> int:
    digest, data = _first_digest(context), attributes.data
    for place in range(attributes.count):
        start, end = attributes.key_range(place)
        digest = hash_range(digest, data, start, end)
    return digest >> 4


def _hash_values(attributes: Attributes, places: vec[i64], context: i64, text: bytes) -> int:
    digest, data = _first_digest(context), attributes.data
    for place in places:
        start, end = attributes.value_range(place)
        digest = hash_range(digest, data, start, end)
    if text:
        digest = hash_range(digest, text, 0, len(text))
    return digest >> 4


def _first_digest(context: i64) -> u64:
    return mix(SEED, u64(context & 0x7FFF_FFFF_FFFF_FFFF))
