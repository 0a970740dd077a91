"""What is added up over calls, in one currency."""

from collections.abc import Sequence
from typing import Final, final

from mypy_extensions import mypyc_attr

# The fields, in the order of `values`.
SUMS: Final = (
    "calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens", "cost",
    "fresh_input_tokens", "measured_input_tokens", "calls_without_usage",
)  # fmt: skip


@final
@mypyc_attr(acyclic=True)
class Sums:
    def __init__(
        self,
        calls: int = 0,
        input_tokens: int = 0,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        output_tokens: int = 0,
        reasoning_tokens: int = 0,
        cost: int = 0,
        fresh_input_tokens: int = 0,
        measured_input_tokens: int = 0,
        calls_without_usage: int = 0,
    ) -> None:
        self.calls = calls
        self.input_tokens = input_tokens
        self.cache_read_tokens = cache_read_tokens
        self.cache_write_tokens = cache_write_tokens
        self.output_tokens = output_tokens
        self.reasoning_tokens = reasoning_tokens
        self.cost = cost  # billionths
        self.fresh_input_tokens = fresh_input_tokens
        self.measured_input_tokens = measured_input_tokens  # the input of calls that reported their cache
        self.calls_without_usage = calls_without_usage

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, other: "Sums", times: int = 1) -> None:
        self.calls += times * other.calls
        self.input_tokens += times * other.input_tokens
        self.cache_read_tokens += times * other.cache_read_tokens
        self.cache_write_tokens += times * other.cache_write_tokens
        self.output_tokens += times * other.output_tokens
        self.reasoning_tokens += times * other.reasoning_tokens
        self.cost += times * other.cost
        self.fresh_input_tokens += times * other.fresh_input_tokens
        self.measured_input_tokens += times * other.measured_input_tokens
        self.calls_without_usage += times * other.calls_without_usage

    def values(self) -> list[int]:
        return [
            self.calls, self.input_tokens, self.cache_read_tokens, self.cache_write_tokens, self.output_tokens,
            self.reasoning_tokens, self.cost, self.fresh_input_tokens, self.measured_input_tokens, self.calls_without_usage,
        ]  # fmt: skip

    def copy(self) -> "Sums":
        copy = Sums()
        copy.add(self)
        return copy

    def above(self, other: "Sums") -> "Sums":
        """By how much each field is larger than the other's, if it is."""
        return sums_from([max(0, own - theirs) for own, theirs in zip(self.values(), other.values(), strict=True)])

    def is_zero(self) -> bool:
        return not any(self.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sums) and self.values() == other.values()

    def __repr__(self) -> str:
        return f"Sums({', '.join(f'{name}={value}' for name, value in zip(SUMS, self.values(), strict=True) if value)})"


def sums_from(values: Sequence[int]) -> Sums:
    return Sums(*values)


def add_by_currency(sums: dict[str, Sums], currency: str, more: Sums, times: int = 1) -> None:
    known = sums.get(currency)
    if known is None:
        known = Sums()
        sums[currency] = known
    known.add(more, times)
