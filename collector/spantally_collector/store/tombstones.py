"""Keeps erased identities out of what is stored from now on. Only their digests are kept."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Final, NamedTuple

from spantally.cache import Memo
from spantally.model.call import ERASED
from spantally.model.record import Labels, LabelSet, Origin, Record
from spantally_collector.store.retention import PER_RUN
from spantally_collector.store.tables import Tables

# A shorter name, or a number, turns up in other values by chance.
DISTINCTIVE: Final = 4
ANY_SIZE: Final = -1  # of a tombstone from format 1
MAX_WORDS: Final = 32
MEMO_SIZE: Final = 20_000
# The service stores a request only if it has looked for new erasures this recently.
NOTICE_SECONDS: Final = 0.05

Identity = tuple[str, str]  # a dimension and its value

_WORD: Final = re.compile(r"[^\W_]+|.", re.DOTALL)


class Tombstone(NamedTuple):
    digest: bytes
    size: int  # the length of a user's name that is also looked for inside other values, or 0


def is_distinctive(name: str) -> bool:
    return len(name) >= DISTINCTIVE and not name.isdecimal()


def digest_of(identity: Identity) -> bytes:
    return blake2b(ascii(identity).encode(), digest_size=16, person=b"spantally.erase").digest()


def tombstone_of(identity: Identity) -> Tombstone:
    dimension, name = identity
    return Tombstone(digest_of(identity), len(name) if dimension == "user" and is_distinctive(name) else 0)


def named_after(user: str, labels: Labels) -> list[Identity]:
    """Takes labels that have this user. Returns what is named after them there, such as a session or a tenant of one."""
    if not is_distinctive(user):
        return []
    return [(name, value) for name, value in labels.items() if value == user or (name in PER_RUN and user in value)]


class Erasures:
    """Those of one store."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._digests: set[bytes] = set()
        self._sizes: set[int] = set()
        self.found: set[str] = set()  # the erased names that were met; they are held in memory only
        self._erased_name = Memo(self._find_name, MEMO_SIZE)
        self.refresh()

    def refresh(self) -> bool:
        """True if `spantally erase` has added some."""
        if (self._tables.get("erased") or 0) == len(self._digests):
            return False
        tombstones = self.tombstones()
        self._digests, self._sizes = {digest for digest, _ in tombstones}, {size for _, size in tombstones} - {0}
        self._erased_name.clear()
        return True

    def tombstones(self) -> list[Tombstone]:
        return [Tombstone(*row) for row in self._tables.execute("SELECT digest, size FROM erased").fetchall()]

    def add(self, tombstones: Iterable[Tombstone]) -> None:
        tables = self._tables
        tables.insert_flat("INSERT INTO erased VALUES {} ON CONFLICT DO NOTHING", 2, [part for row in tombstones for part in row])
        tables.put("erased", tables.execute("SELECT count(*) FROM erased").fetchone()[0])
        self.refresh()

    def _find_name(self, identity: Identity) -> str:
        """The value if it is erased, else the erased user that it is named after, else nothing."""
        dimension, value = identity
        if digest_of(identity) in self._digests:
            return value
        if dimension == "user" or dimension not in PER_RUN or not self._sizes:
            return ""
        return next((name for name in self._names_in(value) if digest_of(("user", name)) in self._digests), "")

    def _names_in(self, value: str) -> list[str]:
        """Its pieces that cut no word, so `customer-1` is in `customer-1:2` and not in `customer-123`."""
        edges = [0, *(word.end() for word in _WORD.finditer(value))]
        if ANY_SIZE in self._sizes:
            pieces = [value[start:end] for start in edges[:MAX_WORDS] for end in edges[:MAX_WORDS] if end > start]
        else:
            ends = set(edges)
            pieces = [value[start : start + size] for start in edges for size in self._sizes if start + size in ends]
        return list(filter(is_distinctive, pieces))

    def is_erased(self, dimension: str, value: str) -> bool:
        return bool(self._erased_name[dimension, value])

    def labels(self, labels: Labels) -> Labels:
        """The same object if nothing in it is erased."""
        if not any(map(self._erased_name.__getitem__, labels.items())):
            return labels
        user = labels.get("user", "")
        names = {identity: name for identity in labels.items() if (name := self._erased_name[identity])}
        if ("user", user) in names:
            names = {identity: identity[1] for identity in named_after(user, labels)} | names
        else:  # a session of `anna.lee` is not named after `anna`
            names = {key: name for key, name in names.items() if name == key[1] or not (name in user and user in key[1])}
        self.found.update(names.values())
        return labels | {dimension: ERASED for dimension, _ in names} if names else labels

    def scrub(self, records: list[Record]) -> list[Record]:
        origins: dict[Origin, Origin] = {}
        for record in records if self._digests else ():
            if (labels := self.labels(record.labels)) is not record.labels:
                record.label_set = LabelSet(labels)
            origin = record.origin
            if origin not in origins:
                origins[origin] = Origin(origin.process, self.labels(origin.labels), origin.host, origin.reading)
            record.origin = origins[origin]
        return records
