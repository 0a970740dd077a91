"""Keeps erased users out of what is stored from now on."""

import secrets
from hashlib import blake2b
from typing import Final

from msgspec.structs import replace

from spantally.memo import Memo
from spantally.record import Labels, Record
from spantally_collector.store.database import Database

ERASED: Final = "erased"


class Erasures:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._digests: set[bytes] = set()
        self._key = b""
        self._is_erased = Memo[str | None, bool](lambda user: user is not None and self._digest(user) in self._digests, 20_000)
        self.refresh()

    def __bool__(self) -> bool:
        return bool(self._digests)

    def _digest(self, user: str) -> bytes:
        return blake2b(user.encode(), key=self._key, digest_size=16).digest()

    def refresh(self) -> bool:
        """True if `spantally erase` has added someone."""
        state = self._database.get("erased")
        if not state or state["users"] == len(self._digests):
            return False
        self._key = bytes.fromhex(state["key"])
        self._digests = {digest for (digest,) in self._database.execute("SELECT digest FROM erased")}
        self._is_erased.clear()
        return True

    def add(self, user: str) -> None:
        self.refresh()
        self._key = self._key or secrets.token_bytes(16)
        self._database.execute("INSERT OR IGNORE INTO erased VALUES (?)", (self._digest(user),))
        self._database.put("erased", {"key": self._key.hex(), "users": len(self._digests | {self._digest(user)})})
        self.refresh()

    def has(self, user: str | None) -> bool:
        return self._is_erased[user]

    def labels(self, labels: Labels) -> Labels:
        """The user's name goes from every dimension that repeats it, such as a session that is named after them."""
        user = labels.get("user")
        if not self._is_erased[user]:
            return labels
        return {name: ERASED if value == user or name == "session" else value for name, value in labels.items()}

    def scrub(self, records: list[Record]) -> list[Record]:
        if self._digests:
            for record in records:
                record.labels = self.labels(record.labels)
                if (labels := self.labels(record.origin.labels)) is not record.origin.labels:
                    record.origin = replace(record.origin, labels=labels)
        return records
