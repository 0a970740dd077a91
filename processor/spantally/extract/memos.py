"""Caches keyed by raw telemetry. There are many, so they share one allowance of memory, and they keep nothing large."""

from collections.abc import Callable
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

ENTRY_BYTES = 250  # about what an entry costs beside its key's content


class Allowance:
    """When it is spent, every memo that draws on it starts afresh."""

    def __init__(self, size: int) -> None:
        self.size = self.left = size
        self.filled: list[dict[Any, Any]] = []

    def renew(self) -> None:
        for memo in self.filled:
            memo.clear()
        self.filled.clear()
        self.left = self.size


class RawMemo(dict[Key, Value]):
    """Like `Memo`, for keys that are raw values or tuples of them. `weight` is the bytes that one byte of key stands for."""

    __slots__ = ("_allowance", "_compute", "_largest", "_overhead", "_weight")

    def __init__(
        self,
        compute: Callable[[Key], Value],
        allowance: Allowance,
        largest: int = 512,
        overhead: int = ENTRY_BYTES,
        weight: int = 2,
    ) -> None:
        self._compute = compute
        self._allowance = allowance
        self._largest = largest
        self._overhead = overhead
        self._weight = weight

    def __missing__(self, key: Any) -> Value:
        value = self._compute(key)
        try:
            size = len(key) if type(key) is bytes else len(b"    ".join(key))
        except TypeError:
            size = len(repr(key))
        if size <= self._largest:
            allowance = self._allowance
            allowance.left -= size * self._weight + self._overhead
            if allowance.left < 0:
                allowance.renew()
            if not self:
                allowance.filled.append(self)
            self[key] = value
        return value
