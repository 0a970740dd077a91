"""Whatever stops a migration leaves the store as it was."""

import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.outside import Books
from support.parts import missing
from support.stores import CONFIG, FORMATS, read, said_before, unpack, view_of_calls

pytestmark = pytest.mark.parametrize("name", FORMATS)
SETTINGS = CONFIG | {"budgets": {}}
# Runs `spantally migrate` with a small cache, so that pages reach the disk early, and dies in the middle of a given statement.
DYING = """
import os, signal, sqlite3, sys
from spantally_collector.commands import main
from spantally_collector.store import migrations

connect, fatal, migrations.CACHE_KIB = sqlite3.connect, sys.argv.pop(), 16
def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda statement: statement.startswith(fatal) and os.kill(os.getpid(), signal.SIGKILL))
    return connection
sqlite3.connect = traced
main()
"""


@pytest.fixture
def books(tmp_path, name):
    unpack(name, tmp_path / "data")
    return Books(tmp_path, **SETTINGS)


def content(data_dir):
    with closing(sqlite3.connect(data_dir / "spantally.db")) as connection:
        return [*connection.iterdump(), *connection.execute("PRAGMA user_version")]


def test_a_kill_changes_nothing(books, name):
    data = books.folder / "data"
    before = content(data)
    for statement in ("INSERT INTO keys", "DROP TABLE old_changes", "COMMIT"):
        died = subprocess.run(
            [sys.executable, "-c", DYING, "migrate", "--config", books.config_file, statement], capture_output=True
        )
        assert died.returncode == -signal.SIGKILL and (data / "spantally.db-wal").stat().st_size > 0
        assert content(data) == before
    books.run("migrate")
    assert view_of_calls(data) == said_before(name)["folder"]["calls"]


def test_a_full_disk_changes_nothing(tmp_path, name):
    disk, size = tmp_path / "disk", len(read(name, "folder.db"))
    disk.mkdir()

    def mount(options):
        return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], capture_output=True).returncode == 0

    if not mount(f"size={size + 200_000}"):
        missing("it needs the right to mount a tmpfs")
    try:
        books, before = Books(disk, **SETTINGS), content(unpack(name, disk / "data"))
        free = os.statvfs(disk).f_bavail
        assert "is as it was" in (message := books.run("report", status=2).stderr) and "MiB of free disk" in message
        assert content(disk / "data") == before and os.statvfs(disk).f_bavail >= free - 16
        assert mount(f"remount,size={7 * size}")
        books.run("report")
        assert view_of_calls(disk / "data") == said_before(name)["folder"]["calls"]
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_folder_that_an_older_service_has_is_left_to_it_and_can_be_backed_up(books):
    data = books.folder / "data"
    before = content(data)
    with (data / "serve.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for command in ("report", "serve", "migrate"):
            assert "An older spantally is still serving" in books.run(command, status=2).stderr
        books.run("backup", books.folder / "backup")
    assert content(data) == content(books.folder / "backup") == before


def test_commands_that_start_together_migrate_once(books):
    argv = [sys.executable, "-m", "spantally_collector", "report", "--config", books.config_file]
    commands = [subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(3)]
    outputs, notes = zip(*(command.communicate() for command in commands), strict=True)
    assert [command.returncode for command in commands] == [0, 0, 0] and len(set(outputs)) == 1
    assert "".join(notes).count("Migrating") == 1


def test_a_users_own_view_of_calls_goes_on_working(books, name):
    with closing(sqlite3.connect(books.folder / "data" / "spantally.db")) as connection:
        connection.execute("CREATE VIEW mine AS SELECT count(*) FROM calls")
        books.run("migrate")
        assert connection.execute("SELECT * FROM mine").fetchone() == (len(said_before(name)["folder"]["calls"]),)
