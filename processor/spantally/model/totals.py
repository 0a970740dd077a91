"""Sums over calls in one currency, with what a reader should know about them."""

from collections.abc import Iterable
from decimal import Decimal

from spantally.model.call import Call
from spantally.model.money import from_nanos
from spantally.model.route import MIXED, UNPRICED
from spantally.model.sums import Sums


class MixedCurrencies(ValueError):
    """Currencies are never summed."""


class _Sum:
    def __set_name__(self, owner: object, name: str) -> None:
        self._name = name

    def __get__(self, totals: "Totals", owner: object) -> int:
        return int(getattr(totals.sums, self._name))


class Totals:
    def __init__(self, currency: str, calls: Iterable[Call] = ()) -> None:
        self.currency = currency
        self.sums = Sums()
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
        self.add(call.sums(), terms.provenance, terms.estimated, call.failed, call.sampled)

    def add(self, sums: Sums, provenance: str, estimated: bool, failed: bool, sampled: bool) -> None:
        """Adds calls that are alike in all these ways."""
        self.sums.add(sums)
        if failed:
            self.failed_calls += sums.calls
        if provenance == UNPRICED:
            self.unpriced_calls += sums.calls
        # A refusal costs nothing by any account, so it does not make a total mixed.
        if not failed or sums.tokens or sums.cost or provenance == UNPRICED:
            self._costs[provenance] = self._costs.get(provenance, 0) + sums.cost
        self.estimated |= estimated
        self.sampled |= sampled
        self._any_provenance = provenance

    def include(self, other: "Totals") -> None:
        self.sums.add(other.sums)
        self.failed_calls += other.failed_calls
        self.unpriced_calls += other.unpriced_calls
        self.estimated |= other.estimated
        self.sampled |= other.sampled
        self._any_provenance = other._any_provenance
        for provenance, nanos in other._costs.items():
            self._costs[provenance] = self._costs.get(provenance, 0) + nanos

    calls = _Sum()
    input_tokens = _Sum()
    cache_read_tokens = _Sum()
    cache_write_tokens = _Sum()
    output_tokens = _Sum()
    reasoning_tokens = _Sum()
    fresh_input_tokens = _Sum()
    measured_input_tokens = _Sum()
    calls_without_usage = _Sum()

    @property
    def nanos(self) -> int:
        return self.sums.cost

    @property
    def cost(self) -> Decimal:
        return from_nanos(self.sums.cost)

    @property
    def provenance(self) -> str:
        return MIXED if len(self._costs) > 1 else next(iter(self._costs), self._any_provenance)

    @property
    def cost_by_provenance(self) -> dict[str, Decimal]:
        return {provenance: from_nanos(nanos) for provenance, nanos in sorted(self._costs.items())}

    @property
    def measured(self) -> bool:
        """False when no call with input reported its cache, so that no data is not taken for every read missing."""
        return self.sums.measured_input_tokens > 0

    @property
    def hit_ratio(self) -> float | None:
        return self.sums.cache_read_tokens / self.sums.measured_input_tokens if self.measured else None
