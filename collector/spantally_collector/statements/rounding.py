"""Divides amounts so that the parts add up to the whole, by the largest remainder."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Final, TypeVar

from spantally.model.money import NANOS

K = TypeVar("K")

# ISO 4217's currencies that do not have hundredths.
_DECIMALS: Final = {
    **dict.fromkeys(
        ("BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF"), 0
    ),
    **dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3),
}


def minor_unit(currency: str) -> int:
    """In billionths."""
    return int(NANOS // 10 ** _DECIMALS.get(currency, 2))


def in_minor_units(nanos: int, currency: str) -> int:
    """Halves go away from zero, as on an invoice."""
    unit = minor_unit(currency)
    return (2 * abs(nanos) + unit) // (2 * unit) * (-1 if nanos < 0 else 1)


def as_decimal(minor_units: int, currency: str) -> Decimal:
    return Decimal(f"{minor_units}E-{_DECIMALS.get(currency, 2)}")


def _largest_remainder(total: int, numerators: Sequence[int], denominator: int) -> list[int]:
    """`total` is the sum of the fractions, rounded up or down. Among equal remainders, the first wins."""
    parts = [numerator // denominator for numerator in numerators]
    if left := total - sum(parts):
        for place in sorted(range(len(parts)), key=lambda place: -(numerators[place] % denominator))[:left]:
            parts[place] += 1
    return parts


def divide(total: int, weights: Sequence[int]) -> list[int]:
    """In proportion to weights that are not negative; evenly, if all are zero."""
    weights = weights if any(weights) else [1] * len(weights)
    return _largest_remainder(total, [total * weight for weight in weights], sum(weights))


def round_by_levels(total: int, amounts: Mapping[K, int], unit: int, levels: Sequence[Callable[[K], Any]]) -> dict[K, int]:
    """Rounds to whole units that add up to `total`.

    Each level groups the keys further, and the last tells them all apart. Every group's sum is its exact one, rounded up or down.
    """
    if len(amounts) == 1:
        return dict.fromkeys(amounts, total)
    grouped: dict[Any, dict[K, int]] = defaultdict(dict)
    for key, amount in amounts.items():
        grouped[levels[0](key)][key] = amount
    groups = [grouped[name] for name in sorted(grouped)]
    rounded: dict[K, int] = {}
    for group, share in zip(groups, _largest_remainder(total, [sum(group.values()) for group in groups], unit), strict=True):
        rounded |= round_by_levels(share, group, unit, levels[1:])
    return rounded
