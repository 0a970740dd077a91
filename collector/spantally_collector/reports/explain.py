"""One run as a tree: each call, what it was merged from, where its labels came from, and its price."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Final

from spantally.matching.resolve import Resolution
from spantally.model.run import Run

from spantally.accounting.engine import host
from spantally.attribution import layers
from spantally.matching.merge import Draft, view_of
from spantally.model.call import Call
from spantally.model.record import AGENT, EVENT, FAILED, TOOL, Record
from spantally.model.route import UNPRICED
from spantally.model.totals import Totals
from spantally.model.usage import BUCKETS, Usage
from spantally.prices import Pricer, from_nanos
from spantally.settings import Rules
from spantally_collector.errors import UserError
from spantally_collector.query.periods import timestamp
from spantally_collector.query.source import Source
from spantally_collector.reports.totals import fields_of

MOST_CALLS: Final = 500
DEEPEST: Final = 30
SHORTEST_PREFIX: Final = 4
# In the order of `layers`.
LAYERS: Final = ("an ancestor in another process", "the resource", "an ancestor", "its own record")

Node = dict[str, Any]


def find_run(source: Source, name: str, tenant: str | None = None) -> bytes:
    name = name.strip().encode(errors="replace").decode()
    keys = source.runs_named(name) if len(name) >= SHORTEST_PREFIX else []
    tenants = {key: {call.dimension("tenant") for part in source.parts(key, False) for call in part.calls} for key in keys}
    keys = (
        [key for key in keys if tenant in tenants[key]] if tenant is not None else [key for key in keys if tenants[key]] or keys
    )
    if not keys:
        raise UserError(
            f"No run is named {name!r}. Give a trace id or a run id; `spantally report --by run_id --top 10` lists some."
        )
    if len(keys) > 1:
        raise UserError(f"{name!r} names several traces. Give one of them:\n" + "\n".join(key.hex() for key in keys))
    return keys[0]


def outline(parts: Sequence[Run], calls: Sequence[Call]) -> Node:
    currencies = sorted({call.terms.currency for call in calls})
    ended = next((part.ended for part in parts if part.ended), None)
    return {
        "run": parts[0].key.hex(),
        "ended": ended or ("never seen to end" if parts[-1].closed else "still running"),
        "last_call": timestamp(max(call.at for call in calls)) if calls else None,
        **{name: sorted({call.dimension(name) for call in calls})[:5] for name in ("tenant", "agent")},
        "totals": [fields_of(Totals(code, (call for call in calls if call.terms.currency == code))) for code in currencies],
    }


def explain(parts: Sequence[Run], rules: Rules, tenant: str | None = None, most_calls: int = MOST_CALLS) -> Node:
    """With `tenant`, other tenants' calls and the spans around them are left out."""
    calls = [call for part in parts for call in part.calls if tenant in (None, call.dimension("tenant"))]
    shown = {call.views for call in sorted(calls, key=lambda call: -call.cost)[:most_calls]}
    nodes: list[Node] = []
    for part in parts:
        own = [call for call in part.calls if call.views in shown]
        if part.records and (own or tenant is None):
            nodes += _Tree(part, own, rules, is_whole=len(own) == len(part.calls) and tenant is None).nodes()
        else:
            nodes += [{"depth": 0, "kind": "call", **_call(call, rules.pricer), "is_forgotten": True} for call in own]
    return outline(parts, calls) | {"nodes": nodes, "calls_left_out": len(calls) - len(shown)}


def _counts(usage: Usage | None) -> dict[str, int | float]:
    return {name: count for name in BUCKETS if (count := getattr(usage, name, None)) is not None} | (
        (usage and usage.details) or {}
    )


def _call(call: Call, pricer: Pricer) -> Node:
    terms = call.terms
    quote = pricer.quote(terms.route, call.at, call.labels)
    revision = quote.terms.revision if quote.tariff else ""
    lines = pricer.explain(call) if terms.rates or (revision and revision == terms.revision) else []
    return {
        "id": call.id,
        "time": timestamp(call.at),
        **{name: call.dimension(name) for name in ("provider", "model", "outcome")},
        "usage": _counts(call.usage),
        "labels": [{"dimension": name, "value": value, "from": None} for name, value in sorted(call.labels.items())],
        "views": [],
        "rules": [],
        "cost": f"{from_nanos(call.cost):f}",
        "currency": terms.currency,
        "provenance": terms.provenance,
        "source": terms.source,
        "revision": terms.revision,
        "estimated": terms.estimated,
        "our_cost": None if call.ours is None else f"{from_nanos(call.ours):f}",
        "arithmetic": [
            {
                "quantity": line.quantity,
                "of": line.bucket,
                "rate": f"{line.rate:f}",
                "per": line.per,
                "amount": f"{from_nanos(line.amount):f}",
            }
            for line in lines
        ],
        "prices_have_changed": bool(call.usage)
        and revision != terms.revision
        and (bool(terms.revision) or terms.provenance == UNPRICED),
    }


class _Tree:
    def __init__(self, run: Run, calls: list[Call], rules: Rules, is_whole: bool) -> None:
        self._home, self._rules, self._is_whole = Resolution(run, [], rules), rules, is_whole
        self._records = self._home.ancestry.records
        self._links = {link.anchor: link for link in run.links}
        self._calls: dict[bytes, tuple[Call, Draft | None]] = {}
        self._merged: set[bytes] = set()
        for call in calls:
            own = [view for view in call.views if view in self._records]
            draft = next(filter(None, map(self._home.draft_with, own)), None)
            if own:
                self._calls[draft.views[0].id if draft else own[0]] = call, draft
                self._merged.update(own)

    def nodes(self) -> Iterator[Node]:
        """Only the records that lead to a call or an aggregate."""
        records = self._records
        children: dict[bytes, list[Record]] = defaultdict(list)
        kept: set[bytes] = set()
        others = [record.id for record in records.values() if record.view and self._is_whole]
        for record in sorted(
            (records[view] for view in {*self._calls, *others[: 4 * MOST_CALLS]}), key=lambda record: (record.start, record.id)
        ):
            chain: set[bytes] = set()
            while record.id not in kept:
                kept.add(record.id)
                chain.add(record.id)
                parent = records.get(record.parent)
                is_top = parent is None or parent.id in chain
                children[b"" if is_top else record.parent].append(record)
                record = record if parent is None else parent
        stack = [(record, 0) for record in reversed(children[b""])]
        while stack:
            record, depth = stack.pop()
            node = self._node(record)
            if node and (depth < DEEPEST or record.view):
                yield {"depth": depth, **node}
                depth = min(depth + 1, DEEPEST)
            stack += [(child, depth) for child in reversed(children[record.id])]

    def _node(self, record: Record) -> Node | None:
        if record.id in self._calls:
            return {"kind": "call", **self._call(*self._calls[record.id], record)}
        if record.id in self._merged:
            return None
        kind = {AGENT: "agent", TOOL: "tool"}.get(record.role, "span" if record.parent else "root")
        node: Node = {"kind": kind, "id": record.id.hex(), "labels": record.labels if self._is_whole else {}, "note": None}
        if record.view and self._is_whole:
            draft = self._home.draft_with(record.id)
            link = draft and self._links.get(draft.ids[0])
            node["usage"] = _counts(record.view.usage)
            if link:
                node["note"] = f"counted with its twin in run {link.partners[0][0][:16].hex()}: {link.rule}"
            else:
                is_open = record.id in self._home.run.undecided
                node["note"] = (
                    "counted when the run closes, if no call turns up"
                    if is_open
                    else "a total that repeats its calls: not counted"
                )
        return node

    def _call(self, call: Call, draft: Draft | None, record: Record) -> Node:
        own = draft.views if draft else [record]
        if draft and (link := self._links.get(draft.ids[0])):
            draft = host(draft, link, self._rules)
        node = _call(call, self._rules.pricer)
        node["rules"] = list(draft.reasons) if draft else ["an aggregate that no call accounts for"]
        node["views"] = [
            {
                "id": view.id.hex(),
                "kind": "event" if view.flags & EVENT else "span",
                "emitter": view_of(view).emitter,
                "dialect": view_of(view).dialect,
                "usage": _counts(view_of(view).usage),
                "failed": bool(view.flags & FAILED),
                "other_run": None if view.run == call.run else view.run.hex(),
            }
            for view in (draft.views if draft else own)
        ]
        strongest_first = list(enumerate(layers(own, list(map(self._home.ancestry.above, own)))))[::-1]
        is_looked_up = {lookup.dimension for lookup in self._rules.lookups}
        for label in node["labels"]:
            name = label["dimension"]
            found = (LAYERS[place // len(own)] for place, layer in strongest_first if layer.get(name) == label["value"])
            label["from"] = next(found, "a lookup" if name in is_looked_up else "its twin's run")
        return node
