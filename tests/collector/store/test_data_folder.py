"""The data folder: damage, versions and backups."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.outside import Books, Listener, Service, eventually
from support.telemetry import call, span, trace_id

STORES = Path(__file__).parents[2] / "data" / "stores"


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


def test_a_store_of_format_1_opens_whole(tmp_path):
    """It was left by a kill, with a settled run, a twin in another run, a waiting call, a journal row and a full outbox."""
    backend = Listener()
    service = Service(tmp_path, forward={"endpoint": backend.url}, metrics={"allow": {"tenant": ["acme"]}})
    service.data.mkdir()
    (service.data / "spantally.db").write_bytes(gzip.decompress((STORES / "format-1.db.gz").read_bytes()))
    with service:
        assert (service.settled("input_tokens_total"), service.metric("input_tokens_total", tenant="acme")) == (1230, 1000)
        service.send(span("late-root", None, {"tenant.id": "globex"}, trace="waiting"))
        assert {row["tenant"]: row["input_tokens"] for row in service.api("report?by=tenant")} == {
            "acme": 1000,
            "globex": 200,
            "unknown": 30,
        }
        assert "concurrent, with equal counts" in service.run("explain", trace_id("settled")).stdout
        eventually(lambda: any(b"spantally.run.finality" in gzip.decompress(request.body) for request in backend.accepted))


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
