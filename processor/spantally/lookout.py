"""Notices, as views arrive, which runs may share a call. Visited together, neither settles with its twin unseen."""

from collections.abc import Container, Iterable

from spantally.drafts import alone
from spantally.record import CALL, Record
from spantally.sightings import Sightings


class Lookout:
    def __init__(self) -> None:
        self.sightings = Sightings()
        self.ties: dict[bytes, set[bytes]] = {}  # in both directions

    def see(self, records: list[Record]) -> None:
        sightings = self.sightings
        for record in records:
            if record.role == CALL and sightings.add(record.run, draft := alone(record, [], record.labels)):
                for other in sightings.near(record.run, draft):
                    self.ties.setdefault(record.run, set()).add(other.tag)
                    self.ties.setdefault(other.tag, set()).add(record.run)

    def untie(self, visited: Iterable[bytes], waiting: Container[bytes]) -> None:
        """A tie lasts while either of its runs has records that no visit has seen."""
        ties = self.ties
        for key in ties.keys() & visited:
            for other in [other for other in ties.get(key, ()) if other not in waiting]:
                for one, partner in ((key, other), (other, key)):
                    ties[one].remove(partner)
                    if not ties[one]:
                        del ties[one]
