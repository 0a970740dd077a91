"""Closes a month, and reopens one."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Final

import msgspec

from spantally.compact_json import to_json
from spantally.model.call import UNKNOWN
from spantally_collector.errors import UserError
from spantally_collector.query.periods import timestamp
from spantally_collector.statements.books import Books, Request
from spantally_collector.statements.model import Month, Statement
from spantally_collector.statements.rows import totals_of
from spantally_collector.store import statements as stored
from spantally_collector.store.statements import Act, Closing, Contents, FileDigest
from spantally_collector.store.tables import Tables
from spantally_collector.store.tombstones import Erasures

MAX_REVISIONS: Final = 10_000


def check_ended(month: Month, now: int) -> None:
    if now < month.period.until:
        raise UserError(
            f"{month.name} has not ended: it can be closed from {timestamp(month.period.until)[:10]} 00:00 UTC. "
            f"`spantally statement {month.name}` shows it as it stands."
        )


def close(books: Books, writer: Tables, request: Request, act: Act) -> Statement:
    """The statement is made from the books' view, so the service is held up only while `writer` stores it."""
    month = request.month
    if standing := books.closing_of(month):
        raise UserError(
            f"{month.name} was already closed, at {standing.closed.at}. `spantally statement {month.name}` prints it. "
            f"If that was a mistake: spantally close {month.name} --reopen --reason TEXT"
        )
    draft = books.draft(request)
    statement, terms = draft.statement, draft.terms
    revisions = set(books.source.values("revision", [], month.period, MAX_REVISIONS))
    closing = Closing(
        id=len(books.closings) + 1,
        month=month.name,
        period=month.period,
        position=books.ledger.last_part(),
        by=terms.by,
        dimensions=draft.dimensions,
        configured=[name for name in draft.dimensions if name in books.config.dimensions],
        carries=list(draft.carried),
        totals=totals_of(statement.lines),
        bills=list(dict.fromkeys(FileDigest(file.name, file.sha256) for bill in request.bills for file in bill.files)),
        prices_sha256=sha256(books.config.prices.to_json().encode()).hexdigest(),
        price_revisions=sorted(revisions - {"", UNKNOWN}),
        notes=statement.notes,
        closed=act,
    )
    contents = Contents(
        to_json(statement.lines), terms.model_dump_json(), to_json(draft.bill_lines), to_json(draft.usage), to_json(draft.carried)
    )
    erased = books.ledger.tables.get("erasures")
    with writer.transaction():
        if stored.read_closings(writer) != books.closings:
            raise UserError("Another month was closed or reopened meanwhile. Nothing was changed: run this again.")
        if stored.reduced_up_to(writer) > closing.position:
            raise UserError("Retention reduced some new calls meanwhile. Nothing was changed: run this again.")
        stored.add_closing(writer, closing, contents)
        # The config may still name someone who was erased, and an erasure may have passed since the books were read.
        if writer.get("erasures") != erased or (erased and (terms.fixed_costs or terms.selling)):
            stored.erase_from_statements(writer, Erasures(writer).is_erased)
    statement.closing = closing
    return statement


def _built_on(closing: Closing, standing: Sequence[Closing]) -> list[Closing]:
    """The later closings whose adjustments start where this one's statement ends."""
    covered = {closing.id, *closing.carries}
    return [later for later in standing if later.id > closing.id and covered.intersection(later.carries)]


def reopen(writer: Tables, month: Month, act: Act) -> Closing:
    with writer.transaction():
        standing = [closing for closing in stored.read_closings(writer) if not closing.reopened]
        closing = next((closing for closing in standing if closing.month == month.name), None)
        if closing is None:
            raise UserError(f"{month.name} is not closed.")
        if later := _built_on(closing, standing):
            raise UserError(f"{later[-1].month} was closed after {month.name}, and builds on it. Reopen {later[-1].month} first.")
        stored.mark_reopened(writer, closing, act)
    return msgspec.structs.replace(closing, reopened=act)
