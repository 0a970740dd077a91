"""One run as a tree: the spans that lead to its calls, and why each call is what it is.

The run's entries are read twice, a few parts at a time: for its totals and costliest calls, and for those calls' histories.
Only the records around the calls that are shown are kept.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Final

from spantally.model.call import Call
from spantally.model.record import AGENT, RESTATED, TOOL, Record
from spantally.settings import Rules
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.reports.call_details import CallDetails, Node, counts_of
from spantally_collector.reports.call_history import histories_of
from spantally_collector.reports.repeats import mark_repeats
from spantally_collector.reports.runs import Outline, ends_of
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.run_log import positions_of, read_parts

MAX_CALLS: Final = 500
MAX_UNCOUNTED: Final = 2000  # views and aggregates that are no call of this run
MAX_DEPTH: Final = 30


def explain(ledger: Ledger, run: bytes, rules: Rules, binding: Binding = UNBOUND, max_calls: int = MAX_CALLS) -> Node:
    """With a binding, other calls and the spans around them are left out."""
    positions, outline = positions_of(ledger, [run]), Outline(run)

    def calls() -> Iterator[Call]:
        for part in read_parts(ledger, positions):
            for call in part.entries if part.run == run else ():
                if call.is_current and call.is_spend() and binding.holds(call):
                    outline.add_call(call)
                    yield call

    shown = heapq.nsmallest(max_calls, calls(), key=lambda call: (-call.cost, call.at, call.views))
    left_out = outline.rows - len(shown)
    details, histories = CallDetails(ledger, run, rules, binding), histories_of(ledger, shown, binding)
    tree = _Tree(details, shows_labels=not binding and not left_out)
    for call in sorted(shown, key=lambda call: (call.part, call.at)):
        tree.add_call(call, histories[call])
    if not binding and not left_out:
        counted = {view for call in shown for place, view in enumerate(call.views) if call.run_of_view(place) == run}
        records = (record for part in read_parts(ledger, positions, with_records=True) for record in part.records)
        views = (record for record in records if record.view and not record.flags & RESTATED)
        others = (record for record in views if record.run == run and record.id not in counted)
        for record in islice(others, MAX_UNCOUNTED):
            tree.add_uncounted(record)
    nodes = list(tree.nodes())
    mark_repeats(nodes)
    return outline.fields(ends_of(ledger, [run], rules)[run]) | {"nodes": nodes, "calls_left_out": left_out}


class _Tree:
    def __init__(self, details: CallDetails, shows_labels: bool) -> None:
        self._details, self._shows_labels = details, shows_labels
        self._children: dict[bytes, list[Record]] = defaultdict(list)
        self._starts: dict[bytes, int] = {}  # most spans keep no time, so that of a view below them stands in
        self._nodes: dict[bytes, Node | None] = {}  # None for a view that its call lists
        self._without_records: list[Node] = []

    def add_call(self, call: Call, history: list[Node]) -> None:
        node, own_views = self._details.of_call(call)
        node["history"] = history
        if not own_views:
            self._without_records.append({"depth": 0, **node, "is_forgotten": True})
            return
        self._nodes |= dict.fromkeys([view.id for view in own_views]) | {own_views[0].id: node}
        self._place(own_views[0])

    def add_uncounted(self, record: Record) -> None:
        if record.id not in self._nodes:
            usage = counts_of(record.view.usage if record.view else None)
            self._nodes[record.id] = self._span(record) | {"usage": usage, "note": self._details.why_uncounted(record)}
            self._place(record)

    def _place(self, lowest: Record) -> None:
        """With all that lies above it. A cycle is cut where it closes."""
        record: Record | None = lowest
        chain: set[bytes] = set()
        while record is not None and record.id not in self._starts:
            self._starts[record.id] = record.start or lowest.start
            chain.add(record.id)
            parent = self._details.parent_of(record)
            self._children[b"" if parent is None or parent.id in chain else parent.id].append(record)
            record = parent

    def _span(self, record: Record) -> Node:
        kind = {AGENT: "agent", TOOL: "tool"}.get(record.role, "span" if record.parent else "root")
        return {"kind": kind, "id": record.id.hex(), "labels": record.labels if self._shows_labels else {}, "note": None}

    def _below(self, span: bytes, depth: int) -> list[tuple[Record, int]]:
        """The last comes first."""
        children = sorted(self._children[span], key=lambda record: (self._starts[record.id], record.id), reverse=True)
        return [(record, depth) for record in children]

    def nodes(self) -> Iterator[Node]:
        stack = self._below(b"", 0)
        while stack:
            record, depth = stack.pop()
            node = self._nodes[record.id] if record.id in self._nodes else self._span(record)
            if node and (depth < MAX_DEPTH or record.view):
                yield {"depth": depth, **node}
                depth = min(depth + 1, MAX_DEPTH)
            stack += self._below(record.id, depth)
        yield from self._without_records
