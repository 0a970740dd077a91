"""Remembers where recent calls were seen, to find their twins in other runs. It gives hints; `twins` decides."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Final

from spantally.drafts import Draft
from spantally.likeness import ID_REACH, SECOND

# A generation is forgotten when the one after it is this old or this full.
GENERATION_SECONDS: Final = 300
GENERATION_CALLS: Final = 50_000
NEAREST: Final = 8
MOST_LANES: Final = 32
# How far apart the ends of twins can be.
COUNTS_REACH: Final = 8 * SECOND
BARE_REACH: Final = SECOND
NO_LIMIT: Final = 1 << 63

# When a call ended, its run's tag, one of its views, its emitters and its service.
Sighting = tuple[int, bytes, bytes, str, str | None]


class Crowd(dict[str, list[Sighting]]):
    """Sightings that share a key, by emitters and in order of time, so that a flood of equal calls stays cheap."""

    def add(self, sighting: Sighting) -> None:
        if sighting[3] in self or len(self) < MOST_LANES:
            insort(self.setdefault(sighting[3], []), sighting)

    def near(self, own: Sighting, reach: int) -> Iterator[Sighting]:
        for emitters, lane in self.items():
            if emitters != own[3]:
                place = bisect_left(lane, own)
                yield from (other for other in lane[max(0, place - NEAREST) : place + NEAREST] if _is_near(own, other, reach))


def _is_near(own: Sighting, other: Sighting, reach: int) -> bool:
    return own[3] != other[3] and abs(own[0] - other[0]) <= reach and own[1] != other[1]


class _Generation:
    def __init__(self, began: float) -> None:
        self.began = began
        self.size = 0
        self.keyed: dict[int, Sighting | Crowd] = {}
        self.bare: dict[str | None, Crowd] = {}  # calls without usage, by service
        self.unsorted: list[Sighting] = []  # those with usage, until a call without any needs them
        self._counted: dict[str | None, Crowd] = {}

    def counted(self) -> dict[str | None, Crowd]:
        for sighting in self.unsorted:
            self._counted.setdefault(sighting[4], Crowd()).add(sighting)
        self.unsorted.clear()
        return self._counted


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
    return draft.end, tag, draft.ids[0], draft.emitters, draft.views[0].origin.labels.get("service")


class Sightings:
    def __init__(self) -> None:
        self._young, self._old = _Generation(0), _Generation(0)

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
                    found = keyed[key] = Crowd({found[3]: [found]})
                found.add(own)
                is_suspect = is_suspect or len(found) > 1
            if key in old.keyed:
                is_suspect = True
        if draft.usage is None:
            young.bare.setdefault(own[4], Crowd()).add(own)
            return True
        young.unsorted.append(own)
        return is_suspect or own[4] in young.bare or own[4] in old.bare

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
            for by_service in (generation.bare,) if draft.usage else (generation.bare, generation.counted()):
                if own[4] in by_service:
                    found += by_service[own[4]].near(own, BARE_REACH)
        return found
