"""Moves the write-ahead log into the database, safely on every SQLite.

Before 3.51.3 (3.50.7, 3.44.6), a checkpoint corrupts the store if another connection restarts the log just after the checkpoint
has read the log's header: https://sqlite.org/wal.html#walresetbug. So SQLite's automatic checkpoints are off, and each of ours
runs while a second connection holds a transaction. Any transaction will do. If it reads from the log, the log cannot restart.
If it does not, the checkpoint cannot copy anything.
"""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from typing import Final

RETRY_SECONDS: Final = 0.02

Connect = Callable[[], sqlite3.Connection]


def _copy_log(guard: sqlite3.Connection, copier: sqlite3.Connection) -> bool:
    """True if all of it was copied. Writers wait meanwhile, since under constant writes it would never all be."""
    try:
        guard.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            return False
        raise
    try:
        is_busy, frames, copied = copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    finally:
        guard.rollback()
    return not is_busy and frames == copied


def restart_log(connect: Connect) -> bool:
    """False if a reader or a writer was in the way."""
    with closing(connect()) as guard, closing(connect()) as copier:
        if not _copy_log(guard, copier):
            return False
        # The next write restarts the log, and waits for the disk to do so. This one changes nothing, and spares the service that.
        (application,) = guard.execute("PRAGMA application_id").fetchone()
        guard.execute(f"PRAGMA application_id = {application}")
        return True


def empty_log(connect: Connect, seconds: float) -> bool:
    """Leaves no old page in the log's file. False if others were in the way for that long."""
    deadline = time.monotonic() + seconds
    with closing(connect()) as guard, closing(connect()) as copier:
        copier.execute("PRAGMA busy_timeout = 0")
        while time.monotonic() < deadline:
            if _copy_log(guard, copier):
                # TRUNCATE needs the guard too: where it cannot lock writers out, it goes on as a passive checkpoint.
                guard.execute("BEGIN")
                guard.execute("SELECT count(*) FROM sqlite_master").fetchall()
                is_busy, _, _ = copier.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                guard.rollback()
                if not is_busy:
                    return True
            time.sleep(RETRY_SECONDS)
    return False
