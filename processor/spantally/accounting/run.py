"""One run while a step works on it: as much of it as has been read from the store, and what the step adds."""

from typing import Final, final

from spantally.attribution import Ancestry
from spantally.encoding.records import EncodedRecords
from spantally.matching.views import ResolvedView
from spantally.model.call import Call
from spantally.model.part import Part
from spantally.model.record import CALL, Record
from spantally.model.run_summary import RunSummary

NO_RECORDS: Final[list[Record]] = []


@final
class Run:
    def __init__(self, key: bytes, across_processes: bool) -> None:
        self.key = key
        self.records: dict[bytes, Record] = {}
        self.calls: dict[bytes, Call] = {}  # the current row of each view and aggregate, which may belong to another run
        self.views: dict[bytes, ResolvedView] = {}
        self.aggregates: list[Record] = []
        self.parts: list[Part] = []
        self.ancestry = Ancestry(self.records, across_processes)
        self.summary = RunSummary()
        self.is_open = False  # its summary is known
        self.is_whole = True  # all its parts are read; only a long run's are not
        self.has_become_long = False

        self.new_records: list[Record] = []
        self.encoded: EncodedRecords | None = None  # the new records as the inbox had them, if they are still the same
        self.has_copies = False  # some record has come twice
        self.new_entries: list[Call] = []
        self.is_touched = False  # its aggregates need deciding again
        self.has_lost_spend = False
        self.has_new_root = False
        self.has_new_summary = False
        self.pending_aggregates: list[ResolvedView] = []
        # Made when they are first needed.
        self.children: dict[bytes, list[Record]] | None = None
        self.fetched: set[int] | None = None  # the keys under which the store has been asked for its parts
        self.previous_siblings: dict[bytes, dict[bytes, Record]] | None = None  # by parent, for views that accumulate

    def is_new(self) -> bool:
        return self.is_whole and not self.parts

    def add(self, record: Record) -> None:
        self.records[record.id] = record
        if record.view is not None and record.role != CALL:
            self.aggregates.append(record)
        if self.children is not None:
            self.children.setdefault(record.parent, []).append(record)

    def drop(self, record: Record) -> None:
        del self.records[record.id]
        if record in self.aggregates:
            self.aggregates.remove(record)
        self.children = None

    def children_of(self, span: bytes) -> list[Record]:
        """Among the records that have been read."""
        if self.children is None:
            self.children = {}
            for record in self.records.values():
                self.children.setdefault(record.parent, []).append(record)
        return self.children.get(span, NO_RECORDS)

    def current_calls(self) -> list[Call]:
        return list(dict.fromkeys(self.calls.values()))
