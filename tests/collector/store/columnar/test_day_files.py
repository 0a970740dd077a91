"""The day files follow the log, whatever happens to them or to it."""

import asyncio
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import duckdb
import pytest

from spantally_collector.config.live import LiveConfig
from spantally_collector.maintenance.erase import erase_from_folder
from spantally_collector.query.periods import ALL_TIME
from spantally_collector.reports import open_source
from spantally_collector.server import day_files
from spantally_collector.store.columnar import writing
from spantally_collector.store.columnar.folder import Folder
from spantally_collector.store.database import Database
from spantally_collector.store.tombstones import tombstone_of
from support.inside import Inside
from support.outside import Books
from support.telemetry import call, span

DAY = 86_400


def add(inside, *sizes, user="ann"):
    return inside.send(
        *(call(size, None, size, {"user.id": user}, trace=size, start=-(size % 2) * DAY) for size in sizes)
    ).settle()


def files(inside):
    return sorted((inside.folder / "entries").glob("*/*.parquet"))


def in_files(inside):
    """As another program reads them."""
    rows = duckdb.connect().execute("SELECT sum(input_tokens) FROM read_parquet(?)", [list(map(str, files(inside)))])
    return rows.fetchone()[0]


def test_small_files_are_merged_and_hold_each_entry_once(inside):
    for size in range(1, 7):
        assert add(inside, size).reported()["input"] == in_files(inside) == sum(range(size + 1))
    inside.send(call(100, "root", 100, trace="late")).settle().reported()
    inside.send(span("root", None, {"tenant.id": "acme"}, trace="late")).settle().reported()
    assert len(files(inside)) == 2 and in_files(inside) == 121
    assert {path.stat().st_mode & 0o077 for path in (inside.folder / "entries").rglob("*")} == {0}


@pytest.mark.parametrize("harm", ["lost", "cut", "overwritten", "manifest", "folder"])
def test_what_is_lost_is_rebuilt(inside, harm):
    add(inside, 1, 2, 4).reported()
    path = files(inside)[0]
    {
        "lost": path.unlink,
        "cut": lambda: path.write_bytes(path.read_bytes()[:100]),
        "overwritten": lambda: path.write_bytes(bytes(path.stat().st_size)),
        "manifest": lambda: (inside.folder / "entries" / "_manifest.json").write_text("{"),
        "folder": lambda: shutil.rmtree(inside.folder / "entries"),
    }[harm]()
    with open_source(inside.config, max_backlog=None) as source:
        assert [part.sums.input_tokens for part in source.slices([], [], ALL_TIME)] == [7]
    assert inside.reported()["input"] == in_files(inside) == 7


@pytest.mark.parametrize("later", [(), (8, 16), (8, 16, 32)], ids=["shorter", "as long", "longer"])
def test_a_restored_backup_voids_the_files(tmp_path, later):
    inside = add(Inside(tmp_path / "data"), 1)
    with Database(inside.folder) as database:
        backup = database.back_up(tmp_path / "backup")
    assert add(inside, 2, 4).reported()["input"] == 7
    inside.database.close()
    shutil.copy(backup, inside.folder)
    assert add(inside.restart(), *later).reported()["input"] == in_files(inside) == 1 + sum(later)


def test_a_writer_may_be_stopped_at_any_step(tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    inside, total = Inside(tmp_path), 0
    for last_step in range(14):
        steps = iter(range(last_step, -99, -1))

        def failing(work, steps=steps):
            def step(*arguments, **options):
                if next(steps) <= 0:
                    raise Killed
                return work(*arguments, **options)

            return step

        sizes = 2 * last_step + 1, 2 * last_step + 2
        total += sum(sizes)
        add(inside, *sizes)
        with monkeypatch.context() as patch, suppress(Killed):
            for name in ("replace", "unlink"):
                patch.setattr(type(tmp_path), name, failing(getattr(type(tmp_path), name)))
            inside.reported()
        assert not files(inside) or in_files(inside) <= total
        assert inside.reported()["input"] == in_files(inside) == total


def test_a_reader_keeps_its_view_while_others_write(inside):
    add(inside, 1, 2)
    with open_source(inside.config) as source, ThreadPoolExecutor(3) as others:
        add(inside, 3, 4)
        assert list(others.map(lambda _: inside.reported()["input"], range(3))) == [10] * 3
        assert [part.sums.input_tokens for part in source.slices([], [], ALL_TIME)] == [3]
    assert in_files(inside) == 10


def test_a_folder_that_cannot_be_written_is_only_read(inside, monkeypatch):
    add(inside, 1).reported()
    monkeypatch.setattr(Folder, "prepare_to_write", lambda _: False)
    assert (add(inside, 2).reported()["input"], in_files(inside)) == (3, 1)


def test_a_stuck_writer_holds_up_no_report(inside, monkeypatch):
    add(inside, 1).reported()
    monkeypatch.setattr(writing, "MAX_BACKLOG", 0)
    monkeypatch.setattr(writing, "WRITER_SECONDS", 0.1)
    with Folder(inside.folder / "entries").writing(0):
        assert add(inside, 2).reported()["input"] == 3


def test_erasure_leaves_no_name(inside):
    add(add(inside, 1, user="ann@example.com"), 2, user="bob").reported()
    with Database(inside.folder, "write") as database:
        erase_from_folder(database, [tombstone_of(("user", "ann@example.com"))])
    assert files(inside) == []
    with open_source(inside.config) as source:
        assert source.values("user", [], ALL_TIME, 9) == ["bob", "erased"]


def test_a_folder_may_have_any_name(tmp_path):
    inside = Inside(tmp_path / "it's [1]*? day=1")
    assert add(inside, 1).reported()["input"] == 1 and add(inside, 3).reported()["input"] == 4 and len(files(inside)) == 1


def test_the_service_has_them_written_by_another_process(inside, monkeypatch):
    follower = day_files.DayFiles(LiveConfig(inside.config), add(inside, 1, 2).pipeline.ledger, inside.problems)
    asyncio.run(follower.update_if_due())
    assert files(inside) == []
    monkeypatch.setattr(day_files, "MANY_PARTS", 2)
    asyncio.run(follower.update_if_due())
    assert in_files(inside) == 3
    code = "import sys, spantally_collector.server.main; sys.exit('duckdb' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_fleets_reader_without_a_data_folder_keeps_them_in_its_cache(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "reader").mkdir()
    Books(tmp_path, call("a", None, 7, {"user.id": "ann@example.com"}), ledger={"postgres": {}})
    reader = Books(tmp_path / "reader", ledger={"postgres": {}})
    assert [(row["user"], row["input_tokens"]) for row in reader.json("report", "--by", "user")] == [("ann@example.com", 7)]
    assert len(list((tmp_path / "cache").rglob("*.parquet"))) == 1 and not (tmp_path / "reader" / "data").exists()
    reader.run("erase", "--user", "ann@example.com")
    assert not list((tmp_path / "cache").rglob("*.parquet"))
    assert reader.json("sql", "SELECT calls.user FROM calls") == [{"user": "erased"}]
