"""Spreads a fixed cost over the calls that it paid for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from fractions import Fraction
from functools import cache
from typing import Final, NamedTuple

from spantally.model.money import NANOS, exact
from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally_collector.config.statements import FixedCost
from spantally_collector.query.periods import start_of
from spantally_collector.query.subtotals import Subtotal
from spantally_collector.statements.model import Month
from spantally_collector.statements.rounding import divide

TOKENS_PROBED: Final = 10_000  # below any threshold for long contexts
# Fresh input, cache reads, cache writes and output.
_PROBES: Final = (
    Usage(TOKENS_PROBED, 0), Usage(TOKENS_PROBED, 0, cache_read=TOKENS_PROBED),
    Usage(TOKENS_PROBED, 0, cache_write=TOKENS_PROBED), Usage(0, TOKENS_PROBED),
)  # fmt: skip


class Share(NamedTuple):
    calls: Subtotal | None  # None for what no call used
    description: str
    amount: int  # billionths of the cost's currency


def part_of_month(cost: FixedCost, month: Month) -> Fraction:
    first, following = month.first_day, month.next_first_day
    days = min(cost.until or following, following) - max(cost.since or first, first)
    return Fraction(max(0, days.days), (following - first).days)


class FixedCosts:
    def __init__(self, month: Month, by: Sequence[str], pricer: Pricer) -> None:
        self._month, self._by = month, by
        self._list_pricer = Pricer(
            PriceSettings(list_file=pricer.settings.list_file, aliases=pricer.settings.aliases), Problems()
        )
        self._list_rates = cache(self._probe)

    def _probe(self, provider: str, model: str, day: date) -> list[int]:
        route = Route(provider, model)
        return [self._list_pricer.price(route, usage, None, start_of(day), {}, False)[0] for usage in _PROBES]

    def list_cost(self, part: Subtotal) -> int:
        """At the standard rates. For a model that the list lacks, the ledger's cost stands in."""
        sums, rates = part.sums, self._list_rates(part.labels["provider"], part.labels["model"], part.day)
        counts = (sums.fresh_input_tokens, sums.cache_read_tokens, sums.cache_write_tokens, sums.output_tokens)
        return sum(rate * count for rate, count in zip(rates, counts, strict=True)) // TOKENS_PROBED or sums.cost

    def _use(self, cost: FixedCost, calls: Iterable[Subtotal]) -> list[int]:
        if cost.spread_by == "list_cost":
            return [max(0, self.list_cost(part)) for part in calls]
        return [max(0, part.sums.calls if cost.spread_by == "calls" else part.sums.tokens) for part in calls]

    def _by_use(self, cost: FixedCost, amount: int, calls: Sequence[Subtotal]) -> Iterator[Share]:
        weights = self._use(cost, calls)
        if not any(weights):  # such as a subscription's calls, which may come without usage
            weights = [max(0, part.sums.tokens) for part in calls]
            weights = weights if any(weights) else [max(0, part.sums.calls) for part in calls]
        for part, share in zip(calls, divide(amount, weights), strict=True):
            yield Share(part, cost.name, share)

    def _evenly(self, cost: FixedCost, amount: int, groups: Sequence[Sequence[Subtotal]]) -> Iterator[Share]:
        for group, share in zip(groups, divide(amount, [1] * len(groups)), strict=True):
            yield from self._by_use(cost, share, group)

    def _spread(self, cost: FixedCost, amount: int, calls: Sequence[Subtotal]) -> Iterator[Share]:
        if cost.spread_by != "evenly":
            return self._by_use(cost, amount, calls)
        return self._evenly(cost, amount, _groups(calls, lambda part: tuple(part.labels[name] for name in self._by)))

    def shares(self, cost: FixedCost, calls: Sequence[Subtotal]) -> Iterator[Share]:
        """They add up to what it costs in this month."""
        part = part_of_month(cost, self._month)
        calls = [found for found in calls if found.sums.calls > 0 or found.sums.tokens > 0]
        if cost.per_seat is not None:
            yield from self._by_seat(cost, exact(cost.per_seat) * part * NANOS, calls)
            return
        amount = round(exact(cost.per_month or 0) * part * NANOS)
        used = amount if calls else 0
        if cost.capacity and calls:
            capacity = exact(cost.capacity) * part * (NANOS if cost.spread_by == "list_cost" else 1)
            used = min(amount, round(amount * sum(self._use(cost, calls)) / capacity))
        if calls:
            yield from self._spread(cost, used, calls)
        if used < amount:
            yield Share(None, f"{cost.name}: idle", amount - used)

    def _by_seat(self, cost: FixedCost, price: Fraction, calls: Sequence[Subtotal]) -> Iterator[Share]:
        holders = _groups(calls, lambda part: (part.labels[cost.seat_of],))
        seats = len(holders) if cost.seats is None else cost.seats
        used = round(price * min(seats, len(holders)))
        for holder, share in zip(holders, divide(used, [1] * len(holders)) if holders else (), strict=True):
            yield from self._spread(cost, share, holder)
        if seats > len(holders):
            yield Share(None, f"{cost.name}: unused seats", round(price * seats) - used)


def _groups(calls: Iterable[Subtotal], key_of: Callable[[Subtotal], tuple[str, ...]]) -> list[list[Subtotal]]:
    groups: dict[tuple[str, ...], list[Subtotal]] = defaultdict(list)
    for part in calls:
        groups[key_of(part)].append(part)
    return [groups[key] for key in sorted(groups)]
