"""Why a call is what it is: its records, the rules that made them one call, its replays, its labels' sources and its price."""

from typing import Any, Final

from spantally.accounting.filing import response_keys
from spantally.accounting.workspace import Workspace
from spantally.matching.pairing import Group, group_views
from spantally.matching.rules import ID_REACH, REPLAY
from spantally.matching.views import ResolvedView
from spantally.model import keys
from spantally.model.call import AGGREGATE, UNDECIDED, Call
from spantally.model.record import CALL, EVENT, RESTATED, Record
from spantally.model.route import UNPRICED
from spantally.model.usage import BUCKETS, Usage
from spantally.prices import Pricer, from_nanos
from spantally.settings import Rules
from spantally_collector.config.binding import Binding
from spantally_collector.query.periods import timestamp
from spantally_collector.store.ledger import Ledger

# In the order of `Ancestors.layers`.
LAYERS: Final = ("an ancestor in another process", "the resource", "an ancestor", "its own record")
MAX_REPLAYS: Final = 20
MAX_RECORDS_HELD: Final = 20_000

Node = dict[str, Any]


def counts_of(usage: Usage | None) -> dict[str, int | float]:
    buckets = {name: count for name in BUCKETS if (count := getattr(usage, name, None)) is not None}
    return buckets | ((usage and usage.details) or {})


def _price(call: Call, pricer: Pricer) -> Node:
    terms = call.terms
    quote = pricer.quote(terms.route, call.at, call.labels)
    revision = quote.terms.revision if quote.tariff else ""
    lines = pricer.explain(call) if terms.rates or (revision and revision == terms.revision) else []
    had_our_price = bool(terms.revision) or terms.provenance == UNPRICED
    return {
        "cost": f"{from_nanos(call.cost):f}",
        "currency": terms.currency,
        "provenance": terms.provenance,
        "source": terms.source,
        "revision": terms.revision,
        "rates": terms.rates or None,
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
        "prices_have_changed": bool(call.usage) and had_our_price and revision != terms.revision,
    }


def _view(view: ResolvedView, run: bytes) -> Node:
    return {
        "id": view.record.id.hex(),
        "kind": "event" if view.is_event() else "span",
        "emitter": view.view.emitter,
        "dialect": view.view.dialect,
        "usage": counts_of(view.usage),
        "failed": view.is_failed(),
        "other_run": None if view.record.run == run else view.record.run.hex(),
    }


class CallDetails:
    def __init__(self, ledger: Ledger, run: bytes, rules: Rules, binding: Binding) -> None:
        self._ledger, self._run, self._rules, self._binding = ledger, run, rules, binding
        self._workspace = Workspace(ledger, rules.across_processes)
        self._max_records = 0

    def _make_room(self) -> None:
        """A workspace keeps all that it reads. What a single call needs, such as a deep chain, is not read again for each."""
        held = sum(len(run.records) for run in self._workspace.runs.values())
        if not self._max_records and held:
            self._max_records = MAX_RECORDS_HELD + 2 * held
        elif held > self._max_records:
            self._workspace.close()
            self._workspace, self._max_records = Workspace(self._ledger, self._rules.across_processes), 0

    def parent_of(self, record: Record) -> Record | None:
        return self._workspace.run(record.run).ancestry.find(record.parent)

    def _resolved(self, run_key: bytes, span: bytes) -> ResolvedView | None:
        run = self._workspace.run(run_key)
        record = run.ancestry.find(span)
        return self._workspace.resolved(run, record) if record and record.view and not record.flags & RESTATED else None

    def _call_of(self, view: ResolvedView) -> Call | None:
        return self._workspace.call_of(self._workspace.run(view.record.run), view.record.id)

    def _grouped(self, views: list[ResolvedView]) -> list[Group]:
        """The rules are run again, since the ledger keeps only their result."""
        for view in views:
            view.is_gathered, view.is_replay = True, False
        groups = group_views(views, [], self._rules.pricer)
        for view in views:
            view.is_gathered = False
        return groups

    def _with_one_id(self, views: list[ResolvedView], days: list[int]) -> list[ResolvedView]:
        """Other views with one of their response ids: replays of any time, and the rest if they are near or in `days`."""
        wanted, ids = set[int](), {text for view in views for text in view.view.ids}
        for digest in map(keys.hash_of, ids):
            wanted.add(keys.make_key(keys.REPLAY, keys.TIMELESS, digest))
            wanted.update(response_keys(views[0].record, digest, ID_REACH))
            wanted.update(keys.make_key(keys.RESPONSE, day, digest) for day in days)
        found: list[ResolvedView] = []
        for part in self._workspace.read_keys(wanted, MAX_REPLAYS) if wanted else ():
            for record in part.records:
                has_the_id = record.role == CALL and record.view is not None and not ids.isdisjoint(record.view.ids)
                if has_the_id and (view := self._resolved(record.run, record.id)) and view not in views:
                    found.append(view)
        return found

    def of_call(self, call: Call) -> tuple[Node, list[Record]]:
        """With its records in this run, outermost first."""
        self._make_room()
        views = [view for place, span in enumerate(call.views) if (view := self._resolved(call.run_of_view(place), span))]
        views.sort(key=lambda view: (view.record.flags & EVENT, view.record.start, -view.record.end))
        reasons, replays = ["an aggregate that no call accounts for"], list[ResolvedView]()
        if call.kind != AGGREGATE:
            spare = [view for view in self._with_one_id(views, []) if self._call_of(view) is None][:MAX_REPLAYS]
            groups = [group for group in self._grouped(views + spare) if any(view in views for view in group.views)]
            reasons = list(dict.fromkeys(reason for group in groups for reason in group.reasons))
            replays = [view for group in groups for view in group.views if view in spare]
        own_replays = [view for view in replays if all(view.labels.get(name) == value for name, value in self._binding.pairs)]
        if replays and not own_replays and not any(view.is_replay for view in views):
            reasons = [reason for reason in reasons if reason != REPLAY]
        node = {
            "kind": "call",
            "id": call.id,
            "time": timestamp(call.at),
            **{name: call.dimension(name) for name in ("provider", "model", "outcome")},
            "usage": counts_of(call.usage),
            "labels": [
                {"dimension": name, "value": value, "from": self._source_of(name, call, views)}
                for name, value in sorted(call.labels.items())
            ],
            "views": [_view(view, self._run) for view in views],
            "replays": [_view(view, self._run) for view in own_replays],
            "rules": reasons,
            **_price(call, self._rules.pricer),
        }
        return node, [view.record for view in views + own_replays if view.record.run == self._run]

    def _source_of(self, name: str, call: Call, views: list[ResolvedView]) -> str | None:
        if name in call.overrides:
            return "relabel"
        for rank in reversed(range(len(LAYERS))):
            runs = {view.record.run for view in views if view.above.layers(view.record)[rank].get(name) == call.labels[name]}
            if runs:
                return LAYERS[rank] if self._run in runs else "its twin's run"
        return "a lookup" if any(lookup.dimension == name for lookup in self._rules.lookups) else None

    def why_uncounted(self, record: Record) -> str:
        """Takes a view or an aggregate that is in no call of this run."""
        self._make_room()
        view = self._resolved(record.run, record.id)
        call = view and self._call_of(view)
        if call and call.is_spend():
            return f"counted with its twin in run {call.run.hex()}: {'; '.join(self.of_call(call)[0]['rules'])}"
        if call and call.kind == UNDECIDED:
            return "counted when the run closes, if no call turns up"
        if view and not call and record.role == CALL:
            others = self._with_one_id([view], self._ledger.days(keys.RESPONSE))
            original = next(filter(None, map(self._call_of, others)), None)
            return f"a replay of {f'call {original.id} in run {original.run.hex()}' if original else 'another call'}: not counted"
        return "a total that repeats its calls: not counted"
