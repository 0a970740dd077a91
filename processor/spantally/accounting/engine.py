"""The accounting, from records to ledger rows and the counters' growth.

A visit resolves each run whole, from all its records, so the rows do not depend on order, batching or repetition, and a late
record takes the same path as the first.
"""

from hashlib import blake2b
from typing import Final

from msgspec.structs import replace

from spantally.accounting import settlement
from spantally.accounting.counters import Counters
from spantally.accounting.run_store import Shelf
from spantally.matching import aggregates
from spantally.matching.across_runs import Node, Pairing
from spantally.matching.index import Sightings
from spantally.matching.merge import Draft, merge, outermost_first, view_of
from spantally.matching.resolve import Resolution
from spantally.model.call import Call
from spantally.model.record import FAILED, SAMPLED, Labels, Record
from spantally.model.run import MOST_RECORDS, Change, Link, Run
from spantally.problems import Cause, Problems
from spantally.settings import Rules

RUN_TOO_LONG: Final = Cause(
    "run_too_long",
    f"A run passed {MOST_RECORDS:,} records. All its calls count, but they inherit labels and find twins only within each part.",
    "Start a new trace for each task, or set the labels on the model calls or the resource.",
)


class Books:
    def __init__(
        self, rules: Rules, problems: Problems, shelf: Shelf, counters: Counters | None = None, started: float = 0
    ) -> None:
        self.shelf = shelf
        self.counters = counters or Counters()
        self._problems = problems
        self._started = started
        self.sightings = Sightings()
        self.follow(rules)

    def follow(self, rules: Rules) -> None:
        self.rules = rules
        self._timer = settlement.Timer(rules, self._started)

    def recall(self, run: Run) -> None:
        """Makes a stored run's calls known again to twins that are yet to come."""
        home = Resolution(run, [], self.rules)
        for draft in home.drafts:
            self.sightings.add(home.tag, draft)

    def visit(self, new: dict[bytes, list[Record]], now: float, final: bool = False, unseen: float | None = None) -> list[Change]:
        """Adds records to their runs and saves every run that changed.

        With `final`, no wait is kept. `unseen` is when the oldest record arrived that is still to be visited.
        """
        self.sightings.age(now)
        stored = self.shelf.latest(new)
        changes: list[Change] = []
        opened: dict[bytes, Resolution] = {}
        suspects: list[Node] = []
        for key, records in new.items():
            run = stored.get(key) or Run(key)
            if run.sealed:
                if not run.closed or run.pending:
                    changes.append(self._give_up_waiting(run))
                if not records:
                    continue
                run = run.next_part()
            elif not records and not run.records:
                continue
            home = opened[run.tag] = Resolution(run, records, self.rules)
            self._sight(home, suspects)
        visited = {tag: home for tag, home in opened.items() if home.fresh or home.run.due is not None}

        def open_run(tag: bytes) -> Resolution | None:
            if tag not in opened and (run := self.shelf.latest([tag[:16]]).get(tag[:16])) and run.tag == tag and not run.sealed:
                opened[tag] = Resolution(run, [], self.rules)
            return opened.get(tag)

        linked = [home for home in visited.values() if home.run.links and home.fresh]
        if suspects or linked:
            pairing = Pairing(self.sightings, open_run, self.rules.pricer)
            pairing.pair(suspects, linked)
            visited |= pairing.touched
        for home in [home for home in visited.values() if home.has_running_totals]:
            for record in home.aggregates:
                view = view_of(record)
                later = view.running and self.shelf.note_total(_session(record, home), record.end, home.run.key, view)
                if later and (next_home := open_run(later)):
                    visited[later] = next_home
        while self.sightings.stirred:
            if stirred := open_run(self.sightings.stirred.pop()):
                visited[stirred.tag] = stirred
        changes += [self._conclude(home, now, final, unseen) for home in visited.values()]
        self.shelf.save(changes, now)
        return changes

    def _sight(self, home: Resolution, suspects: list[Node]) -> None:
        """A new record can also change calls that it is no view of, by taking their partner or giving them a tenant."""
        if not home.fresh:
            return
        sightings, tag = self.sightings, home.tag
        known = {call.views: call.labels for call in home.before}
        for draft in home.drafts:
            is_new = not known or known.get(draft.ids) != draft.labels or draft.ids[0] in home.fresh
            if is_new and sightings.add(tag, draft):
                suspects.append(Node(home, draft))

    def _conclude(self, home: Resolution, now: float, final: bool, unseen: float | None) -> Change:
        run, timer = home.run, self._timer
        change = Change(
            run, home.before, run.pending, settlement.excess(run) if run.calls or run.credit else {}, run.row is not None
        )
        if len(run.records) >= MOST_RECORDS:
            self._problems.note(RUN_TOO_LONG)
            run.sealed = final = True
        if home.root is not None:
            run.ended = "error" if home.root.flags & FAILED else "ok"
        if home.with_context:
            self._observe_context(home)
        run.due, run.pending, run.undecided = None, {}, ()
        if not home.drafts and not home.aggregates:
            run.closed = run.closed or home.root is not None
            return change

        waits: list[float] = []
        drafts = self._with_twins(home) if run.links else home.drafts
        extra = self._uncovered(home, drafts) if home.aggregates else []
        if not run.closed:
            closes_at = timer.run_closes_at(home)
            if extra and unseen is not None and unseen < closes_at <= now:
                closes_at = timer.is_visited_by(closes_at)  # calls that came in time, in other runs, may account for it
            if final or closes_at <= now:
                run.closed = True
            else:
                waits.append(closes_at)
        if extra and run.closed:
            drafts = drafts + extra
        elif extra:
            run.undecided = tuple(draft.ids[0] for draft in extra)
            for draft in extra:
                call = self._price(draft, run, None)
                settlement.add_to(run.pending, call.terms.currency, (1, *call.amounts()[1:]))
        waits += self._enter(home, drafts, now, final)
        if waits:
            run.due = timer.next_visit(waits)
        run.seen = b"".join(home.with_views)
        return change

    def _enter(self, home: Resolution, drafts: list[Draft], now: float, final: bool) -> list[float]:
        """Prices the calls, settles those whose wait is over, and returns when the others' waits end."""
        run, counters, waits = home.run, self.counters, []
        calls = self._continue(home, drafts) if home.prior else [self._price(draft, run, None) for draft in drafts]
        for draft, call in zip(drafts, calls, strict=True):
            if call.series is None:
                if final or (sure_at := self._timer.call_is_sure_at(draft, home)) <= now:
                    settlement.settle(call, run, counters, self._problems)
                else:
                    waits.append(sure_at)
                    settlement.add_to(run.pending, call.terms.currency, (1, *call.amounts()[1:]))
        run.calls = calls
        return waits

    def _continue(self, home: Resolution, drafts: list[Draft]) -> list[Call]:
        """Each call takes over from an earlier row that shares a view with it. Rows that none takes over are retracted."""
        run = home.run
        left = dict(enumerate(home.prior))
        places = {view: place for place, call in left.items() for view in call.views}
        pairs = []
        for draft in drafts:
            shared = [place for view in draft.ids if (place := places.get(view, -1)) in left]
            earlier = left.pop(max(shared, key=lambda place: left[place].series is not None)) if shared else None
            pairs.append((self._price(draft, run, earlier), earlier))
        for call in left.values():
            settlement.retract(call, run)
        for call, earlier in pairs:
            if earlier is not None and earlier.series is not None:
                settlement.carry_over(call, earlier, run, self.counters)
        return [call for call, _ in pairs]

    def _price(self, draft: Draft, run: Run, earlier: Call | None) -> Call:
        failed, flags = draft.flags & FAILED != 0, draft.flags
        if earlier is not None and self._has_same_price(draft, earlier):
            cost, ours, terms = earlier.cost, earlier.ours, earlier.terms
        else:
            cost, ours, terms = self.rules.pricer.price(draft.route, draft.usage, draft.claim, draft.end, draft.labels, failed)
        return Call(
            run.key, draft.ids, draft.end, draft.labels, draft.emitters, draft.usage, failed, flags & SAMPLED != 0,
            draft.claim, cost, ours, terms, draft.requests,
        )  # fmt: skip

    def _has_same_price(self, draft: Draft, earlier: Call) -> bool:
        """A price stays as it was applied, even if the prices have changed since."""
        quote = self.rules.pricer.quote
        return (
            (draft.route, draft.usage, draft.claim, draft.end, draft.failed)
            == (earlier.terms.route, earlier.usage, earlier.claim, earlier.at, earlier.failed)
        ) and (
            draft.labels == earlier.labels
            or quote(draft.route, draft.end, draft.labels).terms == quote(draft.route, draft.end, earlier.labels).terms
        )

    def _with_twins(self, home: Resolution) -> list[Draft]:
        """Without the calls that belong to other runs, and with the others' views of those that belong here."""
        links = {link.anchor: link for link in home.run.links}
        found = [(draft, next((links[view] for view in draft.ids if view in links), None)) for draft in home.drafts]
        return [host(draft, link, self.rules) if link else draft for draft, link in found if link is None or link.guests]

    def _uncovered(self, home: Resolution, drafts: list[Draft]) -> list[Draft]:
        run, totals = home.run, home.aggregates
        if run.part:  # what an aggregate sums may lie in an earlier part
            totals = [record for record in totals if record.start > run.earlier_until]
        if home.has_running_totals:
            totals = [self._growth(record, home) if view_of(record).running else record for record in totals]
        # A call that belongs to another run still lies below this run's aggregates.
        left = aggregates.uncovered(totals, drafts + home.drafts if run.links else drafts, home.ancestry, self._is_priced)
        for draft in left:
            # An aggregate that only prices its own calls adds nothing that calls elsewhere could have.
            if draft.requests and draft.ids[0] not in run.accounted and self.sightings.account_for(home.tag, draft):
                run.accounted += draft.ids
        return [draft for draft in left if draft.ids[0] not in run.accounted] if run.accounted else left

    def _growth(self, record: Record, home: Resolution) -> Record:
        before = self.shelf.total_before(_session(record, home), record.end)
        return replace(record, view=aggregates.growth(view_of(record), before))

    def _is_priced(self, draft: Draft) -> bool:
        quote = self.rules.pricer.quote
        return bool(draft.claim or (draft.usage and quote(draft.route, draft.end, draft.labels).tariff))

    def _observe_context(self, home: Resolution) -> None:
        for record in sorted(home.with_context, key=lambda record: (record.end, record.id)):
            if (context := record.context) is not None:
                self.counters.observe(home.ancestry.labels([record]), context, record.end)
                home.run.context = context

    def _give_up_waiting(self, run: Run) -> Change:
        """Its records were forgotten, so nothing more can be learnt about its calls."""
        change = Change(run, run.calls, run.pending, settlement.excess(run))
        run.calls = [replace(call) for call in run.calls]
        for call in run.calls:
            if call.series is None:
                settlement.settle(call, run, self.counters, self._problems)
        run.closed, run.due, run.pending, run.undecided = True, None, {}, ()
        return change


def host(draft: Draft, link: Link, rules: Rules) -> Draft:
    """A call with its views from other runs. What any view says itself comes before what this run's inherit."""
    views = outermost_first([*draft.views, *(view for guest in link.guests for view in guest.views)])
    labels: Labels = {}
    for layer in (*(guest.labels for guest in link.guests), draft.labels, *(view.labels for view in views + draft.views[::-1])):
        labels |= layer
    return merge(views, draft.lines, labels, rules.pricer, (*draft.reasons, link.rule))


def _session(record: Record, home: Resolution) -> bytes:
    """Names the series of running totals that an aggregate belongs to."""
    labels = home.ancestry.labels([record])
    scope = labels.get("session") or record.origin.process
    name = (view_of(record).emitter, labels.get("tenant"), scope, labels.get("agent"))
    return blake2b(ascii(name).encode(), digest_size=16).digest()
