"""What stands behind some rows of a statement: their calls by model, their runs, and the bills' lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import Final

import msgspec

from spantally.model.sums import Sums
from spantally.prices import from_nanos
from spantally_collector.query.source import EXPIRED, Filter, Ranking, Side
from spantally_collector.reports.formats import Amount
from spantally_collector.statements.adjustments import carriers_of, reason_for
from spantally_collector.statements.books import Books, Request
from spantally_collector.statements.model import USAGE, BilledLine, Statement
from spantally_collector.statements.rows import Row, matched, record_of, rows_of, selected
from spantally_collector.statements.text import table_of
from spantally_collector.store import statements as stored

MAX_RUNS: Final = 10
MAX_LINES_SHOWN: Final = 40
_HEADINGS: Final = {
    "rows": "The rows",
    "models": "Their calls in the ledger, by model",
    "runs": "Their costliest runs. `spantally explain RUN` shows each call's records and arithmetic",
    "adjusted_runs": "The runs that changed most in the closed months",
    "bill_lines": "The bills' lines for these models, and for what is shared",
    "files": "The bills' files",
}


def _amount(nanos: int) -> Amount:
    return Amount(f"{from_nanos(nanos):f}")


def _sums_by(books: Books, statement: Statement, by: Sequence[str], where: Sequence[Filter], top: int | None) -> list[Row]:
    rows = []
    for group in books.source.groups(Ranking(by, where, [Side(statement.month.period)], top=top)):
        sums = Sums()
        for piece in group.pieces:
            sums.add(piece.slice.sums)
        figures = {"calls": sums.calls, "tokens": sums.tokens, "cost": _amount(sums.cost), "currency": group.currency}
        rows.append(dict(zip(by, group.values, strict=True)) | figures)
    return rows


def _adjusted_runs(books: Books, statement: Statement, where: Sequence[Filter]) -> list[Row]:
    """Of the entries that the log still has."""
    own, months, costs = statement.closing, {line.for_month for line in statement.lines}, defaultdict[tuple[str, ...], int](int)
    for closing in books.standing:
        if closing.month in months:
            earlier = [found for found in (closing, *carriers_of(closing, books.standing)) if not own or found.id < own.id]
            after, up_to = max(found.position for found in earlier), own.position if own else None
            for reason, part in books.source.changes(["run_id"], where, closing.period, after, up_to):
                costs[closing.month, reason_for(reason), part.values[0], part.currency] += part.sums.cost
    return [
        {"for_month": month, "reason": reason, "run_id": run, "change": _amount(cost), "currency": currency}
        for (month, reason, run, currency), cost in nsmallest(MAX_RUNS, costs.items(), key=lambda item: (-abs(item[1]), item[0]))
    ]


def prove(books: Books, request: Request, typed: Sequence[Filter]) -> Row:
    if closing := books.closing_of(request.month):
        statement, files = books.frozen(closing, request.by), record_of(closing)["bills"]
        billed = msgspec.json.decode(stored.read_content(books.ledger.tables, closing, "bill_lines"), type=list[BilledLine])
    else:
        draft = books.draft(request)
        statement, billed = draft.statement, draft.bill_lines
        files = [
            {"file": file.name, "sha256": file.sha256} for file in dict.fromkeys(f for bill in request.bills for f in bill.files)
        ]
    where = matched(statement, typed)
    statement = selected(statement, where)
    models = _sums_by(books, statement, ["provider", "canonical_model", "revision"], where, None)
    bills, used = {line.bill for line in statement.lines if not line.for_month}, {row["canonical_model"] for row in models}
    has_calls = any(line.calls for line in statement.lines)  # what is nobody's may come from any line
    lines = [
        line for line in billed if line.bill in bills and (line.kind != USAGE or line.model in (None, *used) or not has_calls)
    ]
    return {
        "rows": rows_of(statement),
        "models": models,
        "runs": [row for row in _sums_by(books, statement, ["run_id"], where, MAX_RUNS) if row["run_id"] != EXPIRED],
        "adjusted_runs": _adjusted_runs(books, statement, where),
        "bill_lines": [
            msgspec.structs.asdict(line) | {"day": line.day and line.day.isoformat(), "amount": _amount(line.amount)}
            for line in lines
        ],
        "files": files,
    }


def as_text(proof: Row) -> Iterator[str]:
    for name, heading in _HEADINGS.items():
        if rows := proof[name]:
            most = MAX_LINES_SHOWN if name == "bill_lines" else len(rows)
            more = f"\n{len(rows) - most:,} more are in --format json." if len(rows) > most else ""
            yield f"{heading}:\n{table_of(rows[:most], list(rows[0]))}{more}"
