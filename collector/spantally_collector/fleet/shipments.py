"""What the fleet needs of a stretch of an instance's log."""

from collections.abc import Iterable

from spantally.accounting.workspace import Workspace
from spantally.model.call import Call
from spantally.model.part import MIGRATION, Part
from spantally.model.record import CALL, Record
from spantally_collector.fleet.amendments import revisions_of
from spantally_collector.store.ledger import Ledger


class Shipment:
    """Records, and this instance's rows for them. A row goes along only for its prices and labels to be kept."""

    def __init__(self, local: Ledger, parts: list[Part], rows: Iterable[Call] = ()) -> None:
        """It takes the parts' records over. `rows` are of records that were shipped before."""
        self.records: dict[str, list[Record]] = {}  # by the reason for their part
        self.precedents: dict[bytes, Call] = {}
        self.migrated_rows = [call for part in parts if part.reason == MIGRATION for call in part.entries if call.is_current]
        self._local = local
        for call in rows:
            self._add_precedent(call)
        for part in parts:
            self.records.setdefault(part.reason, []).extend(part.records)
            for call in part.entries:
                if call.is_current:
                    self._add_precedent(call)
        self._add_later_rows(parts)
        for records in self.records.values():
            for record in records:
                record.part = 0
        self.revisions = revisions_of(local, list(self.precedents.values()))

    def _add_precedent(self, call: Call) -> None:
        for place, view in enumerate(call.views):
            self.precedents[call.run_of_view(place) + view] = call

    def _add_later_rows(self, parts: list[Part]) -> None:
        """A call may have changed further on in the log, or have views there. It is then shipped whole, as it now stands."""
        views = {record.run + record.id for part in parts for record in part.records if record.view is not None}
        workspace = Workspace(self._local)
        for part in parts:
            for record in part.records:
                if record.view is None:
                    continue
                call = self.precedents.get(record.run + record.id)
                if call is None and _may_have_later_row(part, record):
                    call = workspace.call_of(workspace.run(record.run), record.id)
                    if call is not None:
                        self._add_precedent(call)
                if call is not None and len(call.views) > 1:
                    self.records[part.reason] += _other_views(workspace, call, views)
        workspace.close()


def _may_have_later_row(part: Part, record: Record) -> bool:
    """Most aggregates add nothing to their calls, and never get a row."""
    return record.role == CALL or any(record.id in call.views for call in part.entries)


def _other_views(workspace: Workspace, call: Call, known: set[bytes]) -> list[Record]:
    found = []
    for place, view in enumerate(call.views):
        run = call.run_of_view(place)
        if run + view not in known:
            known.add(run + view)
            if record := workspace.run(run).ancestry.find(view):
                found.append(record)
    return found
