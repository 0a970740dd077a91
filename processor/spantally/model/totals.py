"""Sums over calls, in one currency."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from operator import add
from typing import Final

from spantally.model.call import Call
from spantally.model.money import from_nanos
from spantally.model.route import MIXED, UNPRICED

# What is summed, in the order of `sums_of`. `cost` is in billionths.
SUMS: Final = (
    "calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens", "cost",
    "fresh_input_tokens", "measured_input_tokens", "calls_without_usage",
)  # fmt: skip
Sums = Sequence[int]


class MixedCurrencies(ValueError):
    """Currencies are never summed."""


def sums_of(call: Call) -> tuple[int, ...]:
    usage, requests = call.usage, call.requests
    if usage is None:
        return requests, 0, 0, 0, 0, 0, call.cost, 0, 0, 0 if call.failed else requests
    tokens_in, read, write = usage.input or 0, usage.cache_read, usage.cache_write
    measured = 0 if read is None and write is None else tokens_in
    read, write = read or 0, write or 0
    fresh = tokens_in - read - write
    return (
        requests,
        tokens_in,
        read,
        write,
        usage.output or 0,
        usage.reasoning or 0,
        call.cost,
        fresh if fresh > 0 else 0,
        measured,
        0,
    )


class _Sum:
    def __init__(self, place: int) -> None:
        self._place = place

    def __get__(self, totals: "Totals", owner: object) -> int:
        return totals.sums[self._place]


class Totals:
    def __init__(self, currency: str, calls: Iterable[Call] = ()) -> None:
        self.currency = currency
        self.sums: Sums = (0,) * len(SUMS)
        self.failed_calls = self.unpriced_calls = 0
        self.estimated = self.sampled = False
        self._costs: dict[str, int] = {}  # by provenance
        self._any_provenance = UNPRICED
        for call in calls:
            self.add_call(call)

    def add_call(self, call: Call) -> None:
        terms = call.terms
        if terms.currency != self.currency:
            raise MixedCurrencies(f"a group has costs in both {self.currency} and {terms.currency}, which cannot be summed")
        self.add(sums_of(call), terms.provenance, terms.estimated, call.failed, call.sampled)

    def add(self, sums: Sums, provenance: str, estimated: bool, failed: bool, sampled: bool) -> None:
        """Adds calls that are alike in all these ways."""
        self.sums = tuple(map(add, self.sums, sums))
        if failed:
            self.failed_calls += sums[0]
        if provenance == UNPRICED:
            self.unpriced_calls += sums[0]
        # A refusal costs nothing by any account, so it does not make a total mixed.
        if not failed or any(sums[1:]) or provenance == UNPRICED:
            self._costs[provenance] = self._costs.get(provenance, 0) + sums[6]
        self.estimated |= estimated
        self.sampled |= sampled
        self._any_provenance = provenance

    def include(self, other: "Totals") -> None:
        self.sums = tuple(map(add, self.sums, other.sums))
        self.failed_calls += other.failed_calls
        self.unpriced_calls += other.unpriced_calls
        self.estimated |= other.estimated
        self.sampled |= other.sampled
        self._any_provenance = other._any_provenance
        for provenance, nanos in other._costs.items():
            self._costs[provenance] = self._costs.get(provenance, 0) + nanos

    calls = _Sum(0)
    input_tokens = _Sum(1)
    cache_read_tokens = _Sum(2)
    cache_write_tokens = _Sum(3)
    output_tokens = _Sum(4)
    reasoning_tokens = _Sum(5)
    nanos = _Sum(6)
    fresh_input_tokens = _Sum(7)
    measured_input_tokens = _Sum(8)
    calls_without_usage = _Sum(9)

    @property
    def cost(self) -> Decimal:
        return from_nanos(self.sums[6])

    @property
    def provenance(self) -> str:
        return MIXED if len(self._costs) > 1 else next(iter(self._costs), self._any_provenance)

    @property
    def cost_by_provenance(self) -> dict[str, Decimal]:
        return {provenance: from_nanos(nanos) for provenance, nanos in sorted(self._costs.items())}

    @property
    def measured(self) -> bool:
        """False when no call with input reported its cache, so that no data is not taken for every read missing."""
        return self.sums[8] > 0

    @property
    def hit_ratio(self) -> float | None:
        return self.sums[2] / self.sums[8] if self.measured else None
