"""Adds up a file's charges by day, in bounded memory, and keeps those of the period that was asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Final, NamedTuple

from spantally_collector.bills.charges import ZERO, Charge, ChargeReader
from spantally_collector.bills.meters import Meaning
from spantally_collector.bills.model import BillLine, Kind
from spantally_collector.bills.parsing import to_nanos
from spantally_collector.errors import UserError
from spantally_collector.query.periods import FOREVER, HOUR, ONE_DAY, Period, day_of, start_of
from spantally_collector.store.data_files import DataFileError

# Every time zone's days start on one.
QUARTER_HOUR: Final = HOUR // 4
SHORTEST_DAY: Final = 23 * HOUR
MAX_REQUESTS_REMEMBERED: Final = 500_000


def hull(periods: Iterable[Period | None]) -> Period | None:
    known = [period for period in periods if period]
    return Period(min(period.since for period in known), max(period.until for period in known)) if known else None


def whole_days(first: date, last: date, zone: tzinfo) -> Period:
    return Period(start_of(first, zone), start_of(last + ONE_DAY, zone))


def same_days_in(zone: tzinfo, asked: Period) -> Period:
    """The UTC days that a period touches, as days of another zone."""
    days = whole_days(day_of(asked.since, UTC), day_of(asked.until - 1, UTC), zone)
    return Period(days.since if asked.since else 0, days.until if asked.until < FOREVER else FOREVER)


@lru_cache(8192)
def _day(quarter_hours: int, zone: tzinfo) -> date:
    return day_of(quarter_hours * QUARTER_HOUR, zone)


def is_within(charge: Charge, wanted: Period) -> bool:
    """Usage over several days belongs where its middle is. A purchase for a year belongs where it starts."""
    if charge.period is None:
        return True
    since, until = charge.period
    return wanted.since <= ((since + until) // 2 if charge.meaning.kind is Kind.usage else since) < wanted.until


class Repeats:
    """Knows the rows of calls that were read a little earlier, as the pages of a growing log repeat them."""

    def __init__(self) -> None:
        self._recent: set[int] = set()
        self._earlier: set[int] = set()
        self.count = 0

    def without(self, charges: Iterable[Charge]) -> Iterator[Charge]:
        for charge in charges:
            if charge.request_ids:
                mark = hash((charge.request_ids, charge.meaning, charge.amount, charge.tokens))
                if mark in self._recent or mark in self._earlier:
                    self.count += 1
                    continue
                if len(self._recent) >= MAX_REQUESTS_REMEMBERED:
                    self._recent, self._earlier = set(), self._recent
                self._recent.add(mark)
            yield charge


class _Key(NamedTuple):
    day: date | None
    last_day: date | None
    meaning: Meaning
    accounts: tuple[tuple[str, str], ...]
    currency: str


@dataclass(slots=True)
class _Sums:
    line: int
    since: int
    rows: int = 0
    amount: Decimal = ZERO
    tokens: Decimal | None = ZERO
    usd_amount: Decimal | None = ZERO
    amortized: Decimal = ZERO
    own_key: Decimal = ZERO

    def add(self, charge: Charge) -> None:
        """A figure that one row with money lacks is not known of the sum."""
        self.line, self.rows = min(self.line, charge.line), self.rows + charge.rows
        self.amount += charge.amount or ZERO
        self.amortized += charge.amortized
        self.own_key += charge.own_key
        if self.tokens is not None and (charge.amount or charge.own_key or charge.tokens is not None):
            self.tokens = None if charge.tokens is None else self.tokens + charge.tokens
        if self.usd_amount is not None and charge.amount:
            self.usd_amount = None if charge.usd_amount is None else self.usd_amount + charge.usd_amount


class SummedLine(NamedTuple):
    line: BillLine
    meaning: Meaning  # before it was set aside as another service's
    since: int  # of its first row, exactly
    quantity: Decimal  # in the unit that the file states


@dataclass
class FileLines:
    reader: ChargeReader
    wanted: Period  # in the file's own days
    lines: list[SummedLine] = field(default_factory=list)
    covers: Period | None = None  # by all its rows, wanted or not
    used: Period | None = None  # by the usage that is wanted
    page_times: dict[int, Period | None] = field(default_factory=dict)  # of each row, if it is a report in pages
    providers: set[str | None] = field(default_factory=set)  # of all its rows that are about models
    rows: int = 0
    rows_without_figures: int = 0


def read_lines(reader: ChargeReader, asked: Period, repeats: Repeats) -> FileLines:
    if grouped := reader.grouped_charges():
        try:
            return _add_up(reader, grouped, asked)
        except (DataFileError, UserError):
            pass  # such as a row of totals; row by row it is either understood, or named with its line
    return _add_up(reader, repeats.without(reader.charges()), asked)


def _add_up(reader: ChargeReader, charges: Iterable[Charge], asked: Period) -> FileLines:
    zone, layout = reader.zone, reader.layout
    file = FileLines(reader, same_days_in(zone, asked))
    sums: dict[_Key, _Sums] = {}
    covered: dict[tuple[bool, bool], set[Period]] = {
        (usage, wanted): set() for usage in (False, True) for wanted in (False, True)
    }
    for charge in charges:
        meaning, period, day, last_day = charge.meaning, charge.period, None, None
        is_wanted = is_within(charge, file.wanted)
        file.rows += charge.rows
        if period:
            day, last_day = _day(period.since // QUARTER_HOUR, zone), _day((period.until - 1) // QUARTER_HOUR, zone)
            length = period.until - period.since
            is_exact = length >= SHORTEST_DAY or (layout.ends_exactly and length > 1)
            covered[_shows_a_day(meaning, length), is_wanted].add(period if is_exact else _whole_days(day, last_day, zone))
            if layout.ends_exactly:
                file.page_times[charge.line] = period
        if meaning.is_about_models:
            file.providers.add(meaning.provider)
        if not charge.currency:
            file.rows_without_figures += is_wanted and meaning.model is not None
        elif is_wanted:
            parts = [charge]
            if charge.credit:
                credit = meaning._replace(kind=Kind.credit, bucket=None, tokens_per_unit=None)
                parts.append(Charge(charge.line, charge.rows, period, credit, charge.currency, charge.credit))
            for part in parts:
                key = _Key(day, last_day, part.meaning, charge.accounts, charge.currency)
                (sums.get(key) or sums.setdefault(key, _Sums(part.line, period.since if period else 0))).add(part)
    file.used = hull(covered[True, True])
    file.covers = hull([file.used, reader.period_in_name, *covered[True, False]]) or hull(
        covered[False, True] | covered[False, False]
    )
    file.lines = sorted((_line(key, each, reader.table.name) for key, each in sums.items()), key=lambda summed: summed.line.line)
    return file


_whole_days = lru_cache(1024)(whole_days)


def _shows_a_day(meaning: Meaning, length: int) -> bool:
    """Tax and fees for a whole month are there from its first day on."""
    return meaning.kind is Kind.usage or (meaning.kind is Kind.fixed and length <= 25 * HOUR)


def _line(key: _Key, sums: _Sums, file: str) -> SummedLine:
    meaning = key.meaning
    line = BillLine(
        provider=meaning.provider,
        kind=meaning.kind if meaning.is_about_models else Kind.other,
        day=key.day,
        last_day=key.last_day,
        accounts=key.accounts,
        service=meaning.service,
        description=meaning.description,
        model=meaning.model,
        is_name_exact=meaning.is_name_exact,
        bucket=meaning.bucket,
        amount=to_nanos(sums.amount),
        currency=key.currency,
        file=file,
        line=sums.line,
        rows=sums.rows,
        tokens=round(sums.tokens) if sums.tokens and meaning.kind is Kind.usage else None,
        usd_amount=to_nanos(sums.usd_amount) if sums.usd_amount else None,
        amortized=to_nanos(sums.amortized),
        own_key=to_nanos(sums.own_key),
    )
    return SummedLine(line, meaning, sums.since, (sums.tokens or ZERO) / (meaning.tokens_per_unit or 1))
