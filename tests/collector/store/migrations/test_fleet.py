"""A fleet's ledger of each earlier format opens whole, and so do the changes that an instance had yet to copy."""

import time

import psycopg
import pytest

from spantally_collector.config.model import Config
from spantally_collector.store.opening import upgrade_folder
from support import stored_telemetry as telemetry
from support.inside_fleet import Instance, fleet_calls
from support.outside import Books
from support.stores import CONFIG, FORMATS, assert_reports, read, said_before, unpack
from support.telemetry import call, trace_id

pytestmark = pytest.mark.parametrize("name", FORMATS)
SETTINGS = CONFIG | {"budgets": {}, "ledger": {"postgres": {}}}


@pytest.fixture
def books(tmp_path, postgres, name):
    postgres.restore(read(name, "postgres.sql"))
    return Books(tmp_path, **SETTINGS)


def upgraded_instance(name, folder):
    upgrade_folder(Config.model_validate({**SETTINGS, "data_dir": unpack(name, folder, "instance.db")}))
    instance = Instance(folder, **SETTINGS)
    instance.now = time.time()
    return instance.restart()


def test_reports_are_as_before_and_then_gain_what_was_unsent(books, name):
    before = said_before(name)["fleet"]
    assert_reports(books, before["reports"])
    unpack(name, books.folder / "data", "instance.db")
    assert "PostgreSQL has format" in books.run("migrate").stdout
    assert_reports(books, before["own reports"])


def test_replays_through_a_new_instance_and_an_upgraded_one_add_nothing(books, postgres, name, tmp_path):
    upgraded = upgraded_instance(name, tmp_path / "upgraded").settle().copy()
    rows = [row.row() for row in fleet_calls(upgraded.config)]
    postgres.sql("DELETE FROM spantally.receipts")  # so that it copies its whole log
    assert [row.row() for row in fleet_calls(upgraded.restart().copy().settle().copy().config)] == rows

    new = Instance(tmp_path / "new", **SETTINGS)
    new.now = upgraded.now
    new.send(*telemetry.recorded("remembered", said_before(name)["cases"]), *telemetry.expired()[:1])
    new.send(*(request for requests in telemetry.made_by_hand("remembered") for request in requests))
    new.send(telemetry.made_by_hand("forgotten")[0][0], call("a", None, 3, {"user.id": "erased.person"}, trace="again"))
    added = [row for row in fleet_calls(new.settle().copy().settle().copy().config) if row.row() not in rows]
    assert [(row.run.hex(), row.labels["user"]) for row in added] == [(trace_id("again"), "erased")]


@pytest.mark.parametrize("age", telemetry.AGES)
def test_a_running_total_goes_on_from_the_last(books, name, tmp_path, age):
    instance = upgraded_instance(name, tmp_path / "upgraded")
    instance.send(telemetry.running_total(age, 3, 2500, True)).settle().copy().settle().copy()
    rows = [row for row in fleet_calls(instance.config) if row.run.hex() == trace_id(f"{age} total True 3")]
    assert [row.usage.input for row in rows] == [500]


def test_a_migrated_ledger_fills_a_new_fleet(postgres, name, tmp_path):
    def amounts(rows):
        return [(row.run, row.id, row.cost, row.sums(), row.labels) for row in rows]

    instance = upgraded_instance(name, tmp_path / "upgraded").settle().copy().settle().copy()
    assert amounts(fleet_calls(instance.config)) == amounts(instance.calls())


def test_a_report_does_not_take_the_ledger_from_older_instances(books, postgres):
    with psycopg.connect(postgres.url, application_name="spantally"):
        assert "spantally migrate" in books.run("report", status=2).stderr
        books.run("migrate")
        assert books.json("report")
