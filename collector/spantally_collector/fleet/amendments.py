"""`reprice` and `relabel` change the fleet's ledger. Each instance follows, since its budgets also read its own rows."""

from collections.abc import Callable
from typing import Final, NamedTuple

from spantally.accounting.engine import Engine
from spantally.accounting.workspace import Workspace
from spantally.model.call import Call
from spantally.model.part import RELABEL, REPRICE, Part
from spantally.problems import Problems
from spantally.settings import Rules
from spantally_collector.store.fleet_progress import read_progress, write_progress
from spantally_collector.store.ledger import Ledger

PARTS_AT_ONCE: Final = 500
ENTRIES_AT_ONCE: Final = 4000
# The index `amendments` has the same condition.
_NEXT: Final = f"""SELECT id, reason, length(marks) FROM parts WHERE id > ? AND reason IN ('{REPRICE}', '{RELABEL}')
                   ORDER BY id LIMIT {PARTS_AT_ONCE}"""


class Amendments(NamedTuple):
    reason: str
    rows: list[Call]
    revisions: dict[str, str]
    end: int


def revisions_of(ledger: Ledger, rows: list[Call]) -> dict[str, str]:
    digests = {digest for call in rows for digest in (call.price_revision, call.lookup_revision)}
    return {digest: text for digest in digests if (text := ledger.revision(digest)) is not None}


def read_amendments(fleet: Ledger, position: int | None) -> Amendments | None:
    """Some of the next, if there are any."""
    found = [] if position is None else fleet.tables.execute(_NEXT, (position,)).fetchall()
    if not found:
        return None
    reason, room, ids = found[0][1], ENTRIES_AT_ONCE, []
    for number, own_reason, entries in found:
        if own_reason != reason or room <= 0:
            break
        ids.append(number)
        room -= entries
    rows = [call for part in fleet.parts(ids, with_records=False) for call in part.entries if call.is_current]
    return Amendments(reason, rows, revisions_of(fleet, rows), ids[-1])


def follow(local: Ledger, rules: Rules, amendments: Amendments, now: float) -> None:
    engine = Engine(rules, Problems(), local)
    engine.reason = amendments.reason
    with local.tables.transaction():
        local.save_revisions(amendments.revisions)
        adopt(engine, amendments.rows, now)
        progress = read_progress(local)
        progress.amended_up_to = amendments.end
        write_progress(local, progress)


def counterpart(workspace: Workspace, row: Call) -> Call | None:
    """Takes a row from another ledger."""
    own_view = row.views[(row.view_runs or [row.run]).index(row.run)]
    return workspace.call_of(workspace.run(row.run), own_view)


def adopt(engine: Engine, rows: list[Call], now: float, may_change: Callable[[Part], bool] = lambda _: True) -> None:
    """Gives calls the prices and lookups of another ledger's rows, where both ledgers have the same views of them."""
    workspace = engine.workspace()
    workspace.open([row.run for row in rows])
    wanted: dict[tuple[bytes, bytes], Call] = {}
    parts: set[int] = set()
    for row in rows:
        call = counterpart(workspace, row)
        if call is not None and _observed(call) == _observed(row) and may_change(workspace.parts[call.part]):
            amended = row.copy()
            if (call.lookup_revision, call.overrides) == (row.lookup_revision, row.overrides):
                amended.labels = call.labels  # either ledger may lack some of its ancestors
            if amended.row() != call.row():
                wanted[row.run, row.views[0]] = amended
                parts.add(call.part)
    workspace.close()
    if parts:
        engine.save(engine.amend(sorted(parts), lambda call, _: wanted.get((call.run, call.views[0]))), now)


def _observed(call: Call) -> tuple[object, ...]:
    return call.run, call.views, call.view_runs, call.kind, call.requests, call.usage, call.claim
