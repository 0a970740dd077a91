"""An identity that is erased anywhere in a fleet is erased everywhere. Only its digest travels."""

import time
from collections.abc import Iterable
from typing import Final

from spantally_collector.fleet.connection import Connection
from spantally_collector.maintenance.erase import erase_from_folder, erase_from_ledger
from spantally_collector.store.columnar.folder import discard_day_files
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.postgres import SCHEMA, PostgresTables
from spantally_collector.store.tombstones import Erasures, Tombstone

WITH_NAMES: Final = ("parts", "totals", "summaries", "revisions", "spend")
RETRY_SECONDS: Final = 60
EMPTY_LOG_SECONDS: Final = 0.01

# What a data folder notes of an erasure that it has begun: the stores that are still to be done, in order.
UNFINISHED: Final = "unfinished_erasure"
FLEET: Final = "fleet"
FOLDER: Final = "folder"
LOG: Final = "log"
FLEETS_ERASURES: Final = "fleets_erasures"  # how many had ended when the day files were last discarded


def erase_from_fleet(fleet: PostgresTables, tombstones: Iterable[Tombstone]) -> int:
    """Returns how many calls changed."""
    calls = erase_from_ledger(Ledger(fleet), tombstones)
    fleet.run_script(f"VACUUM {', '.join(f'{SCHEMA}.{table}' for table in WITH_NAMES)}")
    return calls


class ErasureFollower:
    """An instance may also know of erasures that PostgreSQL does not: from before it joined, or since a backup was restored."""

    def __init__(self, database: Database, fleet: Connection) -> None:
        self._database, self._fleet = database, fleet
        self._compared: object = None
        self._tombstones: set[Tombstone] = set()
        self._lacking: set[str] = set()
        self._next_try = 0.0
        self._fleets_erasures: int | None = None

    def compare(self) -> None:
        """Call it while the fleet is being read."""
        self._fleets_erasures = self._fleet.tables.get("erasures")
        state = (self._fleet.times_opened, self._fleet.tables.get("erased"), self._database.get("erased"))
        if state != self._compared:
            stores = {FLEET: Erasures(self._fleet.tables).tombstones(), FOLDER: Erasures(self._database).tombstones()}
            self._tombstones = {tombstone for tombstones in stores.values() for tombstone in tombstones}
            count = len({tombstone.digest for tombstone in self._tombstones})
            self._lacking = {name for name, tombstones in stores.items() if len(tombstones) < count}
            self._compared = state

    def catch_up(self) -> None:
        """Each store is rewritten once, however long a report keeps the write-ahead log from being emptied."""
        unfinished = self._database.get(UNFINISHED) or []
        if self._lacking:
            wanted = {*unfinished, *self._lacking, *([LOG] if FOLDER in self._lacking else [])}
            unfinished = [name for name in (FLEET, FOLDER, LOG) if name in wanted]
            self._database.put(UNFINISHED, unfinished)
            self._lacking = set()
        while unfinished and time.monotonic() >= self._next_try and self._erase_from(unfinished[0]):
            unfinished = unfinished[1:]
            self._database.put(UNFINISHED, unfinished)
        # A report may have copied the name from the fleet's ledger while that was still being rewritten.
        if self._fleets_erasures != self._database.get(FLEETS_ERASURES):
            discard_day_files(self._database.folder)
            self._database.put(FLEETS_ERASURES, self._fleets_erasures)

    def _erase_from(self, store: str) -> bool:
        if store == LOG:
            return self._database.empty_log(EMPTY_LOG_SECONDS)
        try:
            if store == FLEET:
                erase_from_fleet(self._fleet.tables, self._tombstones)
            else:
                erase_from_folder(self._database, self._tombstones)
        except Exception:
            self._next_try = time.monotonic() + RETRY_SECONDS  # a full disk would only be filled again
            raise
        return True
