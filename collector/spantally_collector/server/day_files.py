"""Has another process keep the day files near the end of the log, so that no report finds much to catch up on.

That is done seldom and in bulk, since starting DuckDB costs as much as writing 100,000 entries.
"""

import time
from typing import Final

from spantally.problems import Cause, Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.store.columnar.folder import FLEET, LOCAL
from spantally_collector.store.columnar.manifest import is_current, read_manifest
from spantally_collector.store.ledger import Ledger
from spantally_collector.web.other_process import ProcessFailed, run_module

MODULE: Final = "spantally_collector.maintenance.day_files"
LOOK_SECONDS: Final = 60
MANY_PARTS: Final = 20_000
MAX_AGE_SECONDS: Final = 900

FILES_FAILED: Final = Cause(
    "day_files_failed",
    "The Parquet files in the data folder could not be brought up to date. Reports are still right, and become slower.",
    "Free some disk, or see the detail. The files can be deleted at any time, and are rebuilt from the ledger.",
)


class DayFiles:
    def __init__(self, config: LiveConfig, ledger: Ledger, problems: Problems) -> None:
        self._config, self._ledger, self._problems = config, ledger, problems
        self._last_update = time.monotonic()

    def _is_due(self) -> bool:
        folder = self._config.current.data_dir
        manifest = read_manifest(folder / LOCAL)
        backlog = self._ledger.last_part() - manifest.position
        if backlog >= MANY_PARTS or not is_current(manifest, self._ledger):
            return True
        return time.monotonic() > self._last_update + MAX_AGE_SECONDS and (backlog != 0 or (folder / FLEET).is_dir())

    async def update_if_due(self) -> None:
        if not self._is_due():
            return
        try:
            await run_module(MODULE, self._config.current)
        except ProcessFailed as error:
            self._problems.note(FILES_FAILED, detail=str(error))
        self._last_update = time.monotonic()
