"""Rounds an allocation, or the difference between two, to a statement's lines."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Final

from spantally_collector.statements.allocation import Allocation, Figures, Key
from spantally_collector.statements.model import Line
from spantally_collector.statements.rounding import in_minor_units, minor_unit, round_by_levels

Levels = Sequence[Callable[[Key], object]]

_CHARGE: Final = attrgetter("kind", "description")
_ROW: Final = attrgetter("payer.values")
_PROVIDER: Final = attrgetter("payer.provider")
_NOTHING: Final = Figures()


def lines_of(allocation: Allocation, by: Sequence[str]) -> list[Line]:
    """Each bill is rounded first, then each of its charges, so that the rows for tax add up to the tax."""
    return [line for line in _rounded({}, allocation, by, (_CHARGE, _ROW, _PROVIDER)) if line.amount or line.price or line.calls]


def lines_between(before: Allocation, after: Allocation, by: Sequence[str]) -> list[Line]:
    """The difference is rounded, and not each side, so that no cent moves between rows that nothing has happened to."""
    return [line for line in _rounded(before, after, by, (_ROW, _CHARGE, _PROVIDER)) if line.amount or line.price]


def _rounded(before: Allocation, after: Allocation, by: Sequence[str], levels: Levels) -> Iterator[Line]:
    pools: dict[tuple[str | None, str], dict[Key, tuple[Figures, Figures]]] = defaultdict(dict)
    for key in before | after:
        pools[key.bill, key.currency][key] = before.get(key, _NOTHING), after.get(key, _NOTHING)
    for (bill, currency), pool in pools.items():
        amounts = _differences({key: (was.amount, now.amount) for key, (was, now) in pool.items()}, currency, levels)
        # What is passed on at cost is so to the cent.
        sold = {
            key: (was.price, now.price) for key, (was, now) in pool.items() if (was.price, now.price) != (was.amount, now.amount)
        }
        prices = amounts | _differences(sold, currency, levels)
        for key, (was, now) in pool.items():
            labels = dict(zip(by, key.payer.values, strict=True), provider=key.payer.provider)
            counts = now.calls - was.calls, now.tokens - was.tokens
            yield Line(labels, key.kind, key.description, bill, currency, amounts[key], prices[key], *counts)


def _differences(amounts: dict[Key, tuple[int, int]], currency: str, levels: Levels) -> dict[Key, int]:
    """Takes each key's amount before and after."""
    old_total, new_total = (in_minor_units(sum(pair[side] for pair in amounts.values()), currency) for side in (0, 1))
    exact = {key: now - was for key, (was, now) in amounts.items()}
    return round_by_levels(new_total - old_total, exact, minor_unit(currency), levels)
