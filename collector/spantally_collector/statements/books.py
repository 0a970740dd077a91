"""A month's statement: the frozen one if the month is closed, and else a draft from the ledger as it stands."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC
from pathlib import Path
from typing import Final

import msgspec

from spantally.prices import Pricer
from spantally.problems import Problems
from spantally_collector.bills import Bill, BillSet, Spelling, read_bills
from spantally_collector.bills.model_names import ModelNames
from spantally_collector.config.model import Config
from spantally_collector.config.statements import Sharing
from spantally_collector.errors import UserError
from spantally_collector.query.periods import around, period_of
from spantally_collector.query.source import Source, check_dimension, dimensions_of
from spantally_collector.query.subtotals import Subtotal
from spantally_collector.statements.adjustments import Carried, adjustments_for
from spantally_collector.statements.allocation import allocate
from spantally_collector.statements.billed import Billing, invoices_among
from spantally_collector.statements.doubts import doubts_about
from spantally_collector.statements.fixed_costs import part_of_month
from spantally_collector.statements.lines import lines_of
from spantally_collector.statements.model import ALL, BilledLine, Line, Month, Statement, Terms
from spantally_collector.statements.usage import dimensions_for, read_usage
from spantally_collector.store import statements as stored
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.statements import Closing

# The columns that a row has beside its dimensions.
OWN_COLUMNS: Final = ("kind", "description", "for_month", "reason", "calls", "tokens", "amount", "price", "margin", "currency")


def month_named(text: str) -> Month:
    return Month(*around(period_of(text or "?", None, None, UTC).since, "month", UTC))


def parse_by(texts: Sequence[str], config: Config, closing: Closing | None = None) -> list[str] | None:
    """A closed month keeps its dimensions, although the config may have lost one."""
    valid = list(dict.fromkeys([*dimensions_of(config), *(closing.by if closing else ())]))
    names = dict.fromkeys(check_dimension(name, valid) for text in texts for name in text.split(",") if name.strip())
    names.pop("currency", None)  # every row has it
    if taken := [name for name in names if name in OWN_COLUMNS]:
        raise UserError(f"A statement has a column `{taken[0]}` of its own. Give the dimension another name, with a lookup.")
    return list(names) if texts else None


def bills_for(month: Month, paths: Sequence[Path], config: Config, spelling: Spelling) -> BillSet:
    return (
        read_bills(paths, month.period, config.bills, Pricer(config.prices, Problems()), spelling) if paths else BillSet([], [])
    )


@dataclass(frozen=True)
class Request:
    """What is None is as in the config."""

    month: Month
    by: list[str] | None = None
    bills: Sequence[Bill] = ()
    shared: Sharing | None = None
    unexplained: Sharing | None = None


@dataclass
class Draft:
    """An open month's statement, with all that closing it would keep."""

    statement: Statement
    terms: Terms
    dimensions: list[str]
    usage: list[Subtotal]
    bill_lines: list[BilledLine]
    carried: Carried = field(default_factory=dict)


class Books:
    """Reads one unchanging view of the ledger."""

    def __init__(self, source: Source, ledger: Ledger, config: Config) -> None:
        self.source, self.ledger, self.config = source, ledger, config
        self.pricer = Pricer(config.prices, Problems())
        self.closings = stored.read_closings(ledger.tables)
        self.standing = [closing for closing in self.closings if not closing.reopened]

    def closing_of(self, month: Month) -> Closing | None:
        return next((closing for closing in self.standing if closing.month == month.name), None)

    def first_open_month(self, after: Closing) -> Month:
        month = Month(*around(after.period.until, "month", UTC))
        return self.first_open_month(closing) if (closing := self.closing_of(month)) else month

    def statement(self, request: Request) -> Statement:
        closing = self.closing_of(request.month)
        return self.frozen(closing, request.by) if closing else self.draft(request).statement

    def frozen(self, closing: Closing, by: list[str] | None = None) -> Statement:
        if lacking := [name for name in by or () if name not in (*closing.by, "provider")]:
            raise UserError(
                f"{closing.month} was closed by {', '.join(closing.by) or 'no dimension'}, so it has no `{lacking[0]}`. "
                f"`spantally report --month {closing.month}` takes any dimension."
            )
        tables = self.ledger.tables
        lines = msgspec.json.decode(stored.read_content(tables, closing, "lines"), type=list[Line])
        terms = Terms.model_validate_json(stored.read_content(tables, closing, "terms"))
        month, by = Month(closing.month, closing.period), closing.by if by is None else by
        return Statement(month, by, lines, _has_prices(terms, lines), closing)

    def _terms(self, request: Request) -> Terms:
        config, month = self.config, request.month
        return Terms(
            by=config.statements.by if request.by is None else request.by,
            shared=request.shared or config.statements.shared,
            unexplained=request.unexplained or config.statements.unexplained,
            currency=config.prices.currency,
            fixed_costs=[cost for cost in config.fixed_costs if part_of_month(cost, month)],
            selling=config.selling,
            exchange_rates=config.prices.exchange_rates,
        )

    def draft(self, request: Request) -> Draft:
        month, terms, notes = request.month, self._terms(request), list[str]()
        invoices = invoices_among(request.bills, notes)
        dimensions = dimensions_for(terms, bool(invoices))
        usage, bill_lines = read_usage(self.source, month, terms, dimensions), []
        if invoices:
            billing = Billing(month, terms, usage, self.pricer, ModelNames(self.pricer, self.config.bills.models))
            terms, bill_lines = billing.terms_with(invoices, self.source), billing.lines
            notes += billing.notes
        notes += doubts_about(month, terms, usage, self.source, self.ledger, self.pricer)
        lines, carried = lines_of(allocate(usage, terms, month, self.pricer), terms.by), {}
        for closing in self.standing:
            if self.first_open_month(closing) == month:
                adjustments, carried[closing.id] = adjustments_for(self.source, self.ledger, closing, self.standing, self.pricer)
                for line in adjustments:
                    line.labels = {name: line.labels.get(name, ALL) for name in (*terms.by, "provider")}
                lines += adjustments
        statement = Statement(month, terms.by, lines, _has_prices(terms, lines), notes=notes)
        return Draft(statement, terms, dimensions, usage, bill_lines, carried)


def _has_prices(terms: Terms, lines: Sequence[Line]) -> bool:
    """An adjustment may come from a month that had selling prices."""
    return bool(terms.selling) or any(line.for_month and line.price not in (0, line.amount) for line in lines)


def for_customer(statement: Statement) -> Statement:
    """With prices in place of costs, and without the lines that cost the customer nothing."""
    lines = [msgspec.structs.replace(line, amount=line.price, bill=None) for line in statement.lines if line.price or line.calls]
    return replace(statement, lines=lines, notes=[], has_prices=True, shows_cost=False)
