"""Where and when a call was seen, and crowds of such sightings."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from operator import attrgetter
from typing import Final

from msgspec import Struct

NEAREST: Final = 16
MOST_SCANNED: Final = 512
_END: Final = attrgetter("end")


class Sighting(Struct, gc=False):
    end: int
    tag: bytes  # of its run
    view: bytes
    emitters: str
    service: str | None
    failed: bool
    tenant: str | None
    input: int | None
    thread: str | None = None  # what ties runs together when their traces do not
    is_call: bool = False  # until its run is visited, it is only a view
    is_alone: bool = True  # no other sighting has any of its keys


class Crowd:
    """Sightings that share a key, in order of time, so that a flood of equal calls stays cheap."""

    __slots__ = ("_sightings", "is_mixed")

    def __init__(self, *sightings: Sighting) -> None:
        self._sightings = list(sightings)
        self.is_mixed = False  # twins come from different emitters

    def add(self, sighting: Sighting) -> None:
        insort(self._sightings, sighting, key=_END)
        self.is_mixed |= not self._sightings[0].emitters == sighting.emitters == self._sightings[-1].emitters

    def near(self, own: Sighting, reach: int) -> list[Sighting]:
        sightings = self._sightings
        if not sightings or (not self.is_mixed and sightings[0].emitters == own.emitters):
            return []
        place = bisect_left(sightings, own.end, key=_END)
        first = bisect_left(sightings, own.end - reach, max(0, place - MOST_SCANNED), place, key=_END)
        last = bisect_right(sightings, own.end + reach, place, min(len(sightings), place + MOST_SCANNED), key=_END)
        earlier, later = rivals(own, sightings[first:place]), rivals(own, sightings[place:last])
        return earlier[-NEAREST:] + later[:NEAREST]


class Lanes:
    """Sightings by service and outcome, in which twins must agree if one has no counts to compare."""

    def __init__(self) -> None:
        self.unsorted: list[Sighting] = []  # most are never looked for
        self._crowds: dict[tuple[str | None, bool], Crowd] = defaultdict(Crowd)

    def near(self, own: Sighting, reach: int) -> list[Sighting]:
        for sighting in self.unsorted:
            self._crowds[sighting.service, sighting.failed].add(sighting)
        self.unsorted.clear()
        crowd = self._crowds.get((own.service, own.failed))
        return crowd.near(own, reach) if crowd else []


def rivals(own: Sighting, others: list[Sighting]) -> list[Sighting]:
    """A call looks only for calls."""
    emitters, tag, tenant, takes_views = own.emitters, own.tag, own.tenant, not own.is_call
    return [
        other
        for other in others
        if other.emitters != emitters
        and other.tag != tag
        and (takes_views or other.is_call)
        and (tenant is None or other.tenant in (None, tenant))
    ]
