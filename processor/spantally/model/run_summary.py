"""What is known of a run as a whole. A long run's summary is stored, so that one more call need not read all its parts."""

from typing import Final, NamedTuple, final

from mypy_extensions import mypyc_attr

from spantally.model.call import UNKNOWN, Call
from spantally.model.record import CACHE_PROVEN_APART, FAILED, REASONING_PROVEN_APART, Context, Record, View
from spantally.model.sums import Sums

HABITS: Final = CACHE_PROVEN_APART | REASONING_PROVEN_APART
# Past this many groups in one run, further tenants and models are summed as unknown.
MAX_GROUPS: Final = 1000


class Group(NamedTuple):
    """What a run's summary and its budget tell apart."""

    tenant: str
    model: str
    currency: str
    provenance: str
    estimated: bool
    failed: bool
    is_own: bool  # false for a call that has a view here and belongs to another run


def _habit_key(view: View) -> str:
    return f"{view.emitter} {view.route.provider or ''}"


@final
@mypyc_attr(acyclic=True)
class RunSummary:
    def __init__(self) -> None:
        self.is_long = False  # its records are found by their ids, and read only when they are needed
        self.root = b""
        self.root_arrived = 0.0
        self.root_failed = False
        self.last_arrived = 0.0
        self.context: Context | None = None  # the latest
        self.context_at = 0
        self.habits: dict[str, int] | None = None  # by emitter and provider: what some record's own numbers have proved
        self.credit: dict[str, Sums] | None = None  # by currency: what the counters got for rows that are gone
        self.totals: dict[Group, Sums] | None = None  # kept only for a long run

    @property
    def ended(self) -> str | None:
        """Its root's outcome, once the root has arrived."""
        return None if not self.root else "error" if self.root_failed else "ok"

    def note(self, record: Record) -> bool:
        """True if the record proves a new habit."""
        self.last_arrived = max(self.last_arrived, record.arrived)
        if record.is_root() and (not self.root or record.id <= self.root):
            self.root = record.id
            self.root_arrived = record.arrived
            self.root_failed = record.flags & FAILED != 0
        if record.context is not None and record.end >= self.context_at:
            self.context = record.context
            self.context_at = record.end
        view = record.view
        if view is None or not record.flags & HABITS or not record.flags & HABITS & ~self.habits_of(view):
            return False
        self.habits = (self.habits or {}) | {_habit_key(view): self.habits_of(view) | (record.flags & HABITS)}
        return True

    def habits_of(self, view: View) -> int:
        return 0 if self.habits is None else self.habits.get(_habit_key(view), 0)


def _group_of(totals: dict[Group, Sums], run: bytes, call: Call, times: int) -> Group:
    terms = call.terms
    tenant, model = call.dimension("tenant"), call.dimension("model")
    group = Group(tenant, model, terms.currency, terms.provenance, terms.estimated, call.failed, call.run == run)
    if group not in totals and (times < 0 or len(totals) >= MAX_GROUPS):
        return group._replace(tenant=UNKNOWN, model=UNKNOWN)
    return group


def totals_of(run: bytes, calls: list[Call]) -> dict[Group, Sums]:
    """Neighbours are mostly of one group, which is then found only once."""
    totals: dict[Group, Sums] = {}
    last: Call | None = None
    sums = Sums()
    for call in calls:
        if last is None or not _are_alike(call, last):
            sums = totals.setdefault(_group_of(totals, run, call, 1), Sums())
        call.add_to(sums)
        last = call
    return {group: sums for group, sums in totals.items() if sums.calls or not sums.is_zero()}


def _are_alike(one: Call, other: Call) -> bool:
    is_same_tenant = one.labels is other.labels or one.labels.get("tenant") == other.labels.get("tenant")
    return one.terms is other.terms and one.failed == other.failed and one.run == other.run and is_same_tenant


def add_to_totals(totals: dict[Group, Sums], run: bytes, call: Call, times: int) -> None:
    group = _group_of(totals, run, call, times)
    sums = totals.setdefault(group, Sums())
    sums.add(call.sums(), times)
    if sums.is_zero():
        del totals[group]
