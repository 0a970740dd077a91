"""Keeps erased identities out of what is stored from now on. Only their digests are kept."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Final

from msgspec.structs import replace

from spantally.cache import Memo
from spantally.model.record import Labels, Record
from spantally.otlp.encode import field
from spantally_collector.store.database import Database

ERASED: Final = "erased"
UNMISTAKABLE: Final = 8  # a shorter name is overwritten only where it is a whole value
MEMO_SIZE: Final = 20_000
# The service stores a request only if it has looked for new erasures this recently.
NOTICE_SECONDS: Final = 0.05

Identity = tuple[str, str]  # a dimension and its value


def digest_of(identity: Identity) -> bytes:
    return blake2b(ascii(identity).encode(), digest_size=16, person=b"spantally.erase").digest()


def blot_out(body: bytes, names: Iterable[str]) -> bytes:
    """Overwrites names in an export request. The length stays, so that the protobuf around it does too."""
    for name in sorted(map(str.encode, names), key=len, reverse=True):
        blot = b"*" * len(name)
        body = (
            body.replace(name, blot)
            if len(name) >= UNMISTAKABLE
            else body.replace(field(2, field(1, name)), field(2, field(1, blot)))
        )
    return body


class Erased:
    def __init__(self, digests: Iterable[bytes] = ()) -> None:
        self.digests = set(digests)
        self.found: set[str] = set()  # the erased values that were met; they are held in memory only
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
