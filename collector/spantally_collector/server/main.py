"""The service as a process: its loop, its log, its signals and its config file."""

import asyncio
import logging
import resource
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvloop

from spantally.compiled import WHY_INTERPRETED
from spantally.problems import Cause, Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.config.load import find_config, load_config
from spantally_collector.config.model import Config
from spantally_collector.config.price_list import pointer_in, with_fetched_list
from spantally_collector.errors import UserError
from spantally_collector.server.service import running

log = logging.getLogger("spantally")

WATCH_SECONDS = 1
REUSED_BYTES = 4 << 20

BAD_RELOAD = Cause(
    "config_refused",
    "A changed config was refused, and the one before it is still in use.",
    "Run `spantally check`, and fix what it names.",
)


def run(main: Coroutine[Any, Any, None], level: int = logging.INFO) -> None:
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s")
    # glibc gives freed memory back at once, and faults it in again for the next request, until it has seen a block this large.
    bytes(REUSED_BYTES)
    uvloop.run(main)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


class ConfigWatcher:
    """With no file given, it also takes up a default one that is written later."""

    def __init__(self, given: Path | None, config: LiveConfig, reconfigure: Callable[[Config], None], problems: Problems) -> None:
        self._given, self._config, self._reconfigure, self._problems = given, config, reconfigure, problems
        self._applied = self._previous = self._stamp()

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = path.stat() if (path := find_config(self._given)) else None
        except OSError:
            return None
        stamp: tuple[int, ...] = (found.st_ino, found.st_size, found.st_mtime_ns) if found else (0,)
        with suppress(OSError):  # `spantally prices update` replaces this file
            stamp += (pointer_in(self._config.current.data_dir).stat().st_mtime_ns,)
        return stamp

    async def look(self) -> None:
        """A file counts as changed once it has stopped changing, since half of a config may be a valid one."""
        stamp, previous = self._stamp(), self._previous
        self._previous = stamp
        if stamp and stamp == previous != self._applied:
            self.reload()

    def reload(self) -> None:
        self._applied = self._stamp()
        try:
            self._reconfigure(load_config(self._given) if find_config(self._given) else self._without_a_file())
        except UserError as error:
            log.error("The config was not reloaded, and nothing has changed:\n%s", error)
            self._problems.note(BAD_RELOAD, detail=str(error))
        else:
            log.info("The config was reloaded.")

    def _without_a_file(self) -> Config:
        config = self._config.current
        named = config.prices.list_file
        return config if named and named.parent != pointer_in(config.data_dir).parent else with_fetched_list(config)


def _allow_more_files() -> None:
    """The usual 1,024 are fewer than limits.connections, so idle clients could keep the ledger from being opened."""
    _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS has a lower limit than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))


async def serve(config: Config, given: Path | None) -> None:
    stop = stop_signal()
    _allow_more_files()
    if WHY_INTERPRETED:
        log.warning("spantally runs interpreted, with the same answers for several times the CPU: %s.", WHY_INTERPRETED)
    async with running(config) as service:
        watcher = ConfigWatcher(given, service.config, service.reconfigure, service.problems)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, watcher.reload)
        async with service.tasks.every(WATCH_SECONDS, watcher.look):
            at, scheme = service.addresses, "https" if config.tls else "http"
            log.info(
                "OTLP on %s (gRPC) and %s (HTTP). The page and /metrics on %s://%s", at["grpc"], at["http"], scheme, at["web"]
            )
            await stop.wait()
    log.info("Stopped.")
