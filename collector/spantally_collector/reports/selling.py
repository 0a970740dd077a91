"""Adds selling prices to a report."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Final

from spantally.prices import NoExchangeRate, Pricer
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.query.conditions import dimensions_in
from spantally_collector.query.periods import UNITS, day_of
from spantally_collector.query.selling import PriceList, at_rates, marked_up
from spantally_collector.query.source import Piece
from spantally_collector.reports.totals import Row, total_of

# All that a customer sees of a row, beside its dimensions.
FOR_CUSTOMERS: Final = (
    "calls", "failed_calls", "input_tokens", "fresh_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens",
    "reasoning_tokens", "price", "currency", "hit_ratio", "measured", "calls_without_usage", "sampled_upstream",
)  # fmt: skip


class Seller:
    def __init__(self, config: Config, pricer: Pricer) -> None:
        self._settings, self._prices = config.prices, PriceList(config.selling, pricer)
        # What a group's pieces must be told apart by.
        self.dimensions = dimensions_in(config.selling)
        self.changes = [day for price in config.selling for day in (price.since, price.until) if day]
        if any(price.markup_percent is None for price in config.selling):
            self.changes += [rate.since for rate in config.prices.exchange_rates]

    def margin_of(self, pieces: Iterable[Piece], currency: str) -> int:
        settings, margin = self._settings, 0
        alike: dict[tuple[tuple[str, ...], int], list[Piece]] = defaultdict(list)
        for piece in pieces:
            alike[piece.slice.values, piece.rate_start].append(piece)
        for (values, start), some in alike.items():
            totals, day = total_of(some, currency, settings), day_of(start)
            selling = self._prices.price_for(dict(zip(self.dimensions, values, strict=True)), day)
            price = marked_up(selling, totals.nanos)
            if selling and selling.markup_percent is None:
                try:
                    price, _ = settings.convert(
                        at_rates(selling, totals.sums), selling.currency or settings.currency, currency, day
                    )
                except NoExchangeRate as error:
                    raise UserError(f"For a selling price, there is {error}") from None
            margin += price - totals.nanos
        return margin


def rows_for_customer(rows: Iterable[Row], by: Sequence[str], top: int) -> list[Row]:
    """They are ranked by price, so that not even their order tells of the cost."""
    shown = ({name: row[name] for name in (*by, *FOR_CUSTOMERS)} for row in rows)
    ranked = heapq.nsmallest(top, shown, key=lambda row: (-Decimal(str(row["price"])), [row[name] for name in (*by, "currency")]))
    if "hour" in by:  # by its name, a repeated hour may sort before the first
        return sorted(ranked, key=lambda row: datetime.fromisoformat(str(row["hour"])))
    return sorted(ranked, key=lambda row: [row[name] for name in by if name in UNITS])
