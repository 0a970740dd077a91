"""Totals by any dimensions, over any period."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import NamedTuple

from spantally.model.totals import Totals
from spantally.prices import ExchangeRate, NoExchangeRate, PriceSettings
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.query.periods import ALL_TIME, UNITS, Period, moment
from spantally_collector.query.source import Conversion, Filter, Piece, Ranking, Side, Source, check_dimension, dimensions_of

Row = dict[str, object]


@dataclass(frozen=True)
class Query:
    by: Sequence[str] = ()
    where: Sequence[Filter] = ()
    period: Period = ALL_TIME
    zone: tzinfo = UTC
    currency: str | None = None
    per: str | None = None  # the dimension whose values are units
    as_model: str | None = None

    def ranking(self, prices: PriceSettings, top: int | None = None) -> Ranking:
        conversion = Conversion(self.currency, prices.exchange_rates) if self.currency else None
        return Ranking(self.by, self.where, [Side(self.period)], self.zone, top=top, conversion=conversion, per=self.per)


class Report(NamedTuple):
    groups: dict[tuple[tuple[str, ...], str], Totals]  # by the dimensions' values and the currency


def fields_of(totals: Totals) -> Row:
    ratio, sums = totals.hit_ratio, totals.sums
    return {
        "calls": sums.calls,
        "failed_calls": totals.failed_calls,
        "input_tokens": sums.input_tokens,
        "fresh_input_tokens": sums.fresh_input_tokens,
        "cache_read_tokens": sums.cache_read_tokens,
        "cache_write_tokens": sums.cache_write_tokens,
        "output_tokens": sums.output_tokens,
        "reasoning_tokens": sums.reasoning_tokens,
        "cost": f"{totals.cost:f}",
        "currency": totals.currency,
        "provenance": totals.provenance,
        "cost_by_provenance": {name: f"{cost:f}" for name, cost in totals.cost_by_provenance.items()},
        "estimated": totals.estimated,
        "hit_ratio": None if ratio is None else round(ratio, 6),
        "measured": ratio is not None,
        "unpriced_calls": totals.unpriced_calls,
        "calls_without_usage": sums.calls_without_usage,
        "sampled_upstream": totals.sampled,
    }


def parse_by(texts: Sequence[str], config: Config) -> list[str]:
    valid = (*dimensions_of(config), *UNITS)
    return list(dict.fromkeys(check_dimension(name, valid) for text in texts for name in text.split(",") if name.strip()))


def total_of(pieces: Iterable[Piece], currency: str, prices: PriceSettings, rates: set[ExchangeRate] | None = None) -> Totals:
    """It adds the exchange rates that it uses to `rates`."""
    totals = Totals(currency)
    for _, rate_start, part in pieces:
        sums = part.sums
        if part.currency != currency:
            sums = sums.copy()
            try:
                sums.cost, rate = prices.convert(sums.cost, part.currency, currency, moment(rate_start).date())
            except NoExchangeRate as error:
                raise UserError(f"There is {error}") from None
            if rate and rates is not None:
                rates.add(rate)
        totals.add(sums, part.provenance, part.estimated, part.failed, part.sampled)
    return totals


def build_report(source: Source, query: Query, prices: PriceSettings, top: int | None = None) -> Report:
    """All its groups are in memory, the costliest first. `rows.report_rows` has no such limit."""
    groups = source.groups(query.ranking(prices, top))
    return Report({(group.values, group.currency): total_of(group.pieces, group.currency, prices) for group in groups})
