"""Follows an instance's log, and adds its records to the fleet's ledger."""

import logging
from collections import deque
from typing import Final

from spantally.model.call import AGGREGATE, Call
from spantally.model.part import RECEIVED, Part
from spantally.problems import Cause
from spantally_collector.fleet import receipts
from spantally_collector.fleet.connection import Connection, is_fault_of_data
from spantally_collector.fleet.joining import bring_totals
from spantally_collector.fleet.shipments import Shipment
from spantally_collector.fleet.spend import follow_spend
from spantally_collector.store.fleet_progress import FOLLOWER, read_progress, write_progress
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.retention import is_importing
from spantally_collector.tasks import Clock

log = logging.getLogger(__name__)

BYTES_AT_ONCE: Final = 400_000
AGGREGATES_AT_ONCE: Final = 500
BEHIND_SECONDS: Final = 60

FLEET_RUN_FAILED: Final = Cause(
    "fleet_run_failed",
    "A fault in spantally stopped a run from being resolved in the fleet's ledger. Its records are kept, and are tried again.",
    "Please report it, with the traceback in the service's log, and upgrade when it is fixed.",
)


class Shipper:
    def __init__(self, local: Ledger, fleet: Connection, clock: Clock) -> None:
        """`clock` is the one that dates the log's parts."""
        self._local, self._fleet, self._clock = local, fleet, clock
        self.bytes_at_once = BYTES_AT_ONCE
        self.counted_aggregates: deque[tuple[float, Call]] = deque()  # that this instance has counted, and when
        self._to_retry = read_progress(local).set_aside
        self._is_behind = self._has_said_behind = False

    def confirmed_position(self) -> int:
        """Call it while the fleet is being read."""
        with self._local.tables.transaction("DEFERRED"):
            token, cursor = read_progress(self._local).token, self._local.cursor(FOLLOWER) or 0
        return min(cursor, receipts.position_of(self._fleet.tables, token))

    def ship(self, start: int) -> bool:
        """Ships one stretch of the log. True if there is more."""
        local, now = self._local, self._clock()
        if self._to_retry:
            self._ship_apart(self._to_retry[:1], start)
            del self._to_retry[0]
            return True
        with local.tables.transaction("DEFERRED"):
            parts, end = local.parts_after(start, self.bytes_at_once)
            has_more = end < local.last_part()
            is_history = any(part.reason != RECEIVED or part.written < now - BEHIND_SECONDS for part in parts[-1:])
            self._is_behind = (has_more and is_history) or is_importing(local, now)
        if end > start or self._is_behind != self._has_said_behind:
            self._ship(parts, end)
        return has_more

    def _ship(self, parts: list[Part], end: int) -> None:
        ids = [part.id for part in parts]
        try:
            self._commit(parts, end)
        except Exception as error:
            if not is_fault_of_data(error) or not parts:
                raise
            if len(parts) > 1:
                middle = len(ids) // 2
                self._ship_apart(ids[:middle], ids[middle - 1])
                self._ship_apart(ids[middle:], end)
            else:
                log.exception("A run could not be added to the fleet's ledger.")
                self._fleet.problems.note(FLEET_RUN_FAILED, detail=parts[0].run.hex())
                self._commit([], end, set_aside=ids[0])

    def _ship_apart(self, ids: list[int], end: int) -> None:
        self._ship(self._local.parts(ids), end)

    def _commit(self, parts: list[Part], end: int, set_aside: int | None = None) -> None:
        local, fleet = self._local, self._fleet
        with local.tables.transaction("DEFERRED"):
            shipment, earlier_token = Shipment(local, parts), read_progress(local).token
        with fleet.turn():
            fleet_end = fleet.resolver.ledger.last_part()
            if not earlier_token:
                bring_totals(local, fleet.resolver)
            elif earlier_token != fleet.token:
                receipts.retire(fleet.tables, earlier_token)
            fleet.resolver.add(shipment, fleet.now)
            follow_spend(fleet.resolver.ledger)
            receipts.note_position(fleet.tables, fleet.token, end, fleet.now if self._is_behind else None)
        self._has_said_behind = self._is_behind
        with local.tables.transaction():
            progress, shipped = read_progress(local), {part.id for part in parts}
            progress.token = fleet.token
            progress.set_aside = sorted({*progress.set_aside, *filter(None, [set_aside])} - shipped)
            progress.amended_up_to = fleet_end if progress.amended_up_to is None else min(progress.amended_up_to, fleet_end)
            write_progress(local, progress)
            local.move_cursor(FOLLOWER, end)
        for part in parts:
            self.counted_aggregates += [
                (part.written, call) for call in part.entries if call.kind == AGGREGATE and call.is_current
            ]

    def conclude_aggregates(self, is_last: bool) -> bool:
        """Calls that other instances have for them get a grace to reach the fleet first. True if there are more."""
        queue, before = self.counted_aggregates, self._clock() - self._fleet.config.runs.grace
        aggregates: list[Call] = []
        while queue and (is_last or queue[0][0] <= before) and len(aggregates) < AGGREGATES_AT_ONCE:
            aggregates.append(queue.popleft()[1])
        if aggregates:  # if this fails, the fleet's own wait decides them
            with self._local.tables.transaction("DEFERRED"):
                shipment = Shipment(self._local, [], aggregates)
            with self._fleet.turn():
                self._fleet.resolver.conclude(shipment, aggregates, self._fleet.now)
        return len(aggregates) == AGGREGATES_AT_ONCE
