"""Where the keys and values of one record's or resource's attributes lie. Nothing is decoded until it is asked for.

An attribute's place is its position in the record, counting repeated keys and attributes that lack a key or a value. A missing
key is empty, and a missing value is the empty AnyValue. The place ABSENT has both, so that a reader need not test for it.
"""

from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import extend, vec
from mypy_extensions import i64

from spantally.otlp import MalformedRequest, tags
from spantally.otlp.any_value import decode_range
from spantally.otlp.ranges import equals
from spantally.otlp.wire import merged_field, read_field, read_int64

ABSENT: Final = -1
MAX_ATTRIBUTES: Final = 100_000

# Each place has these four numbers in `_bounds`. ABSENT's are the last four, which stay zero.
_KEY_START: Final = 0
_KEY_END: Final = 1
_VALUE_START: Final = 2
_VALUE_END: Final = 3
_WIDTH: Final = 4
_FIRST_BOUNDS: Final = vec[i64]([0] * (32 * _WIDTH))


@final
class Attributes:
    def __init__(self) -> None:
        self.data = b""
        self.count: i64 = 0
        self.key_bytes: i64 = 0  # the sizes of all keys, added up
        self._bounds = _FIRST_BOUNDS[:]
        self._room: i64 = len(_FIRST_BOUNDS) // _WIDTH - 1
        self._split_values: dict[int, bytes] | None = None

    def key_range(self, place: i64) -> tuple[i64, i64]:
        bounds = self._bounds
        return bounds[place * _WIDTH + _KEY_START], bounds[place * _WIDTH + _KEY_END]

    def value_range(self, place: i64) -> tuple[i64, i64]:
        """Where the AnyValue lies in `data`. Equal bytes there decode alike."""
        bounds = self._bounds
        return bounds[place * _WIDTH + _VALUE_START], bounds[place * _WIDTH + _VALUE_END]

    def string_range(self, place: i64) -> tuple[i64, i64]:
        """Where a string of under 128 bytes lies. For any other value the range is empty."""
        start, end = self.value_range(place)
        if 2 <= end - start < 130 and self.data[start] == tags.STRING_VALUE:
            size: i64 = self.data[start + 1]
            if start + 2 + size == end:
                return start + 2, end
        return start, start

    def key(self, place: i64) -> bytes:
        start, end = self.key_range(place)
        return self.data[start:end]

    def keys(self) -> list[bytes]:
        return [self.key(place) for place in range(self.count)]

    def find(self, key: bytes) -> i64:
        """The last place with this key, or ABSENT."""
        place = self.count - 1
        while place >= 0:
            start, end = self.key_range(place)
            if equals(self.data, start, end, key):
                break
            place -= 1
        return place

    def raw(self, place: i64) -> bytes:
        start, end = self.value_range(place)
        return self.data[start:end]

    def value(self, place: i64) -> object:
        start, end = self.value_range(place)
        return decode_range(self.data, start, end)

    def text(self, place: i64) -> str | None:
        """None unless the value is a string."""
        value = self.value(place)
        return value if isinstance(value, str) else None

    def integer(self, place: i64, default: i64) -> i64:
        """`default` unless the value is an integer."""
        start, end = self.value_range(place)
        data = self.data
        if 2 <= end - start <= 11 and data[start] == tags.INT_VALUE:
            last = start + 1
            while last < end - 1 and data[last] > 127:
                last += 1
            if last == end - 1 and data[last] < 128:
                return read_int64(data, start + 1, end)
        value = decode_range(data, start, end)
        return value if isinstance(value, int) and not isinstance(value, bool) else default

    # The scanner fills it with these three.

    def begin(self, data: bytes) -> None:
        self.data = data
        self.count = self.key_bytes = 0

    def add(self, data: bytes, start: i64, end: i64) -> None:
        """Notes the KeyValue in `data[start:end]`."""
        if self.count == self._room:
            self._grow()
        bounds, slot = self._bounds, self.count * _WIDTH
        self.count += 1
        # Nearly always a short key comes first, and a short value fills the rest.
        if end - start >= 4 and data[start] == tags.KEY:
            key_size: i64 = data[start + 1]
            key_end = start + 2 + key_size
            if 2 <= end - key_end < 130 and key_size < 128 and data[key_end] == tags.VALUE:
                value_size: i64 = data[key_end + 1]
                if key_end + 2 + value_size == end:
                    bounds[slot + _KEY_START] = start + 2
                    bounds[slot + _KEY_END] = key_end
                    bounds[slot + _VALUE_START] = key_end + 2
                    bounds[slot + _VALUE_END] = end
                    self.key_bytes += key_size
                    return
        self._add_any(data, start, end)

    def finish(self) -> None:
        if self._split_values is not None:
            self._gather(self._split_values)
            self._split_values = None

    def _add_any(self, data: bytes, first: i64, end: i64) -> None:
        key_start = key_end = value_start = value_end = at = first
        values: i64 = 0
        while at < end:
            tag, start, at = read_field(data, at, end)
            if tag == tags.KEY:
                key_start, key_end = start, at
            elif tag == tags.VALUE:
                value_start, value_end = start, at
                values += 1
        self._set(self.count - 1, key_start, key_end, value_start, value_end)
        self.key_bytes += key_end - key_start
        if values > 1:
            if self._split_values is None:
                self._split_values = {}
            self._split_values[self.count - 1] = merged_field(data, first, end, tags.VALUE)

    def _set(self, place: i64, key_start: i64, key_end: i64, value_start: i64, value_end: i64) -> None:
        bounds, slot = self._bounds, place * _WIDTH
        bounds[slot + _KEY_START] = key_start
        bounds[slot + _KEY_END] = key_end
        bounds[slot + _VALUE_START] = value_start
        bounds[slot + _VALUE_END] = value_end

    def _grow(self) -> None:
        if self._room == MAX_ATTRIBUTES:
            raise MalformedRequest(f"a record or a resource has more than {MAX_ATTRIBUTES:,} attributes")
        room = min(2 * self._room, MAX_ATTRIBUTES)
        self._bounds = extend(self._bounds, [0] * ((room - self._room) * _WIDTH))
        self._room = room

    def _gather(self, split_values: dict[int, bytes]) -> None:
        """A value that was sent in several parts lies in no one range, so all attributes are copied to where it does."""
        copy = BytesWriter()
        for place in range(self.count):
            key_start = len(copy)
            copy.write(self.key(place))
            key_end = len(copy)
            copy.write(split_values[place] if place in split_values else self.raw(place))
            self._set(place, key_start, key_end, key_end, len(copy))
        self.data = copy.getvalue()
