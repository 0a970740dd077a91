"""Where the day files lie, and how processes share them.

One process at a time writes. It may add files while others read, but it replaces or removes one only while nobody does. The locks
are the system's, so they end with their process.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Final

from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.store.columnar.scratch import remove_abandoned

LOCAL: Final = "entries"
FLEET: Final = "fleet-entries"
LOCK: Final = "_lock"  # other programs pass over names that start so
RETRY_SECONDS: Final = 0.02
DISCARD_SECONDS: Final = 120


def _is_ours(path: Path) -> bool:
    """Files that root wrote in the service's folder would be closed to the service."""
    return os.access(path, os.W_OK) and path.stat().st_uid == os.geteuid()


def _may_write_in(folder: Path) -> bool:
    database = folder / "spantally.db"  # a mounted volume may belong to someone else than the files in it
    return os.access(folder, os.W_OK | os.X_OK) and _is_ours(database if database.exists() else folder)


@contextmanager
def _lock(path: Path, flags: int, kind: int, seconds: float) -> Iterator[bool]:
    descriptor, deadline, is_held = os.open(path, flags, 0o600), time.monotonic() + seconds, False
    try:
        while not is_held:
            try:
                fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
                is_held = True
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    break
                time.sleep(RETRY_SECONDS)
        yield is_held
    finally:
        os.close(descriptor)


class Folder:
    """Each lock waits for at most some seconds, and says whether it is held."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def prepare_to_write(self) -> bool:
        """False if this process must only read."""
        with suppress(OSError):
            if _may_write_in(self.path.parent):
                self.path.mkdir(mode=0o700, exist_ok=True)
                return os.access(self.path, os.W_OK)
        return False

    def writing(self, seconds: float) -> AbstractContextManager[bool]:
        return _lock(self.path / LOCK, os.O_RDONLY | os.O_CREAT, fcntl.LOCK_EX, seconds)

    def without_readers(self, seconds: float) -> AbstractContextManager[bool]:
        return _lock(self.path, os.O_RDONLY, fcntl.LOCK_EX, seconds)

    @contextmanager
    def reading(self, seconds: float) -> Iterator[bool]:
        with ExitStack() as stack:
            try:
                is_held = stack.enter_context(_lock(self.path, os.O_RDONLY, fcntl.LOCK_SH, seconds))
            except OSError:  # there are no files, or none for this user
                is_held = False
            yield is_held

    def clear(self) -> None:
        """The manifest goes first, since its name sorts last."""
        for path in sorted(self.path.iterdir(), reverse=True):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != LOCK:
                path.unlink()


def _cached_copy(config: Config) -> Path:
    assert config.ledger.postgres is not None
    name = blake2b(os.environ.get(config.ledger.postgres.url_env, "").encode(), digest_size=8).hexdigest()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "spantally" / name / FLEET


def folder_of(config: Config, local: bool = False) -> Folder:
    """Who reads a fleet's ledger and has no data folder keeps the files in their own cache."""
    if config.ledger.postgres is None or local:
        return Folder(config.data_dir / LOCAL)
    if _may_write_in(config.data_dir):
        return Folder(config.data_dir / FLEET)
    cached = _cached_copy(config)
    with suppress(OSError):
        cached.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Folder(cached)


def discard_day_files(data_dir: Path, config: Config | None = None) -> None:
    """For an erasure, once the ledger has counted it. With `config`, this user's cached copy of a fleet's files goes too.

    It does not wait for readers. One that is under way fails, and the next rebuilds the files.
    """
    cached = [_cached_copy(config)] if config and config.ledger.postgres else []
    for folder in (Folder(path) for path in (data_dir / LOCAL, data_dir / FLEET, *cached) if os.path.isdir(path)):
        try:
            with folder.writing(DISCARD_SECONDS) as is_held:
                if not is_held:
                    raise UserError(f"Another process has kept {folder.path} locked. End it, and run erase again.")
                folder.clear()
        except OSError as error:
            raise UserError(f"Cannot empty {folder.path}: {error.strerror}. Delete it; it will be rebuilt.") from None
    remove_abandoned()
