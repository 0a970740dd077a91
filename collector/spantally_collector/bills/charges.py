"""Reads each row of a table as a charge, by its layout."""

import json
import re
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache, partial
from itertools import islice
from typing import Final, NamedTuple

from spantally_collector.bills import parsing
from spantally_collector.bills.meters import MAX_MEANINGS, Meaning, Meters, Names
from spantally_collector.bills.model import EXTRA, Kind, Spelling
from spantally_collector.bills.parsing import BLANK, DOLLAR, BadCell
from spantally_collector.bills.tables import Grouping, Row, Table, has_column, plain_name
from spantally_collector.config.bills import Layout
from spantally_collector.config.section import zone_named
from spantally_collector.errors import UserError
from spantally_collector.query import periods
from spantally_collector.query.periods import Period

ZERO: Final = Decimal(0)
ROWS_SAMPLED: Final = 1000
MAX_ROWS_SEARCHED_FOR_DATES: Final = 200_000
SUMMARY_ROW: Final = re.compile(r"(grand|filtered|invoice)?(sub)?totals?(amountdue)?|sum")
NAMING: Final = ("provider", "category", "service", "product", "meter", "description", "model")
NOT_IN_FOOTERS: Final = (*NAMING, "charge_type", "start")
WORDS: Final = re.compile(r"[A-Za-z ]+")
DETAILS: Final = ("product", "meter", "description", "resource", "unit", "account", "quantity", "amortized", "usd_amount")
MONEY: Final = ("amount", "net_amount", "discount", "included_credits", "amortized", "own_key", "usd_amount")
# Google has these above the header.
ABOVE_HEADER: Final = ("currency", "usd_rate", "month")
DATES_IN_NAME: Final = re.compile(r"(20\d\d-\d\d-\d\d)\D+(20\d\d-\d\d-\d\d)")
# A gateway's fee for calls on the customer's own key is a few percent of their cost.
MAX_OWN_KEY_FEE: Final = Decimal("0.1")


class Charge(NamedTuple):
    """Amounts are in units of the currency."""

    line: int
    rows: int
    period: Period | None  # an instant, if the row has only a start
    meaning: Meaning
    currency: str = ""
    amount: Decimal | None = None
    tokens: Decimal | None = None
    accounts: tuple[tuple[str, str], ...] = ()
    request_ids: tuple[str, ...] = ()
    credit: Decimal = ZERO
    amortized: Decimal = ZERO
    own_key: Decimal = ZERO
    usd_amount: Decimal | None = None


def _is_filled(text: str) -> bool:
    return text.strip().lower() not in BLANK


class ChargeReader:
    def __init__(self, table: Table, layout: Layout, meters: Meters, spelling: Spelling) -> None:
        self.table, self.layout, self.zone, self._meters = table, layout, zone_named(layout.timezone), meters
        self._meaning = lru_cache(MAX_MEANINGS)(partial(meters.meaning, layout=layout))
        wanted = [*layout.columns, *((f"skip {value.lower()}", (column,)) for column, value in layout.skip.items())]
        pairs = [(field, column) for field, columns in wanted for column in columns if table.may_have(column)]
        self._columns = [column for _, column in pairs]
        self._fields = [field for field, _ in pairs]
        self._present = {field for field, column in pairs if has_column(table.names, column)}
        self.has_amounts = bool(self._present & {"amount", "net_amount"})
        self.has_requests = "request_id" in self._present
        if not self.has_amounts and not layout.columns.tokens:
            raise UserError(f"{table.name} has the layout `{layout.name}`, but none of its columns for an amount.")
        self.period_in_name = self._period_in_name()
        self._default_currency = spelling.currency or layout.currency
        self._accounts = [(place, self._columns[place]) for place in self._places("account")]
        self._tokens, self._credits, self._ids = map(self._places, ("tokens", "included_credits", "request_id"))
        self._skips = [(place, field.removeprefix("skip ")) for place, field in enumerate(self._fields) if " " in field]
        self._learn_spelling(spelling)

    def _places(self, *fields: str) -> list[int]:
        return [place for place, field in enumerate(self._fields) if field in fields]

    def _period_in_name(self) -> Period | None:
        """Google's reports have their days only there."""
        found = DATES_IN_NAME.search(self.table.name.rpartition("/")[2]) if self.layout.end_is_last_day else None
        try:
            return found and self._period(found[1], found[2], None)
        except BadCell:
            return None

    def _learn_spelling(self, spelling: Spelling) -> None:
        table, sample = self.table, list(islice(self.table.rows(self._columns), ROWS_SAMPLED))

        def texts(*fields: str) -> list[str]:
            return [row.cells[place] for place in self._places(*fields) for row in sample if _is_filled(row.cells[place])]

        self._has_net_amounts = bool(texts("net_amount"))
        self._mark = spelling.decimal_mark if table.is_from_spreadsheet else "."
        counts = texts("tokens") + (texts("quantity") if self.layout.end_is_last_day else [])
        self._mark = self._mark or parsing.decimal_mark(texts(*MONEY, "quantity"), counts, table.delimiter)
        self._day_first = spelling.day_first
        if self._day_first is None and any(parsing.NUMERIC_DATE.match(text.strip()) for text in texts("start", "end", "month")):
            dates = [self._columns[place] for place in self._places("start", "end", "month")]
            rows = islice(table.rows(dates), MAX_ROWS_SEARCHED_FOR_DATES)
            self._day_first = parsing.is_day_first(text for row in rows for text in row.cells[: len(dates)])
            if self._day_first is None and self.layout.dates and table.delimiter != ";":
                self._day_first = self.layout.dates == "day-first"

        # A spreadsheet rounds Unix seconds to 1.79669E+09, and the next column has the same time.
        rounded = [place for place in self._places("start", "end") if any("E+" in row.cells[place].upper() for row in sample)]
        self._last_first = [(field, place) for place, field in enumerate(self._fields) if place not in rounded][::-1]
        named = [table.currencies.get(plain_name(self._columns[place])) for place in self._places("net_amount", "amount")]
        self._constants = {"currency": next(filter(None, named), "")}
        for field in ABOVE_HEADER:
            above = (table.above_header.get(plain_name(column), "") for column in getattr(self.layout.columns, field))
            self._constants[field] = next(filter(None, above), self._constants.get(field, ""))

    def charges(self) -> Iterator[Charge]:
        return self._read(self.table.rows(self._columns))

    def grouped_charges(self) -> Iterator[Charge] | None:
        """The same sums from fewer rows, in no order, if the table can give them."""
        if self.has_requests or self._mark != "." or not self.layout.has_other_services:
            return None
        summed = self._places(*MONEY, "quantity", "tokens")
        rows = self.table.grouped_rows(
            self._columns, Grouping(summed, self._places(*NAMING), self._meters.clue, self._places(*DETAILS))
        )
        return None if rows is None else self._read(rows)

    def _read(self, rows: Iterator[Row]) -> Iterator[Charge]:
        for row in rows:
            cells = [cell and ("" if (text := cell.strip()).lower() in BLANK else text) for cell in row.cells]
            values = self._values(cells)
            label = row.label or next(filter(None, cells), "total")
            is_footer = values.keys().isdisjoint(NOT_IN_FOOTERS)
            if is_footer:  # below Google's reports, `Subtotal` and `Tax` stand in the column before the amount
                label = next(filter(WORDS.fullmatch, (row.label, *cells)), label)
            if not label[0].isdecimal() and SUMMARY_ROW.fullmatch(plain_name(label)):
                continue
            if is_footer and WORDS.fullmatch(label) and not parsing.currency_named(label):
                cells = ["" if cell == label else cell for cell in cells]
                values = self._values(cells) | {"description": label}
            if any(cells[place].lower() == value for place, value in self._skips):
                values = {field: values[field] for field in ("start", "end", "provider") if field in values}
                cells = [""] * len(cells)
            try:
                yield self._charge(row, cells, values)
            except BadCell as error:
                raise UserError(f"{self.table.name}, {self.table.place} {row.line}: {error}.") from None

    def _values(self, cells: list[str]) -> dict[str, str]:
        """For each field, the first of its columns that is not empty."""
        return self._constants | {field: cells[place] for field, place in self._last_first if cells[place]}

    def _meaning_of(self, values: dict[str, str]) -> Meaning:
        names = Names._make([values.get(field, "") for field in Names._fields])
        may_be_other = self.layout.has_other_services and not names.model
        if may_be_other and not any(self._meters.has_clue(values.get(field, "")) for field in NAMING):
            # Resources and meters are many, and say nothing more of such a row.
            names = Names(names.provider, names.category, names.service, charge_type=names.charge_type)
        meaning = self._meaning(names)
        return meaning._replace(kind=Kind.correction) if values.get("charge_class", "").lower() == "correction" else meaning

    def _charge(self, row: Row, cells: list[str], values: dict[str, str]) -> Charge:
        def figure(field: str) -> Decimal:
            return parsing.number(values[field], self._mark) * self.layout.amount_unit if field in values else ZERO

        meaning = self._meaning_of(values)
        amount = None
        if "net_amount" in values:
            amount = figure("net_amount")
        elif "amount" in values:
            is_in_net_amounts = self._has_net_amounts and values.get("charge_type", "").lower().endswith("discount")
            amount = ZERO if is_in_net_amounts else figure("amount") + figure("discount")
        tokens = None
        if counts := [parsing.number(cells[place], self._mark) for place in self._tokens if cells[place]]:
            tokens = sum(counts, ZERO)
        elif meaning.tokens_per_unit and "quantity" in values:
            tokens = parsing.number(values["quantity"], self._mark) * meaning.tokens_per_unit
        period = self._period_of(values, meaning, has_figures=bool(amount or tokens))
        if amount is None and (tokens is None or self.has_amounts):
            return Charge(row.line, row.repeats, period, meaning)

        credit = _credits(values["credits"], self._mark) * row.repeats if "credits" in values else ZERO
        if amount is not None and self._credits:
            credit = sum((parsing.number(cells[place], self._mark) for place in self._credits if cells[place]), ZERO)
            amount -= credit
        currency = self._currency(values)
        charge = Charge(row.line, row.repeats, period, meaning, currency, amount, tokens, credit=credit)
        if not meaning.is_about_models:
            return charge

        usd_amount = None
        if currency != "USD" and amount and "usd_amount" in values:
            usd_amount = figure("usd_amount")
        elif (
            currency != "USD"
            and amount
            and values["usd_rate"]
            and (rate := parsing.number(values["usd_rate"], self._mark)) > 1e-9
        ):
            usd_amount = amount / rate
        if own_key := figure("own_key"):  # those calls are the provider's, in the ledger as on the bills
            is_only_fee = (amount or ZERO) <= own_key * MAX_OWN_KEY_FEE
            tokens, meaning = None, meaning._replace(bucket=EXTRA, description="fee for own keys") if is_only_fee else meaning
        if amount is not None and amount < 0 and meaning.kind is Kind.usage and meaning.model is None and not meaning.bucket:
            meaning = meaning._replace(kind=Kind.credit)
        return charge._replace(
            meaning=meaning,
            tokens=tokens,
            accounts=tuple([(column, cells[place]) for place, column in self._accounts if cells[place]]),
            request_ids=tuple([cells[place] for place in self._ids if cells[place]]),
            amortized=ZERO if amount else figure("amortized"),
            own_key=own_key,
            usd_amount=usd_amount,
        )

    def _currency(self, values: dict[str, str]) -> str:
        named = values["currency"] and parsing.currency_named(values["currency"])
        if named is None:
            raise BadCell(f"{values['currency']!r} is not a currency")
        if named in ("", DOLLAR):
            named = parsing.currency_in(values.get("amount", "")) or DOLLAR
        return self._default_currency if named == DOLLAR else named

    def _period_of(self, values: dict[str, str], meaning: Meaning, has_figures: bool) -> Period | None:
        month = parsing.month_in(values["month"], self._day_first) if values.get("month") else None
        if "start" in values and not (month and meaning.kind is Kind.correction):
            return self._period(values["start"], values.get("end"), self._day_first)
        if has_figures and meaning.kind is Kind.usage and "start" in self._present:
            raise BadCell("it has no date")
        if month:
            return periods.around(periods.start_of(month + timedelta(days=1), self.zone), "month", self.zone)[1]
        return self.period_in_name

    def _period(self, start: str, end: str | None, day_first: bool | None) -> Period:
        since = periods.nanos(parsing.moment_in(start, day_first, self.zone))
        if end is None:
            return Period(since, since + 1)
        last = parsing.moment_in(end, day_first, self.zone)
        until = periods.nanos(last + timedelta(days=1) if self.layout.end_is_last_day else last)
        if until < since:
            raise BadCell(f"it ends on {end!r}, before its start")
        return Period(since, max(until, since + 1))


def _credits(text: str, mark: str | None) -> Decimal:
    if not text.startswith("["):
        return parsing.number(text, mark)
    try:
        credits = json.loads(text, parse_float=str, parse_int=str)
        return sum((parsing.number(credit["amount"] or "0", ".") for credit in credits), ZERO)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise BadCell(f"{text[:100]!r} is not a list of credits, each with an `amount`") from None
