"""Totals by any dimensions, over any period."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, tzinfo

from spantally.model.totals import Totals
from spantally.prices import ExchangeRate, NoExchangeRate, PriceSettings, from_nanos
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.query.periods import UNITS, Period, around, moment, nanos
from spantally_collector.query.source import DERIVED, Filter, Source, check_dimension
from spantally_collector.reports.formats import Amount

Row = dict[str, object]
Groups = dict[tuple[tuple[str, ...], str], Totals]  # by the dimensions' values and the currency


@dataclass(frozen=True)
class Query:
    by: Sequence[str] = ()
    where: Sequence[Filter] = ()
    period: Period = Period()  # noqa: RUF009
    zone: tzinfo = UTC
    currency: str | None = None


@dataclass
class Report:
    query: Query
    groups: Groups = field(default_factory=dict)
    rates: dict[tuple[tuple[str, ...], str], set[ExchangeRate]] = field(default_factory=dict)
    prices: dict[tuple[tuple[str, ...], str], int] = field(default_factory=dict)  # see selling.py

    def rows(self, top: int | None = None) -> list[Row]:
        """By time and then by cost. With `top`, only that many of the costliest."""
        by = self.query.by
        ranked = sorted(self.groups.items(), key=lambda group: (-group[1].nanos, -group[1].calls, group[0]))[:top]
        if "hour" in by:  # by its name, a repeated hour may sort before the first
            ranked.sort(key=lambda group: datetime.fromisoformat(group[0][0][by.index("hour")]))
        elif times := [place for place, name in enumerate(by) if name in UNITS]:
            ranked.sort(key=lambda group: [group[0][0][place] for place in times])
        rows = [dict(zip(by, key[0], strict=True)) | fields_of(totals) for key, totals in ranked]
        for row, (key, _) in zip(rows, ranked, strict=True) if self.query.currency else ():
            row["exchange_rates"] = sorted(map(str, self.rates.get(key, ())))
        for row, (key, totals) in zip(rows, ranked, strict=True) if self.prices else ():
            row["price"] = Amount(f"{from_nanos(self.prices[key]):f}")
            row["margin"] = Amount(f"{from_nanos(self.prices[key] - totals.nanos):f}")
        return rows


def fields_of(totals: Totals) -> Row:
    ratio = totals.hit_ratio
    return {
        "calls": totals.calls,
        "failed_calls": totals.failed_calls,
        "input_tokens": totals.input_tokens,
        "fresh_input_tokens": totals.fresh_input_tokens,
        "cache_read_tokens": totals.cache_read_tokens,
        "cache_write_tokens": totals.cache_write_tokens,
        "output_tokens": totals.output_tokens,
        "reasoning_tokens": totals.reasoning_tokens,
        "cost": f"{totals.cost:f}",
        "currency": totals.currency,
        "provenance": totals.provenance,
        "cost_by_provenance": {name: f"{cost:f}" for name, cost in totals.cost_by_provenance.items()},
        "estimated": totals.estimated,
        "hit_ratio": None if ratio is None else round(ratio, 6),
        "measured": totals.measured,
        "unpriced_calls": totals.unpriced_calls,
        "calls_without_usage": totals.calls_without_usage,
        "sampled_upstream": totals.sampled,
    }


def columns_of(rows: Sequence[Row], by: Sequence[str]) -> list[str]:
    """A report with no rows still has its header."""
    return list(rows[0] if rows else dict.fromkeys(by) | fields_of(Totals("")))


def parse_by(texts: Sequence[str], config: Config) -> list[str]:
    valid = (*config.dimensions, *DERIVED, *UNITS)
    return list(dict.fromkeys(check_dimension(name, valid) for text in texts for name in text.split(",") if name.strip()))


def _pieces(source: Source, query: Query, prices: PriceSettings) -> Iterator[tuple[dict[str, str], Period]]:
    """Cuts the period wherever a time dimension or an exchange rate changes, and skips what is empty."""
    units = [name for name in query.by if name in UNITS]
    changes = [nanos(datetime.combine(rate.since, time(), UTC)) for rate in prices.exchange_rates if query.currency]
    if not units and not query.currency:
        yield {}, query.period
        return
    since = source.first_call(query.period.since)
    while since is not None and since < query.period.until:
        named = {unit: around(since, unit, query.zone) for unit in units}
        until = min([query.period.until, *(period.until for _, period in named.values()), *(at for at in changes if at > since)])
        yield {unit: name for unit, (name, _) in named.items()}, Period(since, until)
        since = source.first_call(until)


def build_report(source: Source, query: Query, prices: PriceSettings) -> Report:
    report, dimensions = Report(query), [name for name in query.by if name not in UNITS]
    for times, period in _pieces(source, query, prices):
        for part in source.slices(dimensions, query.where, period):
            values = part.values
            if times:
                named = times | dict(zip(dimensions, values, strict=True))
                values = tuple([named[name] for name in query.by])
            key, sums = (values, query.currency or part.currency), part.sums
            if key[1] != part.currency:
                try:
                    cost, rate = prices.convert(sums.cost, part.currency, key[1], moment(period.since).date())
                except NoExchangeRate as error:
                    raise UserError(f"There is {error}") from None
                sums = sums.copy()
                sums.cost = cost
                report.rates.setdefault(key, set()).update([rate] if rate else [])
            if key not in report.groups:
                report.groups[key] = Totals(key[1])
            report.groups[key].add(sums, part.provenance, part.estimated, part.failed, part.sampled)
    return report
