"""Which runs in the inbox have a view with some response id. Like the store's keys it gives hints, by the ids' digests."""

from typing import Final, final

from spantally.encoding.records import EncodedRecords
from spantally.model.keys import hash_of

MAX_RUNS_OF_AN_ID: Final = 8


@final
class _Generation:
    def __init__(self) -> None:
        self.first: dict[int, bytes] = {}  # the first run that has each id
        self.shared: dict[int, list[bytes]] = {}  # those that several runs have


@final
class WaitingIds:
    """Ids are not removed one by one. A generation goes once all its records have left the inbox."""

    def __init__(self) -> None:
        self._young = _Generation()
        self._old = _Generation()
        self._old_until = 0.0  # none of its records arrived later

    def add(self, response_id: str, run: bytes, waiting: dict[bytes, EncodedRecords]) -> None:
        digest = hash_of(response_id)
        first = self._young.first.setdefault(digest, run)
        known = self._shared(digest)
        if known is None:
            earlier = self._old.first.get(digest, first)
            if first == run and earlier == run:
                return
            known = [earlier, first]
        runs = [key for key in dict.fromkeys([*known, run]) if key in waiting]
        self._young.shared[digest] = runs[:MAX_RUNS_OF_AN_ID]

    def _shared(self, digest: int) -> list[bytes] | None:
        if not self._young.shared and not self._old.shared:
            return None
        return self._young.shared.get(digest) or self._old.shared.get(digest)

    def runs_with(self, digest: int, only_shared: bool) -> list[bytes] | None:
        """Some of them may have left the inbox."""
        runs = self._shared(digest)
        if runs is not None or only_shared:
            return runs
        first = self._young.first.get(digest) or self._old.first.get(digest)
        return None if first is None else [first]

    def age(self, oldest: float | None, latest: float) -> None:
        """Takes when the oldest record that still waits arrived, and the newest."""
        if oldest is None or oldest > self._old_until:
            self._old = _Generation() if oldest is None else self._young
            self._young, self._old_until = _Generation(), latest
