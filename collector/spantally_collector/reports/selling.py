"""Adds selling prices to a report."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Final

from spantally.prices import NoExchangeRate, Pricer
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.query.conditions import dimensions_in
from spantally_collector.query.periods import Period, day_of, start_of
from spantally_collector.query.selling import PriceList, at_rates, marked_up
from spantally_collector.query.source import Source
from spantally_collector.reports.totals import Report, Row, build_report

# All that a customer sees of a row, beside its dimensions.
FOR_CUSTOMERS: Final = (
    "calls", "failed_calls", "input_tokens", "fresh_input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens",
    "reasoning_tokens", "price", "currency", "hit_ratio", "measured", "calls_without_usage", "sampled_upstream",
)  # fmt: skip


def _pieces(period: Period, config: Config) -> list[Period]:
    days = [day for price in config.selling for day in (price.since, price.until) if day]
    if any(price.markup_percent is None for price in config.selling):
        days += [rate.since for rate in config.prices.exchange_rates]
    edges = {*period, *(at for at in map(start_of, days) if period.since < at < period.until)}
    return [Period(*piece) for piece in pairwise(sorted(edges))]


def with_prices(report: Report, source: Source, config: Config) -> Report:
    """The report as it is, if the config sells nothing."""
    if not config.selling:
        return report
    query, settings, margins = report.query, config.prices, Counter[tuple[tuple[str, ...], str]]()
    prices, by = PriceList(config.selling, Pricer(settings, Problems())), [*query.by]
    by += [name for name in dimensions_in(config.selling) if name not in by]
    for period in _pieces(query.period, config):
        finer, day = replace(query, by=by, period=period), day_of(period.since)
        is_same = by == list(query.by) and period == query.period
        for (values, currency), totals in (report if is_same else build_report(source, finer, settings)).groups.items():
            selling = prices.price_for(dict(zip(by, values, strict=True)), day)
            price = marked_up(selling, totals.nanos)
            if selling and selling.markup_percent is None:
                try:
                    price = settings.convert(
                        at_rates(selling, totals.sums), selling.currency or settings.currency, currency, day
                    )[0]
                except NoExchangeRate as error:
                    raise UserError(f"For a selling price, there is {error}") from None
            margins[values[: len(query.by)], currency] += price - totals.nanos
    return replace(report, prices={key: totals.nanos + margins[key] for key, totals in report.groups.items()})


def rows_for_customer(report: Report, top: int | None) -> list[Row]:
    """They are ranked by price, so that not even their order tells of the cost. This uses the report up."""
    for key, totals in report.groups.items():
        totals.sums.cost = report.prices[key]
    return [{name: row[name] for name in (*report.query.by, *FOR_CUSTOMERS)} for row in report.rows(top)]
