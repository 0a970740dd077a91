"""Remembers where recent calls were seen, to find their twins, and the aggregates that sum them, in other runs."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from operator import attrgetter
from typing import Final

from msgspec import Struct

from spantally.drafts import Draft
from spantally.likeness import EVENT_SLACK, ID_REACH, SECOND, differ

# A generation is forgotten when the one after it is this old or this full.
GENERATION_SECONDS: Final = 300
GENERATION_CALLS: Final = 50_000
NEAREST: Final = 16
MOST_SCANNED: Final = 256
MOST_SUMMED: Final = 1000
MOST_WATCHED: Final = 16
# How far apart the ends of twins can be.
COUNTS_REACH: Final = 8 * SECOND
BARE_REACH: Final = SECOND
NO_LIMIT: Final = 1 << 63
_END: Final = attrgetter("end")


class Sighting(Struct, gc=False):
    end: int
    tag: bytes  # of its run
    view: bytes
    emitters: str
    service: str | None
    tenant: str | None
    thread: str | None  # what ties runs together when their traces do not
    input: int | None


class Crowd:
    """Sightings that share a key, in order of time, so that a flood of equal calls stays cheap."""

    __slots__ = ("_emitters_differ", "_runs_differ", "_sightings")

    def __init__(self, *sightings: Sighting) -> None:
        self._sightings = list(sightings)
        self._emitters_differ = self._runs_differ = False

    def add(self, sighting: Sighting) -> bool:
        """False if it holds no twins, which come from different emitters and runs."""
        sightings = self._sightings
        if sightings:
            self._emitters_differ |= sighting.emitters != sightings[0].emitters
            self._runs_differ |= sighting.tag != sightings[0].tag
        insort(sightings, sighting, key=_END)
        return self._emitters_differ and self._runs_differ

    def near(self, own: Sighting, reach: int) -> list[Sighting]:
        sightings = self._sightings
        if not sightings or (not self._emitters_differ and sightings[0].emitters == own.emitters):
            return []
        if not self._runs_differ and sightings[0].tag == own.tag:
            return []
        place = bisect_left(sightings, own.end, key=_END)
        first = bisect_left(sightings, own.end - reach, max(0, place - MOST_SCANNED), place, key=_END)
        last = bisect_right(sightings, own.end + reach, place, min(len(sightings), place + MOST_SCANNED), key=_END)
        earlier, later = _rivals(own, sightings[first:place]), _rivals(own, sightings[place:last])
        return earlier[-NEAREST:] + later[:NEAREST]


def _rivals(own: Sighting, others: list[Sighting]) -> list[Sighting]:
    emitters, tag, tenant = own.emitters, own.tag, own.tenant
    return [
        other
        for other in others
        if other.emitters != emitters and other.tag != tag and (tenant is None or other.tenant in (None, tenant))
    ]


class _Generation:
    def __init__(self, began: float) -> None:
        self.began = began
        self.size = 0
        self.keyed: dict[int, Sighting | Crowd] = {}
        self.bare: dict[str | None, Crowd] = defaultdict(Crowd)  # calls without usage, by service
        self.watched: dict[str, list[bytes]] = {}  # the runs with aggregates that no call accounts for, by thread
        # Calls with usage are sorted only when a call without any, or such an aggregate, needs them.
        self.unsorted: list[Sighting] = []
        self.by_service: dict[str | None, Crowd] = defaultdict(Crowd)
        self.by_thread: dict[str, list[Sighting]] = {}

    def sorted(self) -> "_Generation":
        for sighting in self.unsorted:
            self.by_service[sighting.service].add(sighting)
            if sighting.thread:
                self.by_thread.setdefault(sighting.thread, []).append(sighting)
        self.unsorted.clear()
        return self


def _keys(draft: Draft) -> dict[int, int]:
    """Each with its reach. They are hashes, which take less memory: a clash costs only a needless look."""
    keys = {}
    for record in draft.views:
        for text in record.view.ids:  # type: ignore[union-attr]
            keys[hash(text)] = ID_REACH
    if (usage := draft.usage) is not None:
        counts = ((usage.input or 0) << 30) + (usage.output or 0)
        for key in (counts, counts - usage.reasoning) if usage.reasoning else (counts,):
            keys[key] = COUNTS_REACH
            if "run_id" in draft.labels:
                keys[hash((key, draft.labels["run_id"]))] = NO_LIMIT
    return keys


def _sighting(tag: bytes, draft: Draft) -> Sighting:
    labels, service = draft.labels, draft.views[0].origin.labels.get("service")
    thread, size = labels.get("run_id") or labels.get("session"), draft.usage.input if draft.usage else None
    return Sighting(draft.end, tag, draft.ids[0], draft.emitters, service, labels.get("tenant"), thread, size)


class Sightings:
    def __init__(self) -> None:
        self._young, self._old = _Generation(0), _Generation(0)
        self.stirred: set[bytes] = set()  # runs whose aggregates a new call may account for

    def age(self, now: float, seconds: float = GENERATION_SECONDS) -> None:
        if now - self._young.began > seconds or self._young.size > GENERATION_CALLS:
            self._young, self._old = _Generation(now), self._young

    def add(self, tag: bytes, draft: Draft) -> bool:
        """False if the call surely has no twin among those added before."""
        young, old, own = self._young, self._old, _sighting(tag, draft)
        keyed = young.keyed
        young.size += 1
        is_suspect = False
        for key in _keys(draft):
            found = keyed.setdefault(key, own)
            if found is not own:
                if not isinstance(found, Crowd):
                    found = keyed[key] = Crowd(found)
                is_suspect |= found.add(own)
            if key in old.keyed:
                is_suspect = True
        if draft.usage is None:
            young.bare[own.service].add(own)
            return True
        young.unsorted.append(own)
        if own.thread and (young.watched or old.watched):
            self.stirred.update(young.watched.get(own.thread, ()), old.watched.get(own.thread, ()))
        return is_suspect or own.service in young.bare or own.service in old.bare

    def near(self, tag: bytes, draft: Draft) -> list[Sighting]:
        """Calls of other runs and other emitters that could be this one."""
        own, keys = _sighting(tag, draft), _keys(draft)
        found: list[Sighting] = []
        for generation in (self._young, self._old):
            for key, reach in keys.items():
                if isinstance(held := generation.keyed.get(key), Crowd):
                    found += held.near(own, reach)
                elif held is not None and abs(held.end - own.end) <= reach:
                    found += _rivals(own, [held])
            for by_service in (generation.bare,) if draft.usage else (generation.bare, generation.sorted().by_service):
                if own.service in by_service:
                    found += by_service[own.service].near(own, BARE_REACH)
        return found

    def account_for(self, tag: bytes, total: Draft) -> bool:
        """Whether calls in other runs, of an aggregate's declared run or else of its session and its time, hold all its input.

        If not, its run is stirred when another such call comes.
        """
        own, record = _sighting(tag, total), total.views[0]
        if own.thread is None:
            return False
        is_timeless = "run_id" in total.labels or total.usage is None
        inputs = {
            (other.tag, other.view): other.input or 0
            for generation in (self._old, self._young)
            for other in generation.sorted().by_thread.get(own.thread, [])[-MOST_SUMMED:]
            if other.tag != tag
            and other.emitters != own.emitters
            and not differ(own.tenant, other.tenant)
            and (is_timeless or record.start < other.end <= record.end + EVENT_SLACK)
        }
        if inputs and sum(inputs.values()) >= (own.input or 0):
            return True
        watched = self._young.watched.setdefault(own.thread, [])
        if tag not in watched:
            watched[:] = [*watched[1 - MOST_WATCHED :], tag]
            self._young.size += 1
        return False
