"""Finds runs: by name, by cost, and those that are still running."""

import re
import time
from collections.abc import Collection
from typing import Final

from spantally.accounting.waits import Timer
from spantally.accounting.workspace import Workspace
from spantally.model.call import Call
from spantally.model.lookups import Lookups
from spantally.model.record import IMPORTED
from spantally.model.totals import Totals
from spantally.settings import Rules
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period, timestamp
from spantally_collector.query.source import Filter
from spantally_collector.reports.totals import Row, fields_of
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.queries import LedgerSource
from spantally_collector.store.run_log import runs_starting_with

RUNNING: Final = "still running"
NEVER_ENDED: Final = "never seen to end"
MAX_NAMES: Final = 5
MAX_RUNS: Final = 10


class Outline:
    """A run in one line."""

    def __init__(self, run: bytes) -> None:
        self.run = run
        self.rows = 0
        self.last_call = 0
        self._names: dict[str, list[str]] = {"tenant": [], "agent": []}
        self._totals: dict[str, Totals] = {}

    def add_call(self, call: Call) -> None:
        self.rows += 1
        self.last_call = max(self.last_call, call.at)
        for dimension, names in self._names.items():
            if (name := call.dimension(dimension)) not in names:
                names[:] = sorted([*names, name])[:MAX_NAMES]
        self._totals.setdefault(call.terms.currency, Totals(call.terms.currency)).add_call(call)

    def fields(self, ended: str) -> Row:
        return {
            "run": self.run.hex(),
            "ended": ended,
            "last_call": timestamp(self.last_call) if self._totals else None,
            **self._names,
            "totals": [fields_of(totals) for _, totals in sorted(self._totals.items())],
        }


def ends_of(ledger: Ledger, runs: Collection[bytes], rules: Rules) -> dict[bytes, str]:
    """Each root's outcome, or else whether the run has closed."""
    workspace, timer, ends = Workspace(ledger), Timer(rules, Lookups.of([]), started=0), {}
    for run in workspace.open(runs):
        is_history = run.is_whole and all(record.flags & IMPORTED for record in run.records.values())
        is_open = not is_history and timer.run_closes_at(run.summary) > time.time()
        ends[run.key] = run.summary.ended or (RUNNING if is_open else NEVER_ENDED)
    workspace.close()
    return ends


def find_run(source: LedgerSource, name: str, tenant: str | None = None) -> bytes:
    name = name.strip().encode(errors="replace").decode()
    runs = runs_starting_with(source.ledger, name.lower()) if re.fullmatch("[0-9a-fA-F]{4,32}", name) else []
    runs = runs or sorted({call.run for call in source.calls([Filter("run_id", (name,))], Period())})
    if tenant is not None:
        own = {call.run for call in source.calls([Filter("tenant", (tenant,))], Period())}
        runs = [run for run in runs if run in own]
    if not runs:
        raise UserError(
            f"No run is named {name!r}. Give a trace id or a run id; `spantally report --by run_id --top 10` lists some."
        )
    if len(runs) > 1:
        raise UserError(f"{name!r} names several traces. Give one of them:\n" + "\n".join(run.hex() for run in runs[:20]))
    return runs[0]


def notable_runs(source: LedgerSource, where: Collection[Filter], period: Period, rules: Rules) -> dict[str, list[Row]]:
    outlines: dict[bytes, Outline] = {}
    costs: dict[bytes, int] = {}
    for call in source.calls(list(where), period):
        outlines.setdefault(call.run, Outline(call.run)).add_call(call)
        costs[call.run] = costs.get(call.run, 0) + call.cost
    ends = ends_of(source.ledger, outlines, rules)
    ranked = [outlines[run].fields(ends[run]) for run in sorted(costs, key=lambda run: -costs[run])]
    return {"costliest": ranked[:MAX_RUNS], "running": [run for run in ranked if run["ended"] == RUNNING][:MAX_RUNS]}
