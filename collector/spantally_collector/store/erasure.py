"""Keeps erased identities out of what is stored from now on. Only their digests are kept."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Final

from msgspec.structs import replace

from spantally.memo import Memo
from spantally.record import Labels, Record
from spantally_collector.store.database import Database

ERASED: Final = "erased"
MEMO_SIZE: Final = 20_000

Identity = tuple[str, str]  # a dimension and its value


def digest_of(identity: Identity) -> bytes:
    return blake2b(ascii(identity).encode(), digest_size=16, person=b"spantally.erase").digest()


class Erased:
    def __init__(self, digests: Iterable[bytes] = ()) -> None:
        self.digests = set(digests)
        self.found: set[str] = set()  # the values that were met, if `digests` is all that the caller knows
        self._is_erased = Memo(self._look, MEMO_SIZE)

    def _look(self, identity: Identity) -> bool:
        if is_erased := digest_of(identity) in self.digests:
            self.found.add(identity[1])
        return is_erased

    def labels(self, labels: Labels) -> Labels:
        """The same object if nothing in it is erased."""
        if not any(map(self._is_erased.__getitem__, labels.items())):
            return labels
        return {name: ERASED if self._is_erased[name, value] else value for name, value in labels.items()}

    def scrub(self, records: list[Record]) -> list[Record]:
        for record in records if self.digests else ():
            record.labels = self.labels(record.labels)
            if (labels := self.labels(record.origin.labels)) is not record.origin.labels:
                record.origin = replace(record.origin, labels=labels)
        return records


class Erasures(Erased):
    """Those of one store."""

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self.refresh()

    def refresh(self) -> bool:
        """True if `spantally erase` has added some."""
        if (self._database.get("erased") or 0) == len(self.digests):
            return False
        self.digests = {digest for (digest,) in self._database.execute("SELECT digest FROM erased")}
        self._is_erased.clear()
        return True

    def add(self, digests: Iterable[bytes]) -> None:
        self._database.connection.executemany("INSERT OR IGNORE INTO erased VALUES (?)", [(digest,) for digest in digests])
        self._database.put("erased", self._database.execute("SELECT count(*) FROM erased").fetchone()[0])
        self.refresh()
