"""The write-ahead log stays small, and no checkpoint can meet SQLite's WAL-reset bug."""

import sqlite3
from contextlib import closing, suppress

import pytest

from spantally_collector.store import checkpoints
from spantally_collector.store.database import LOG_BYTES, Database

MIB = 1 << 20


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path, "create") as opened:
        yield opened


def salt(database):
    """It changes each time that the log restarts."""
    with database.log_path.open("rb") as log:
        return log.read(24)[16:]


def write(database, size):
    with database.transaction():
        database.put("filler", "")
        database.put("filler", f"{database.connection.total_changes:08}" * (size // 8))


@pytest.mark.parametrize("checkpoint", [checkpoints.restart_log, lambda connect: checkpoints.empty_log(connect, 0.2)])
def test_no_checkpoint_copies_pages_while_another_connection_restarts_the_log(database, checkpoint):
    """The bug needs a log that is wholly copied, and a write just as the next checkpoint starts."""
    write(database, MIB)
    database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    database.execute("PRAGMA busy_timeout = 0")
    outcomes = []

    def write_and_try_to_copy(statement):
        if "wal_checkpoint" in statement:
            before = salt(database)
            with suppress(sqlite3.OperationalError):
                write(database, MIB)
            has_restarted = salt(database) != before
            _, _, copied = database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            outcomes.append(has_restarted and copied > 0)

    def connect():
        connection = sqlite3.connect(database.path, isolation_level=None)
        connection.set_trace_callback(write_and_try_to_copy)
        return connection

    checkpoint(connect)
    assert outcomes and not any(outcomes)


@pytest.mark.parametrize("mode", ["create", "write"])
def test_sqlite_never_checkpoints_by_itself(database, mode):
    with Database(database.folder, mode) as other:
        assert other.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)


def test_a_command_keeps_the_log_small_again_once_a_reader_has_left(database):
    with Database(database.folder) as reader, reader.transaction("DEFERRED"):
        reader.get("filler")
        for _ in range(6):
            write(database, 4 * MIB)
        assert database.log_path.stat().st_size > LOG_BYTES and not database.empty_log(0.1)
    for _ in range(12):
        write(database, 4 * MIB)
        assert database.log_path.stat().st_size <= LOG_BYTES
    assert database.empty_log() and database.log_path.stat().st_size == 0
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_checkpoint_gives_way_to_a_writer(database):
    with closing(sqlite3.connect(database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert not checkpoints.restart_log(lambda: sqlite3.connect(database.path, timeout=0, isolation_level=None))
