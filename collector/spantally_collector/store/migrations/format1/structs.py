"""What format 1 stored, field by field, and the same in today's terms. Routes, claims and terms have only gained fields."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from spantally.model import record as today
from spantally.model.call import WAITING, Call
from spantally.model.record import Labels
from spantally.model.route import Claim, Route, Terms
from spantally.model.sums import Sums, sums_from
from spantally.model.usage import Usage

RUN_BYTES: Final = 16
ID_BYTES: Final = 8

Amounts = tuple[int, ...]  # the first seven of today's sums


class OldUsage(Struct, array_like=True, gc=False):
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None
    details: dict[str, int | float] | None = None


class OldView(Struct, array_like=True, gc=False):
    emitter: str
    dialect: str
    route: Route
    usage: OldUsage | None = None
    ids: tuple[str, ...] = ()
    claim: Claim | None = None
    running: bool = False


class OldContext(Struct, array_like=True, gc=False):
    used: int | None
    window: int | None
    model: str | None = None


class OldOrigin(Struct, array_like=True, gc=False):
    process: int
    labels: Labels
    host: str | None = None


class OldRecord(Struct, array_like=True, gc=False):
    run: bytes
    id: bytes
    parent: bytes
    role: int
    flags: int
    labels: Labels
    origin: OldOrigin
    arrived: float
    start: int = 0
    end: int = 0
    view: OldView | None = None
    context: OldContext | None = None


class OldCall(Struct, gc=False):
    run: bytes
    views: tuple[bytes, ...]  # some may be in other runs
    at: int
    labels: Labels
    emitters: str
    usage: OldUsage | None
    failed: bool
    sampled: bool
    claim: Claim | None
    cost: int
    ours: int | None
    terms: Terms
    requests: int = 1
    series: int | None = None  # None until it settled
    counted: Amounts | None = None


class Guest(Struct, array_like=True, gc=False):
    """The views of a call that were seen in another run, with the labels that they had there."""

    views: list[OldRecord]
    labels: Labels


class Link(Struct, array_like=True, gc=False):
    """Says that a call has twins in other runs."""

    anchor: bytes  # the smallest id of its views in this run
    partners: list[tuple[bytes, bytes]]  # each twin's tag and anchor. A tag is a run's key, and its part's number unless 0
    rule: str
    guests: list[Guest]  # the twins if the call belongs to this run; empty if it belongs to another


class OldRun(Struct, gc=False):
    """One part of a run. Another started when records came after the earlier ones were forgotten, or after 120,000."""

    key: bytes
    calls: list[OldCall]
    records: list[OldRecord] | None  # None once they were forgotten
    links: list[Link]
    ended: str | None  # its root's outcome
    closed: bool
    last_at: int = 0
    due: float | None = None
    seen: bytes = b""  # the ids of its views and aggregates, joined
    accounted: tuple[bytes, ...] = ()  # aggregates that calls in other runs account for
    credit: dict[str, Amounts] = {}
    context: OldContext | None = None


def split_ids(joined: bytes) -> tuple[bytes, ...]:
    return tuple([joined[first : first + ID_BYTES] for first in range(0, len(joined), ID_BYTES)])


def usage_of(old: OldUsage | None) -> Usage | None:
    return None if old is None else Usage(old.input, old.output, old.cache_read, old.cache_write, old.reasoning, old.details)


def view_of(old: OldView) -> today.View:
    return today.View(old.emitter, old.dialect, old.route, usage_of(old.usage), old.ids, old.claim, old.running)


def context_of(old: OldContext | None) -> today.Context | None:
    return None if old is None else today.Context(old.used, old.window, old.model)


def records_of(olds: list[OldRecord]) -> list[today.Record]:
    """Equal origins and labels become one object, which today's format stores once."""
    origins: dict[tuple[object, ...], today.Origin] = {}
    label_sets: dict[tuple[tuple[str, str], ...], today.LabelSet] = {}
    records = []
    for old in olds:
        place = (old.origin.process, old.origin.host, *old.origin.labels.items())
        if place not in origins:
            origins[place] = today.Origin(old.origin.process, old.origin.labels, old.origin.host)
        labels = label_sets.setdefault(tuple(old.labels.items()), today.LabelSet(old.labels))
        record = today.Record(
            old.run, old.id, old.parent, old.role, old.flags, labels, origins[place], old.arrived, old.start, old.end
        )
        record.view = None if old.view is None else view_of(old.view)
        record.context = context_of(old.context)
        records.append(record)
    return records


def sums_of(amounts: Sequence[int], rest: Sums | None = None) -> Sums:
    """`rest` gives the sums that format 1 did not count."""
    return sums_from([*amounts, *(rest or Sums()).values()[len(amounts) :]])


def call_of(old: OldCall) -> Call:
    call = Call(
        old.run, list(old.views), old.at, old.labels, old.emitters, usage_of(old.usage), old.failed, old.sampled, old.claim,
        old.cost, old.ours, old.terms, old.requests,
    )  # fmt: skip
    call.series = WAITING if old.series is None else old.series
    if old.counted is not None and old.series:
        call.counted = sums_of(old.counted, call.sums())
    return call
