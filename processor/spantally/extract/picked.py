"""One record's wanted values, by the slots that its layout gives them, and memos that are keyed by some of those."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Final, Generic, TypeVar, final

from librt.vecs import vec
from mypy_extensions import i64

from spantally.cache import Memo
from spantally.dialects.source import NAME, Patterns
from spantally.otlp import tags
from spantally.otlp.attribute_cache import ValueCache
from spantally.otlp.attributes import ABSENT, Attributes
from spantally.otlp.scanner import Scanner

T = TypeVar("T")

MAX_KEY_BYTES: Final = 512  # longer values may be content, and seldom come again

_wild: Final = Memo[str, Patterns](lambda key: Patterns([key]))
contexts: Final = count()


@final
class Slots:
    """The keys of a layout. After them come one slot that is always absent, the record's name, and whether it failed."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = {key: slot for slot, key in enumerate(keys)}  # of a repeated key, the last counts
        self._matched: dict[str, int | None] = {}
        self.absent = len(keys)
        self.name = self.absent + 1
        self.failed = self.absent + 2

    def of(self, key: str) -> int | None:
        if "*" in key:
            if key not in self._matched:
                pattern = _wild[key]
                found = [slot for present, slot in self.keys.items() if present in pattern]
                self._matched[key] = found[0] if found else None
            return self._matched[key]
        return self.name if key == NAME else self.keys.get(key) if key else self.absent


@final
class Picked:
    """A window on the scanner's current record, or on its resource. Nothing is copied until it is asked for."""

    def __init__(self, scanner: Scanner, attributes: Attributes) -> None:
        self._scanner: Final = scanner
        self.attributes: Final = attributes
        self.places = vec[i64]()  # of each key's attribute
        self.event_name: bytes | None = None

    def place(self, slot: i64) -> i64:
        return self.places[slot] if slot < len(self.places) else ABSENT

    def name(self) -> bytes:
        return self._scanner.name() if self.event_name is None else self.event_name

    def has_failed(self) -> bool:
        return self._scanner.status_code == tags.STATUS_ERROR

    def __getitem__(self, slot: int) -> Any:
        """An attribute's value as it is encoded. The three last slots give None, bytes and a boolean."""
        beyond = slot - len(self.places)
        if beyond < 0:
            return self.attributes.raw(self.places[slot])
        return None if beyond == 0 else self.name() if beyond == 1 else self.has_failed()


def places_of(places: list[int]) -> vec[i64]:
    return vec[i64](places)


@final
class PickedMemo(Generic[T]):
    """`compute` may look only at the `wanted` slots, and never gives None. Memos with one `context` share their answers."""

    def __init__(
        self,
        wanted: list[int],
        slots: Slots,
        compute: Callable[[Picked], T],
        cache: ValueCache[Any],
        answer_bytes: int,
        context: int | None = None,
    ) -> None:
        self._slots: Final = vec[i64]([slot for slot in wanted if slot < slots.absent])
        self._places: Final = self._slots[:]
        self._needs_name: Final = slots.name in wanted
        self._needs_status: Final = slots.failed in wanted
        self._is_constant: Final = not (len(self._slots) or self._needs_name or self._needs_status)
        self._constant: T | None = None
        self._compute: Final = compute
        self._cache: Final = cache
        self._answer_bytes: Final[i64] = answer_bytes
        self._context: Final[i64] = 2 * (next(contexts) if context is None else context)

    def get(self, picked: Picked) -> T:
        if self._is_constant:
            if self._constant is None:
                self._constant = self._compute(picked)
            return self._constant
        places, size = self._places, i64(0)
        for index in range(len(places)):
            places[index] = picked.places[self._slots[index]]
            start, end = picked.attributes.value_range(places[index])
            size += end - start
        name = picked.name() if self._needs_name else b""
        if size + len(name) > MAX_KEY_BYTES:
            return self._compute(picked)
        context = self._context + 1 if self._needs_status and picked.has_failed() else self._context
        answer: T | None = self._cache.get(picked.attributes, places, context, name)
        if answer is None:
            answer = self._compute(picked)
            self._cache.put(picked.attributes, places, context, answer, name, self._answer_bytes)
        return answer
