"""A request that the backend takes only in parts.

The outbox keeps the request whole, so that an erasure still finds all of it. A part is named by the halves that lead to it:
"" is the whole, and "01" is the second half of the first half.
"""

from typing import Final, NamedTuple

from spantally.otlp.edit import count_records, halves
from spantally_collector.compression import pack, unpack
from spantally_collector.store.outbox import Progress, QueuedRequest

# Of one request, so that one bad record does not cost the others, and a backend that refuses all is not flooded.
MAX_HALVINGS: Final = 64


class Part(NamedTuple):
    records: int
    body: bytes  # in gzip


class Splitter:
    def __init__(self, request: QueuedRequest) -> None:
        self.request = request
        self._plain: dict[str, bytes] = {}

    def part(self, name: str) -> Part:
        if not name:
            return Part(self.request.records, self.request.body)
        plain = self._plain_of(name)
        return Part(count_records(plain), pack(plain))

    def halve(self, progress: Progress) -> Progress | None:
        """Halves the first part that is left. None if it has one record, or there have been too many halvings."""
        name, *later = progress.parts_left
        if progress.halvings >= MAX_HALVINGS or count_records(self._plain_of(name)) < 2:
            return None
        return Progress([f"{name}0", f"{name}1", *later], progress.halvings + 1)

    def _plain_of(self, name: str) -> bytes:
        if not name:
            return unpack(self.request.body)
        if name not in self._plain:
            whole = name[:-1]
            self._plain[f"{whole}0"], self._plain[f"{whole}1"] = halves(self._plain_of(whole))
            self._plain.pop(whole, None)
        return self._plain[name]
