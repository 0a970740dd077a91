"""The answers of the API's statements. It reads no bills: those are given to `spantally close`."""

import io
from dataclasses import replace
from typing import Final

from spantally_collector.config.binding import Binding
from spantally_collector.errors import UserError
from spantally_collector.query.selling import is_customer
from spantally_collector.query.source import filters_of
from spantally_collector.statements.books import Books, Request, for_customer, month_named, parse_by
from spantally_collector.statements.model import Statement
from spantally_collector.statements.rows import record_of, selected
from spantally_collector.statements.text import write_statement
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.statements import read_closings
from spantally_collector.web.downloads import csv_answer
from spantally_collector.web.report_messages import Answer, Question

FOR_BOUND_TOKENS: Final = ("month", "state", "by", "closed_at", "reopened_at")


def list_statements(ledger: Ledger, question: Question) -> object:
    records = [record_of(closing) for closing in read_closings(ledger.tables)]
    return [{name: record[name] for name in FOR_BOUND_TOKENS} for record in records] if question.binding else records


def _own_rows(books: Books, request: Request, binding: Binding) -> Statement:
    if closing := books.closing_of(request.month):
        if lacking := [name for name in binding.dimensions if name not in (*closing.by, "provider")]:
            raise UserError(f"{closing.month} was not closed by {lacking[0]}, so this token has no rows in its statement.")
        whole = books.frozen(closing, request.by)
    else:
        by = books.config.statements.by if request.by is None else request.by
        whole = books.draft(replace(request, by=list(dict.fromkeys([*by, *binding.dimensions])))).statement
    own = replace(selected(whole, filters_of(binding)), by=whole.by if closing else by, notes=[])
    if binding.sees_cost:
        return own
    if is_customer(binding, books.config.selling) or any(line.price != line.amount for line in own.lines):
        return for_customer(own)
    return replace(own, has_prices=False)


def read_statement(books: Books, question: Question) -> tuple[Answer, list[str]]:
    """With its notes."""
    if not (named := question.get("month")):
        raise UserError("Give a month, such as month=2026-12 or month=last.")
    if (wanted := (question.get("format") or "json").lower()) not in ("json", "csv", "focus"):
        raise UserError("format must be json, csv or focus.")
    month = month_named(named)
    request = Request(month, parse_by(question.parameters.get("by", []), books.config, books.closing_of(month)))
    statement = _own_rows(books, request, question.binding) if question.binding else books.statement(request)
    out = io.StringIO()
    write_statement(statement, wanted, out)
    if wanted == "json":
        answer = Answer(200, out.getvalue().encode(), {"Content-Type": "application/json"})
    else:
        name = ["focus" if wanted == "focus" else "statement", month.name, *(["by", *statement.by] if statement.by else [])]
        answer = csv_answer(out.getvalue(), " ".join(name if statement.closing else [*name, "draft"]), question)
    answer.headers["Spantally-Month"] = "closed" if statement.closing else "open"
    return answer, statement.notes
