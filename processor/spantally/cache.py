"""A bounded cache whose hits cost one dictionary look-up."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """`memo[key]` computes what it lacks. When full it starts afresh, which is cheaper than keeping an order of use."""

    def __init__(self, compute: Callable[[Key], Value], size: int = 4096) -> None:
        self._compute = compute
        self._size = size

    def __missing__(self, key: Key) -> Value:
        value = self._compute(key)
        if len(self) >= self._size:
            self.clear()
        self[key] = value
        return value
