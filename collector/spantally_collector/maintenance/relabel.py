"""Gives stored calls other labels: today's lookups, labels set by hand, or what trace files say under today's keys."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from spantally.accounting.engine import Engine, Outcome
from spantally.accounting.workspace import Workspace
from spantally.model.call import UNKNOWN, Call
from spantally.model.part import RELABEL
from spantally.model.record import Labels, Record
from spantally.problems import Problems
from spantally.settings import Rules
from spantally_collector.maintenance.reprice import amend_calls
from spantally_collector.maintenance.steps import Steps
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.tombstones import Erasures

NOT_STORED: Final = "(not stored)"


class Relabelled(NamedTuple):
    dimension: str
    old: str
    new: str
    currency: str


@dataclass
class Moved:
    calls: int = 0
    cost: int = 0


class Relabeller:
    """Without `apply` it only notes what would move."""

    def __init__(self, ledger: Ledger, rules: Rules, apply: bool) -> None:
        self._ledger, self._apply = ledger, apply
        self._erasures = Erasures(ledger.tables)
        self._engine = Engine(rules, Problems(), ledger)
        self._engine.reason, self._engine.rereads = RELABEL, True
        self.moves: dict[Relabelled, Moved] = defaultdict(Moved)

    def _note(self, old: Labels | None, call: Call) -> None:
        for name in ["run_id"] if old is None else {*old, *call.labels}:
            was, now = (NOT_STORED, "imported") if old is None else (old.get(name, UNKNOWN), call.labels.get(name, UNKNOWN))
            if was != now:
                moved = self.moves[Relabelled(name, was, now, call.terms.currency)]
                moved.calls += call.requests
                moved.cost += call.cost

    def relabel(self, where: Sequence[Filter], period: Period, given: Labels) -> None:
        """With labels `given`, calls get those and keep their own lookups. Without, they get today's lookups."""
        engine = self._engine

        def relabelled(call: Call, workspace: Workspace) -> Call | None:
            if not all(test.holds(call) for test in where):
                return None
            new = call.copy()
            new.overrides = call.overrides | given if given else call.overrides
            new.lookup_revision = call.lookup_revision if given else engine.revisions.current_lookups
            engine.rows.relabel(new, workspace.observed_labels(call))
            new.labels, new.overrides = self._erasures.labels(new.labels), self._erasures.labels(new.overrides)
            if new.labels == call.labels:
                return None
            self._note(call.labels, new)
            return new

        amend_calls(self._ledger, engine, period, relabelled, self._apply)

    def reread(self, batches: Iterable[list[Record]]) -> None:
        """Takes records that were read under today's settings, in place of their stored copies."""
        steps = Steps(self._engine, self._ledger, self._note_step, saves=self._apply)
        for records in batches:
            steps.add(records)
        steps.finish()

    def _note_step(self, outcome: Outcome, _: float) -> None:
        entries = [call for run in outcome.workspace.runs.values() for call in run.new_entries if call.is_spend()]
        before = {view: call.labels for call in entries if call.sign < 0 for view in call.views}
        for call in entries:
            if call.sign > 0:
                self._note(before.get(call.views[0]), call)
