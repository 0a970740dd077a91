"""Notices, as views arrive, which runs may share a call. Visited together, neither settles with its twin unseen."""

from collections.abc import Container, Iterable

from spantally.matching.index import Sightings
from spantally.model.record import CALL, Record


class Lookout:
    def __init__(self, sightings: Sightings) -> None:
        self._sightings = sightings
        self.ties: dict[bytes, set[bytes]] = {}  # in both directions

    def see(self, records: list[Record], now: float) -> None:
        self._sightings.age(now)
        announce, ties = self._sightings.announce, self.ties
        for record in records:
            if record.role == CALL:
                for other in announce(record):
                    if (key := other.tag[:16]) != record.run:
                        ties.setdefault(record.run, set()).add(key)
                        ties.setdefault(key, set()).add(record.run)

    def untie(self, visited: Iterable[bytes], waiting: Container[bytes]) -> None:
        """A tie lasts while either of its runs has records that no visit has seen."""
        ties = self.ties
        for key in ties.keys() & visited:
            for other in [other for other in ties.get(key, ()) if other not in waiting]:
                for one, partner in ((key, other), (other, key)):
                    ties[one].remove(partner)
                    if not ties[one]:
                        del ties[one]
