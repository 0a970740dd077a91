"""A statement as the rows that people and programs get."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spantally.prices.patterns import matches
from spantally_collector.errors import UserError
from spantally_collector.query.source import Filter
from spantally_collector.reports.formats import Amount
from spantally_collector.statements.allocation import Figures
from spantally_collector.statements.model import ADJUSTMENT, KINDS, UNALLOCATED, USAGE, Line, Statement
from spantally_collector.statements.rounding import as_decimal
from spantally_collector.store.statements import Closing

Row = dict[str, Any]


class _Key(NamedTuple):
    """In the order of the rows."""

    is_unallocated: bool
    values: tuple[str, ...]
    currency: str
    kind: int
    for_month: str
    reason: str
    description: str


def amount_text(minor_units: int, currency: str) -> Amount:
    return Amount(f"{as_decimal(minor_units, currency):f}")


def totals_of(lines: Iterable[Line]) -> dict[str, str]:
    totals: Counter[str] = Counter()
    for line in lines:
        totals[line.currency] += line.amount
    return {currency: str(as_decimal(total, currency)) for currency, total in sorted(totals.items())}


def matched(statement: Statement, typed: Sequence[Filter]) -> list[Filter]:
    """As in reports, a value that a row has stands for itself alone, and any other is tried as a pattern."""
    filters = []
    for test in typed:
        if test.name not in (*(statement.closing.by if statement.closing else statement.by), "provider"):
            raise UserError(f"The statement is not by `{test.name}`, so its rows cannot be picked by that.")
        known = {line.labels[test.name] for line in statement.lines}
        patterns = [value for value in test.values if value not in known]
        filters.append(
            test._replace(values={*test.values, *(value for value in known if patterns and matches(patterns, [value]))})
        )
    return filters


def selected(statement: Statement, where: Sequence[Filter]) -> Statement:
    """Filters pick rows from the whole statement, so that each row is as it is there."""
    lines = [line for line in statement.lines if all((line.labels[test.name] in test.values) == test.is_wanted for test in where)]
    return replace(statement, lines=lines)


def columns_of(statement: Statement) -> list[str]:
    prices = ["price", "margin"] if statement.shows_cost else ["price"]
    money = ["amount", *(prices if statement.has_prices else ())]
    return [*statement.by, "kind", "description", "for_month", "reason", "calls", "tokens", *money, "currency"]


def rows_of(statement: Statement) -> list[Row]:
    groups: dict[_Key, Figures] = {}
    for line in statement.lines:
        values = tuple([line.labels[name] for name in statement.by])
        kind, description = (ADJUSTMENT, "") if line.for_month else (line.kind, line.description)
        key = _Key(
            UNALLOCATED in values, values, line.currency, KINDS.index(kind), line.for_month or "", line.reason or "", description
        )
        figures = groups.get(key) or groups.setdefault(key, Figures())
        figures.amount += line.amount
        figures.price += line.price
        figures.calls += line.calls
        figures.tokens += line.tokens
    columns = columns_of(statement)
    kept = (key for key in sorted(groups) if groups[key].amount or groups[key].price or KINDS[key.kind] == USAGE)
    return [{name: row[name] for name in columns} for row in (_row(key, groups[key], statement.by) for key in kept)]


def _row(key: _Key, figures: Figures, by: Sequence[str]) -> Row:
    is_usage = KINDS[key.kind] == USAGE
    return dict(zip(by, key.values, strict=True)) | {
        "kind": KINDS[key.kind],
        "description": key.description or None,
        "for_month": key.for_month or None,
        "reason": key.reason or None,
        "calls": figures.calls if is_usage else None,
        "tokens": figures.tokens if is_usage else None,
        "amount": amount_text(figures.amount, key.currency),
        "price": amount_text(figures.price, key.currency),
        "margin": amount_text(figures.price - figures.amount, key.currency),
        "currency": key.currency,
    }


def record_of(closing: Closing) -> Row:
    reopened = closing.reopened
    return {
        "month": closing.month,
        "state": "reopened" if reopened else "closed",
        "by": closing.by,
        "totals": closing.totals,
        "closed_at": closing.closed.at,
        "closed_by": closing.closed.who,
        "reopened_at": reopened and reopened.at,
        "reopened_by": reopened and reopened.who,
        "reason": reopened and reopened.reason,
        "position": closing.position,
        "bills": [{"file": bill.file, "sha256": bill.sha256} for bill in closing.bills],
        "prices_sha256": closing.prices_sha256,
        "price_revisions": closing.price_revisions,
        "notes": closing.notes,
    }
