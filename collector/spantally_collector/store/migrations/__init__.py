"""Brings what an older spantally stored to today's format. Only this package knows the older formats.

A migration is one transaction, so a kill or a full disk leaves the store as it was. To add a format, raise FORMAT, and give
STEPS a step from the format before it.
"""

import fcntl
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.garbage import collect_seldom
from spantally_collector.store.database import SERVICE_LOCK, Database, damaged, is_damage, sole_service
from spantally_collector.store.formats import FORMAT
from spantally_collector.store.migrations.progress import Progress

if TYPE_CHECKING:
    from spantally_collector.store.postgres import PostgresTables

CACHE_KIB: Final = 64 * 1024


class Step(NamedTuple):
    package: str  # with the modules `folder` and `fleet`, each of which has `migrate(tables, config, progress)`
    reaches: int


# By the format that each starts from. The first writes through today's code, so it always reaches today's format.
STEPS: Final = {1: Step("format1", FORMAT)}


def _take_steps(tables: object, module: str, version: int, config: Config, progress: Progress) -> None:
    collect_seldom()
    while version < FORMAT:
        step = STEPS[version]
        import_module(f"{__name__}.{step.package}.{module}").migrate(tables, config, progress)
        version = step.reaches


@contextmanager
def _sole_migration(folder: Path) -> Iterator[None]:
    lock = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another spantally to migrate {folder}.", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def migrate_folder(config: Config) -> bool:
    """False if it has today's format already."""
    folder = config.data_dir
    with _sole_migration(folder):
        with Database(folder, any_format=True) as database:
            if database.format == FORMAT:
                return False
        if not all(os.access(path, os.W_OK) for path in (folder, database.path)):
            raise UserError(
                f"{folder} was written by an older spantally, and cannot be written here. "
                "Run `spantally migrate` as the user who owns it."
            )
        with Database(folder, "write", fsync=True, any_format=True) as database:
            progress = Progress(str(folder), database.format)
            try:
                _migrate_database(database, config, progress)
            except sqlite3.Error as error:
                raise _failure(database, error) from None
            finally:
                _shrink_log(database)
        progress.finish()
    return True


def _migrate_database(database: Database, config: Config, progress: Progress) -> None:
    database.hand_to_loop()  # so that a failed checkpoint is not taken for a failed migration
    database.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
    with ExitStack() as stack:
        # No lock file is made, since this may be another user than the service's.
        if (database.folder / SERVICE_LOCK).exists():
            refusal = (
                f"An older spantally is still serving from {database.folder}. Stop it, so that this one can migrate the store."
            )
            stack.enter_context(sole_service(database.folder, refusal))
        with database.transaction():
            progress.begin()
            _take_steps(database, "folder", database.format, config, progress)
            database.execute(f"PRAGMA user_version = {FORMAT}")


def _shrink_log(database: Database) -> None:
    """It holds all that was written, whether that was committed or not. If this fails, the next writer does it."""
    try:
        database.empty_log()
    except sqlite3.Error as error:
        print(f"{database.log_path} stays large for now: {error}.", file=sys.stderr)


def _failure(database: Database, error: sqlite3.Error) -> UserError:
    if is_damage(error):
        return damaged(database.path, error)
    if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
        advice = "Wait for the command that is writing to it"
    else:
        advice = f"It needs about {(4 * database.path.stat().st_size >> 20) + 2:,} MiB of free disk. Make room"
    return UserError(f"{database.folder} could not be migrated ({error}), and is as it was. {advice}, then try again.")


def migrate_fleet(tables: "PostgresTables", version: int, config: Config) -> None:
    """Call it inside a writer's transaction."""
    progress = Progress("the ledger in PostgreSQL", version)
    progress.begin()
    tables.run_script("SET LOCAL idle_in_transaction_session_timeout = '15min'; SET LOCAL statement_timeout = 0")
    _take_steps(tables, "fleet", version, config, progress)
    tables.execute("UPDATE format SET version = ?", (FORMAT,))
    progress.finish()
