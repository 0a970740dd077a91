"""Tells how far a migration has come, in lines that suit a terminal and a log alike."""

import sys
import time
from typing import Final

from spantally_collector.store.formats import FORMAT

SECONDS_BETWEEN_LINES: Final = 5


class Progress:
    def __init__(self, store: str, version: int) -> None:
        self._store, self._version = store, version
        self.total = self._done = 0  # runs
        self._last_line = time.monotonic()

    def _say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)
        self._last_line = time.monotonic()

    def begin(self) -> None:
        self._say(f"Migrating {self._store} from format {self._version} to {FORMAT}. If this is interrupted, nothing changes.")

    def advance(self, runs: int) -> None:
        self._done = min(self._done + runs, self.total)
        if time.monotonic() >= self._last_line + SECONDS_BETWEEN_LINES:
            self._say(f"Migrated {self._done:,} of {self.total:,} runs.")

    def finish(self) -> None:
        self._say(f"Migrated {self._store}.")
