"""All that the accounting asks of a store. SQLite, PostgreSQL and the library's memory each implement it."""

from collections.abc import Collection
from typing import Protocol, final

from spantally.encoding.names import Names
from spantally.encoding.records import EncodedRecords
from spantally.model.part import Part, Revisit
from spantally.model.run_summary import RunSummary
from spantally.model.sums import Sums


@final
class Changes:
    """What one step writes, all of it or none."""

    def __init__(self) -> None:
        self.new_parts: list[Part] = []
        self.encoded: dict[int, EncodedRecords] = {}  # by part: its records, where they need no encoding again
        self.changed_parts: list[Part] = []  # one with neither records nor entries is deleted
        self.keys: list[int] = []  # each key of model/keys.py, followed by the id of the part that it leads to
        self.slots: dict[int, bytes] = {}  # what to add to the twin index, as rows with the id of the last new part
        self.summaries: dict[bytes, RunSummary] = {}
        self.hastened: dict[bytes, float] = {}  # by run: the time at which all its waiting parts are due, at the latest
        self.revisits: list[Revisit] = []
        self.finished_revisits: list[int] = []
        self.revisions: dict[str, str] = {}  # the settings that new entries name, by their digests
        # By currency: how the sums have moved that wait for the counters, and that the counters have beyond the ledger.
        self.pending: dict[str, Sums] = {}
        self.excess: dict[str, Sums] = {}


class Store(Protocol):
    @property
    def dictionary(self) -> Names: ...

    def last_part(self) -> int:
        """The position of the log's end. Ids are never used twice."""

    def parts(self, ids: Collection[int]) -> list[Part]:
        """Those of them that are still there."""

    def find(self, keys: Collection[int], most: int = 0) -> dict[int, list[int]]:
        """The ids of the parts under each key that has some. With `most`, only that many of the newest for each."""

    def nearest_key(self, start: int, end: int) -> int | None:
        """The first key in use from `start` towards `end`, both included. Not for keys of runs, response ids or threads."""

    def days(self, kind: int) -> list[int]:
        """The values that the middle bits of a kind's keys have."""

    def summaries(self, runs: Collection[bytes]) -> dict[bytes, RunSummary]: ...

    def slots(self, after: dict[int, int]) -> list[tuple[int, int, bytes]]:
        """Rows of the twin index, each as its slot, its id and its views, that come after the id given for their slot."""

    def revision(self, digest: str) -> str | None: ...

    def reduced_days(self) -> Collection[int]:
        """The UTC days, counted from 1970, of which retention has left only totals."""

    def save(self, changes: Changes) -> None: ...
