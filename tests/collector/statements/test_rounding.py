import random
from collections import Counter

import pytest

from spantally_collector.statements.rounding import as_decimal, divide, in_minor_units, round_by_levels


def test_the_largest_remainders_get_what_is_left():
    assert divide(100, [1, 1, 1]) == [34, 33, 33]
    assert divide(10, [14, 26, 60]) == [1, 3, 6]
    assert divide(-100, [1, 1, 1]) == [-33, -33, -34]
    assert divide(3, [0, 0]) == [2, 1]


@pytest.mark.parametrize(
    ("nanos", "currency", "text"),
    [(1_005_000_000, "USD", "1.01"), (-5_000_000, "EUR", "-0.01"), (1_499_999_999, "JPY", "1"), (1_500_000, "KWD", "0.002")],
)
def test_minor_units(nanos, currency, text):
    assert str(as_decimal(in_minor_units(nanos, currency), currency)) == text


def test_every_group_at_every_level_is_within_a_unit():
    pick = random.Random(1)
    for _ in range(300):
        amounts = {(pick.randrange(3), pick.randrange(4), pick.randrange(3)): pick.randint(-300, 900) for _ in range(12)}
        total = round(sum(amounts.values()) / 100)
        rounded = round_by_levels(total, amounts, 100, [lambda key: key[0], lambda key: key[1], lambda key: key[2]])
        assert sum(rounded.values()) == total
        errors = Counter()
        for key, amount in amounts.items():
            errors.update({key[:depth]: 100 * rounded[key] - amount for depth in (1, 2, 3)})
        assert max(map(abs, errors.values())) < 100
