"""Finds runs: by name, by cost, and those that are still running."""

import re
import time
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, Final

from spantally.accounting.waits import Timer
from spantally.accounting.workspace import Workspace
from spantally.model.call import UNKNOWN, Call
from spantally.model.lookups import Lookups
from spantally.model.record import IMPORTED
from spantally.model.totals import Totals
from spantally.settings import Rules
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.errors import UserError
from spantally_collector.query.periods import ALL_TIME, SECOND, Period, now, timestamp
from spantally_collector.query.source import EXPIRED, Filter, Ranking, Side, Slice, filters_of
from spantally_collector.reports.totals import Row, fields_of
from spantally_collector.store.columnar.runs import last_calls, lately_active, values_starting_with
from spantally_collector.store.columnar.slicing import Ranker
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.queries import LedgerSource
from spantally_collector.store.run_log import positions_of, read_parts, runs_starting_with

RUNNING: Final = "still running"
NEVER_ENDED: Final = "never seen to end"
MAX_NAMES: Final = 5
NAMED: Final = ("tenant", "agent")
SEARCHED: Final = ("run_id", "session", "user")  # beside trace ids, which the log has an index of
MIN_PREFIX: Final = 4
MAX_MATCHES: Final = 20
RUNS_AT_ONCE: Final = 200


class Outline:
    """A run in one line."""

    def __init__(self, run: bytes) -> None:
        self.run = run
        self.rows = 0
        self.last_call = 0
        self._names: dict[str, list[str]] = {name: [] for name in NAMED}
        self._totals: dict[str, Totals] = {}

    def add_call(self, call: Call) -> None:
        self.rows += 1
        self.last_call = max(self.last_call, call.at)
        self._note([call.dimension(name) for name in NAMED], call.terms.currency).add_call(call)

    def add_slice(self, part: Slice) -> None:
        """Takes one by trace id and NAMED."""
        self._note(part.values[1:], part.currency).add(part.sums, part.provenance, part.estimated, part.failed, part.sampled)

    def _note(self, values: Sequence[str], currency: str) -> Totals:
        for names, value in zip(self._names.values(), values, strict=True):
            if value not in names:
                names[:] = sorted([*names, value])[:MAX_NAMES]
        return self._totals.setdefault(currency, Totals(currency))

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


def _outlines(source: LedgerSource, traces: Iterable[str], where: Sequence[Filter], period: Period, rules: Rules) -> list[Row]:
    """Of only those calls of each run that match."""
    outlines = {trace: Outline(bytes.fromhex(trace)) for trace in traces}
    if not outlines:
        return []
    where = [*where, Filter("trace_id", outlines)]
    for part in source.slices(["trace_id", *NAMED], where, period):
        outlines[part.values[0]].add_slice(part)
    for trace, at in last_calls(source.snapshot, where, period).items():
        outlines[trace].last_call = at
    ends = ends_of(source.ledger, [outline.run for outline in outlines.values()], rules)
    return [outline.fields(ends[outline.run]) for outline in outlines.values()]


def _costliest(source: LedgerSource, where: Sequence[Filter], period: Period, count: int) -> list[str]:
    if source.calls_kept_since:
        where = [*where, Filter("trace_id", [EXPIRED], is_wanted=False)]
    leaders, _ = Ranker(source.snapshot, Ranking(["trace_id"], where, [Side(period)])).leaders(count)
    return list(dict.fromkeys(trace for trace, _ in leaders))


def _running(source: LedgerSource, where: Sequence[Filter], period: Period, rules: Rules, count: int) -> list[str]:
    found = lately_active(source.snapshot, where, period, now() - round(rules.waits.max_wait * SECOND))
    running: dict[str, None] = {}
    while len(running) < count and (traces := list(islice(found, RUNS_AT_ONCE))):
        ends = ends_of(source.ledger, list(map(bytes.fromhex, traces)), rules)
        running |= dict.fromkeys(run.hex() for run, end in ends.items() if end == RUNNING)
    return list(running)[:count]


def notable_runs(source: LedgerSource, where: Sequence[Filter], period: Period, rules: Rules, count: int) -> dict[str, list[Row]]:
    lists = {"costliest": _costliest(source, where, period, count), "running": _running(source, where, period, rules, count)}
    traces = {trace for some in lists.values() for trace in some}
    outlines = {outline["run"]: outline for outline in _outlines(source, traces, where, period, rules)}
    return {name: [outlines[trace] for trace in some if trace in outlines] for name, some in lists.items()}


def _cleaned(text: str) -> str:
    """A page may have cut it short."""
    return text.encode(errors="replace").decode().strip().removesuffix("…").removesuffix("...").strip()


def may_be_trace_id(text: str) -> bool:
    return re.fullmatch(f"[0-9a-fA-F]{{{MIN_PREFIX},32}}", _cleaned(text)) is not None


def _matches(source: LedgerSource, text: str, within: Sequence[Filter]) -> list[Filter]:
    """Ids that are the text, in any case, or else those that start with it."""
    found: dict[str, list[str]] = {}
    if may_be_trace_id(text) and (runs := runs_starting_with(source.ledger, text.lower())):
        known = Filter("trace_id", [run.hex() for run in runs])
        found["trace_id"] = source.values("trace_id", [*within, known], ALL_TIME, MAX_MATCHES)
    for name in SEARCHED if text else ():
        values = values_starting_with(source.snapshot, name, text, within, MAX_MATCHES)
        found[name] = [value for value in values if value not in (UNKNOWN, EXPIRED, *found.get("trace_id", ()))]
    whole = {name: [value for value in values if value.lower() == text.lower()] for name, values in found.items()}
    chosen = whole if any(whole.values()) or len(text) < MIN_PREFIX else found
    return [Filter(name, values) for name, values in chosen.items() if values]


def _cost_of(run: Any) -> Decimal:
    return sum((Decimal(totals["cost"]) for totals in run["totals"]), Decimal())


def search_runs(source: LedgerSource, text: str, within: Sequence[Filter], rules: Rules, count: int) -> dict[str, list[Row]]:
    """Over all time, by a trace, run, session or user id. The costliest runs come first, with all their calls."""
    matches = _matches(source, _cleaned(text), within)
    traces = [trace for test in matches for trace in _costliest(source, [*within, test], ALL_TIME, count)]
    found = _outlines(source, traces, within, ALL_TIME, rules)
    return {
        "matches": [{"dimension": test.name, "value": value} for test in matches for value in test.values],
        "found": sorted(found, key=_cost_of, reverse=True)[:count],
    }


def _has_calls(ledger: Ledger, run: bytes, binding: Binding) -> bool:
    calls = (call for part in read_parts(ledger, positions_of(ledger, [run])) if part.run == run for call in part.entries)
    return any(call.is_current and call.is_spend() and binding.holds(call) for call in calls)


def find_run(source: LedgerSource, name: str, binding: Binding = UNBOUND) -> bytes:
    ledger, name = source.ledger, _cleaned(name)
    runs = runs_starting_with(ledger, name.lower()) if may_be_trace_id(name) else []
    if binding or len(runs) > 1:
        runs = [run for run in runs if _has_calls(ledger, run, binding)] or ([] if binding else runs)
    if not runs:
        within = filters_of(binding)
        matches = _matches(source, name, within)
        traces = [trace for test in matches[:1] for trace in _costliest(source, [*within, test], ALL_TIME, MAX_MATCHES)]
        runs = list(map(bytes.fromhex, traces))
    if not runs:
        raise UserError(
            f"No run is named {name!r}. Give a trace, run, session or user id; `spantally report --by run_id` lists some."
        )
    if len(runs) > 1:
        listed = "\n".join(run.hex() for run in runs[:MAX_MATCHES])
        raise UserError(f"{name!r} names several traces. Give one of them:\n{listed}")
    return runs[0]
