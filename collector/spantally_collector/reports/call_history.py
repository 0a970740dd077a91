"""The entries of the log that led to a call: when each was written, why, and what it changed."""

from collections import defaultdict
from collections.abc import Sequence

from spantally.model.call import Call
from spantally.prices import from_nanos
from spantally_collector.query.periods import timestamp
from spantally_collector.reports.call_details import Node, counts_of
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.run_log import positions_of, read_parts


def _views_of(call: Call) -> list[tuple[bytes, bytes]]:
    return [(call.run_of_view(place), span) for place, span in enumerate(call.views)]


def _facts(call: Call) -> dict[str, object]:
    named = {name: call.dimension(name) for name in ("provider", "model", "outcome")}
    price = {"cost": f"{from_nanos(call.cost):f} {call.terms.currency}", "source": call.terms.source or None}
    return {"records": len(call.views), **call.labels, **named, **counts_of(call.usage), **price}


def _changes(before: Call, after: Call) -> list[Node]:
    old, new = _facts(before), _facts(after)
    return [{"of": name, "from": old.get(name), "to": new.get(name)} for name in old | new if old.get(name) != new.get(name)]


def histories_of(ledger: Ledger, calls: Sequence[Call], tenant: str | None) -> dict[Call, list[Node]]:
    """An entry is in a call's history if the two share a record. With `tenant`, entries of other tenants are left out."""
    by_view = {view: call for call in calls for view in _views_of(call)}
    histories: dict[Call, list[Node]] = defaultdict(list)
    last_reversed: dict[Call, Call] = {}
    for part in read_parts(ledger, positions_of(ledger, {run for run, _ in by_view})):
        for entry in part.entries:
            if not entry.is_spend() or tenant not in (None, entry.dimension("tenant")):
                continue
            for call in {by_view[view] for view in _views_of(entry) if view in by_view}:
                before = last_reversed.pop(call, None)
                if entry.sign < 0:
                    last_reversed[call] = entry
                histories[call].append({
                    "position": part.id,
                    "written": timestamp(round(part.written * 1e9)),
                    "reason": part.reason,
                    "sign": entry.sign,
                    "cost": f"{from_nanos(entry.sign * entry.cost):f}",
                    "currency": entry.terms.currency,
                    "changes": _changes(before, entry) if before and entry.sign > 0 else [],
                })  # fmt: skip
    return histories
