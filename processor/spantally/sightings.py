"""Remembers where recent calls were seen, to find their twins, and the aggregates that sum them, in other runs."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from spantally.drafts import Draft
from spantally.likeness import EVENT_SLACK, ID_REACH, SECOND, differ
from spantally.record import Labels

# A generation is forgotten when the one after it is this old or this full.
GENERATION_SECONDS: Final = 300
GENERATION_CALLS: Final = 50_000
NEAREST: Final = 8
MOST_LANES: Final = 32
MOST_SUMMED: Final = 1000
MOST_WATCHED: Final = 16
# How far apart the ends of twins can be.
COUNTS_REACH: Final = 8 * SECOND
BARE_REACH: Final = SECOND
NO_LIMIT: Final = 1 << 63


class Sighting(Struct, gc=False):
    end: int
    tag: bytes  # of its run
    view: bytes
    emitters: str
    service: str | None
    tenant: str | None
    thread: str | None
    input: int | None


def _end(sighting: Sighting) -> int:
    return sighting.end


def _thread(labels: Labels) -> str | None:
    """What ties runs together when their traces do not."""
    return labels.get("run_id") or labels.get("session")


class Crowd(dict[str, list[Sighting]]):
    """Sightings that share a key, by emitters and in order of time, so that a flood of equal calls stays cheap."""

    def add(self, sighting: Sighting) -> None:
        if sighting.emitters in self or len(self) < MOST_LANES:
            insort(self.setdefault(sighting.emitters, []), sighting, key=_end)

    def near(self, own: Sighting, reach: int) -> Iterator[Sighting]:
        for emitters, lane in self.items():
            if emitters != own.emitters:
                place = bisect_left(lane, own.end, key=_end)
                yield from (other for other in lane[max(0, place - NEAREST) : place + NEAREST] if _is_near(own, other, reach))


def _is_near(own: Sighting, other: Sighting, reach: int) -> bool:
    return own.emitters != other.emitters and abs(own.end - other.end) <= reach and own.tag != other.tag


class _Generation:
    def __init__(self, began: float) -> None:
        self.began = began
        self.size = 0
        self.keyed: dict[int, Sighting | Crowd] = {}
        self.bare: dict[str | None, Crowd] = {}  # calls without usage, by service
        self.watched: dict[str, list[bytes]] = {}  # the runs with aggregates that no call accounts for, by thread
        # Calls with usage are sorted only when a call without any, or such an aggregate, needs them.
        self.unsorted: list[Sighting] = []
        self.by_service: dict[str | None, Crowd] = {}
        self.by_thread: dict[str, list[Sighting]] = {}

    def sorted(self) -> "_Generation":
        for sighting in self.unsorted:
            self.by_service.setdefault(sighting.service, Crowd()).add(sighting)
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
    size = draft.usage.input if draft.usage else None
    return Sighting(draft.end, tag, draft.ids[0], draft.emitters, service, labels.get("tenant"), _thread(labels), size)


class Sightings:
    def __init__(self) -> None:
        self._young, self._old = _Generation(0), _Generation(0)
        self.stirred: set[bytes] = set()  # runs whose aggregates a new call may account for

    def age(self, now: float) -> None:
        if now - self._young.began > GENERATION_SECONDS or self._young.size > GENERATION_CALLS:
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
                    found = keyed[key] = Crowd({found.emitters: [found]})
                found.add(own)
                is_suspect = is_suspect or len(found) > 1
            if key in old.keyed:
                is_suspect = True
        if draft.usage is None:
            young.bare.setdefault(own.service, Crowd()).add(own)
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
                elif held is not None and _is_near(own, held, reach):
                    found.append(held)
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
