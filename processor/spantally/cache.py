"""The bounded cache. A hit costs one dictionary look-up. A full cache starts afresh, which is cheaper than an order of use."""

from collections.abc import Callable
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Capacity:
    """Room that one cache has, or several share. When it is used up, all of them are emptied."""

    def __init__(self, size: int) -> None:
        self.size = self.left = size
        self.filled: list[dict[Any, Any]] = []

    def renew(self) -> None:
        for cache in self.filled:
            cache.clear()
        self.filled.clear()
        self.left = self.size


class Memo(dict[Key, Value]):
    """`memo[key]` computes what it lacks. It holds `size` entries, or with `weigh` that much weight.

    `weigh` gives the room that a key's entry takes, or None for one that is not worth keeping.
    """

    __slots__ = ("_capacity", "_compute", "_weigh")

    def __init__(
        self, compute: Callable[[Key], Value], size: int | Capacity = 4096, weigh: Callable[[Key], int | None] | None = None
    ) -> None:
        self._compute = compute
        self._capacity = Capacity(size) if isinstance(size, int) else size
        self._weigh = weigh

    def __missing__(self, key: Key) -> Value:
        value = self._compute(key)
        weight = 1 if self._weigh is None else self._weigh(key)
        if weight is not None:
            capacity = self._capacity
            if weight > capacity.left:
                capacity.renew()
            capacity.left -= weight
            if not self:
                capacity.filled.append(self)
            self[key] = value
        return value


def in_bytes(largest: int = 512, overhead: int = 250, copies: int = 2) -> Callable[[Any], int | None]:
    """Weighs keys that are raw telemetry, or tuples of it. An entry holds its key's content about `copies` times."""

    def weigh(key: Any) -> int | None:
        try:
            size = len(key) if type(key) is bytes else len(b"    ".join(key))
        except TypeError:
            size = len(repr(key))
        return size * copies + overhead if size <= largest else None

    return weigh
