"""One old run's records and calls, as today's ledger is to hold them."""

from collections.abc import Callable

from spantally.model.call import AGGREGATE, HISTORY, Call
from spantally.model.record import CALL, IMPORTED, PLAIN, RESTATED, Labels, LabelSet, Origin, Record
from spantally_collector.store.migrations.format1 import restating
from spantally_collector.store.migrations.format1.revisions import RevisionFinder
from spantally_collector.store.migrations.format1.structs import RUN_BYTES, Link, OldRun, call_of, records_of, split_ids


class ConvertedRun:
    def __init__(self, old: OldRun, is_remembered: Callable[[bytes], bool], finder: RevisionFinder) -> None:
        """`is_remembered` says whether the run with some tag still has its records."""
        self.old, self._is_remembered, self._finder = old, is_remembered, finder
        self.calls = [call_of(call) for call in old.calls]
        self.records: list[Record] = []  # some may be for other runs
        self.guests: dict[bytes, Record] = {}  # by id: the views that its calls have in other runs, with their labels there
        for guest in (guest for link in old.links for guest in link.guests):
            for record in records_of(guest.views):
                record.label_set = LabelSet(guest.labels)
                self.guests[record.id] = record
        for call in self.calls:
            self._complete(call)
        if old.records is None:
            self._restate()
        else:
            self._keep(records_of(old.records))

    def _complete(self, call: Call) -> None:
        if not call.requests:
            call.kind = AGGREGATE
        if self.guests and any(view in self.guests for view in call.views):
            call.view_runs = [self.guests[view].run if view in self.guests else call.run for view in call.views]

    def _has_remembered_twin(self, link: Link) -> bool:
        return any(self._is_remembered(tag) for tag, _ in link.partners)

    def _restate(self) -> None:
        old, origins = self.old, dict[str | None, Origin]()
        known: tuple[Labels | None, Labels] = None, {}
        for call in self.calls:
            service = call.labels.get("service")
            if service not in origins:
                origins[service] = Origin(0, {"service": service} if service else {})
            if call.labels is not known[0]:
                known = call.labels, self._finder.observed_labels(call)
            self.records += restating.views_of(call, known[1], origins[service])
        taken = {record.id for record in self.records}
        # The run that a call belongs to has a copy of its views here, and brings them back if it is remembered itself.
        taken.update(link.anchor for link in old.links if not link.guests and self._has_remembered_twin(link))
        spans = dict.fromkeys([*split_ids(old.seen), *(view for call in self.calls for view in call.views)])
        self.records += [restating.placeholder(old.key, span, old.last_at) for span in spans if span not in taken]
        self.records += restating.ending_of(old)

    def _keep(self, records: list[Record]) -> None:
        self.records = records
        counted = {view: call for call in self.calls for view in call.views}
        if any(not link.guests and not self._has_remembered_twin(link) for link in self.old.links):
            self._drop_views_of_restated_calls(counted)
        tags = {tag for link in self.old.links if link.guests for tag, _ in link.partners}
        forgotten = {tag[:RUN_BYTES] for tag in tags if not self._is_remembered(tag)}
        self.records += [guest for guest in self.guests.values() if guest.run in forgotten]
        is_history = self.old.closed and bool(self.calls) and all(call.series == HISTORY for call in self.calls)
        for record in self.records:
            call = counted.get(record.id)
            if is_history if call is None else call.series == HISTORY:
                record.flags |= IMPORTED

    def _drop_views_of_restated_calls(self, counted: dict[bytes, Call]) -> None:
        """Such a call has all its views in its own run. Those here, and the totals above them, must not count beside it."""
        for record in self.records:
            if record.view is not None and record.id not in counted and (record.role == CALL or self.old.closed):
                record.view, record.flags = None, record.flags | RESTATED
                record.role = PLAIN if record.role == CALL else record.role
