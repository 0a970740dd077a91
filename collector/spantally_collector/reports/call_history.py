"""The entries of the log that led to a call: when each was written, why, and what it changed."""

from collections.abc import Sequence
from typing import NamedTuple

from spantally.model.call import Call
from spantally.prices import from_nanos
from spantally_collector.config.binding import Binding
from spantally_collector.query.periods import timestamp
from spantally_collector.reports.call_details import Node, counts_of
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.run_log import positions_of, read_parts


class _Entry(NamedTuple):
    call: Call
    written: float
    reason: str


def _views_of(call: Call) -> list[tuple[bytes, bytes]]:
    return [(call.run_of_view(place), span) for place, span in enumerate(call.views)]


def _facts(call: Call) -> dict[str, object]:
    named = {name: call.dimension(name) for name in ("provider", "model", "outcome")}
    price = {"cost": f"{from_nanos(call.cost):f} {call.terms.currency}", "source": call.terms.source or None}
    return {"records": len(call.views), **call.labels, **named, **counts_of(call.usage), **price}


def _changes(before: Call, after: Call) -> list[Node]:
    old, new = _facts(before), _facts(after)
    return [{"of": name, "from": old.get(name), "to": new.get(name)} for name in old | new if old.get(name) != new.get(name)]


def _add(history: list[_Entry], entry: _Entry) -> None:
    """When a call moves to another run, one step may write its new entry before its reversal."""
    place = len(history)
    while place and entry.call.sign < 0 < history[place - 1].call.sign:
        before = history[place - 1]
        if before.written != entry.written or before.call.run == entry.call.run:
            break
        place -= 1
    history.insert(place, entry)


def _node(entry: _Entry, before: _Entry | None) -> Node:
    call = entry.call
    return {
        "position": call.part,
        "written": timestamp(round(entry.written * 1e9)),
        "reason": entry.reason,
        "sign": call.sign,
        "cost": f"{from_nanos(call.sign * call.cost):f}",
        "currency": call.terms.currency,
        "changes": _changes(before.call, call) if before and before.call.sign < 0 < call.sign else [],
    }


def histories_of(ledger: Ledger, calls: Sequence[Call], binding: Binding) -> dict[Call, list[Node]]:
    """An entry is in a call's history if the two share a record. Entries outside the binding are left out."""
    by_view = {view: call for call in calls for view in _views_of(call)}
    histories: dict[Call, list[_Entry]] = {call: [] for call in calls}
    for part in read_parts(ledger, positions_of(ledger, {run for run, _ in by_view})):
        for entry in part.entries:
            if entry.is_spend() and binding.holds(entry):
                for call in {by_view[view] for view in _views_of(entry) if view in by_view}:
                    _add(histories[call], _Entry(entry, part.written, part.reason))
    return {call: list(map(_node, history, [None, *history])) for call, history in histories.items()}
