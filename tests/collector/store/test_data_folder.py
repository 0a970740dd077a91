"""The data folder: damage, versions and backups."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from support.outside import Books, Service
from support.telemetry import call


@pytest.fixture
def books(tmp_path):
    return Books(tmp_path, call("a"), listen=dict.fromkeys(("grpc", "http", "web"), "127.0.0.1:0"))


@pytest.mark.parametrize("start", [0, 100, 8192 * 2])
def test_a_damaged_store_is_refused_with_the_way_out(books, start):
    file = books.folder / "data" / "spantally.db"
    data = file.read_bytes()
    file.write_bytes(data[:start] + b"\xa5" * (len(data) - start))
    for command in ("serve", "report"):
        assert "is damaged" in (message := books.run(command, status=2).stderr) and "spantally backup" in message


def test_a_newer_store_is_refused_untouched(books):
    file = books.folder / "data" / "spantally.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    assert "newer spantally (format 99" in books.run("serve", status=2).stderr
    assert file.read_bytes() == before


def test_a_backup_of_a_running_service_restores(tmp_path):
    with Service(tmp_path, runs={"grace": "2s"}) as service:
        service.send(call("a"))
        service.settled("calls_total")
        service.send(call("b", None, 20, trace="u"))
        service.run("backup", tmp_path / "copy")
        assert "already exists" in service.run("backup", tmp_path / "copy", status=2).stderr
    shutil.rmtree(service.data)
    (tmp_path / "copy").rename(service.data)
    with service:
        assert service.settled("input_tokens_total") == 120
