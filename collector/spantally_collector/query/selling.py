"""What calls are sold for. Those without a selling price are passed on at cost."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from typing import Final

from spantally.model.money import NANOS, exact
from spantally.model.sums import Sums
from spantally.prices import Pricer
from spantally.prices.patterns import literals, matches
from spantally_collector.config.binding import Binding
from spantally_collector.config.statements import SellingPrice
from spantally_collector.query.conditions import Condition

MILLION: Final = 10**6
_exact: Final = cache(exact)


def is_customer(binding: Binding, prices: Sequence[SellingPrice]) -> bool:
    """Whether a token must not see costs, because some of its calls may have a selling price."""
    exact_names = [(name, value) for name, value in binding.pairs if name not in ("model", "provider")]  # those have aliases
    may_be_sold = any(all(matches(price.when.get(name, "*"), [value]) for name, value in exact_names) for price in prices)
    return bool(binding) and not binding.sees_cost and may_be_sold


class PriceList:
    def __init__(self, prices: Sequence[SellingPrice], pricer: Pricer) -> None:
        def rank(price: SellingPrice) -> tuple[int, int, date]:
            return len(price.when), sum(bool(literals(given)) for given in price.when.values()), price.since or date.min

        self._ranked = [(Condition(price, pricer), price) for price in sorted(prices, key=rank)[::-1]]

    def price_for(self, labels: Mapping[str, str], day: date) -> SellingPrice | None:
        """As with price cards, the one with the most conditions wins, then that with the fewest `*`, then the latest."""
        for condition, price in self._ranked:
            if condition.holds(labels, day):
                return price
        return None


def marked_up(price: SellingPrice | None, cost: int) -> int:
    """The part of a price that follows from the cost, which is none for a rate card."""
    if price is None:
        return cost
    return 0 if price.markup_percent is None else cost + round(cost * _exact(price.markup_percent) / 100)


def at_rates(price: SellingPrice, sums: Sums) -> int:
    """The part that follows from a rate card, in billionths of the card's currency."""
    amount = _exact(price.per_call or 0) * sums.calls
    if rates := price.per_million:
        counted = (
            (rates.input, sums.fresh_input_tokens), (rates.cache_read, sums.cache_read_tokens),
            (rates.cache_write, sums.cache_write_tokens), (rates.output, sums.output_tokens),
        )  # fmt: skip
        for rate, tokens in counted:
            amount += _exact(rates.input if rate is None else rate) * tokens / MILLION
    return round(amount * NANOS)
