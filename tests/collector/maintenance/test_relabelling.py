"""Lookups with dates and files, and `spantally relabel`."""

import pytest

from spantally.model.lookups import Lookup
from support.outside import Books
from support.telemetry import at, call, span

ANN = {"user.id": "ann"}


def team(name, **more):
    return {"dimension": "team", "from_dimension": "user", "values": {"ann": name}, **more}


def spend(books, dimension):
    return {row[dimension]: row["input_tokens"] for row in books.json("report", "--by", dimension)}


def test_todays_lookups_repair_the_past_by_date_and_a_late_span_keeps_that(tmp_path):
    requests = [
        span("root", None, ANN),
        call("before", "root", 1, start=at("2026-12-14T23:59:00")),
        call("after", "root", 20, start=at("2026-12-15T00:00:00")),
        call("own", "root", 300, {"app.team": "core"}),
    ]
    books = Books(tmp_path, *requests, lookups=[team("wrong")], attribution={"team": ["app.team"]})
    books.configure(
        lookups=[team("search", until="2026-12-15"), team("ads", since="2026-12-15")], attribution={"team": ["app.team"]}
    )
    preview = books.run("relabel", "--month", "2026-12").stdout
    assert ["team", "wrong", "ads", "1"] in [line.split()[:4] for line in preview.splitlines()]
    assert spend(books, "team") == {"wrong": 21, "core": 300}

    books.run("relabel", "--apply")
    assert "No label" in books.run("relabel").stdout
    books.configure(lookups=[team("later")], attribution={"team": ["app.team"]})
    books.add(call("twin", "after", 20, scope="x", start=at("2026-12-15T00:00:00")))
    assert spend(books, "team") == {"search": 1, "ads": 20, "core": 300}


def test_a_label_set_by_hand_feeds_lookups_and_prices_and_outlasts_a_late_root(tmp_path):
    prices = {"cards": [{"name": "free", "when": {"team": "search"}, "discount_percent": 100}]}
    books = Books(
        tmp_path, call("a", "root"), call("b", None, 7, {"user.id": "bo"}, trace="u"), lookups=[team("search")], prices=prices
    )
    books.run("relabel", "--where", "user=unknown", "--set", "user=ann", "--apply")
    books.add(span("root", None, {"user.id": "cy"}))
    rows = {(row["user"], row["team"]): float(row["cost"]) > 0 for row in books.json("report", "--by", "user,team")}
    assert rows == {("ann", "search"): False, ("bo", "unknown"): True}
    assert "model" in books.run("relabel", "--set", "model=o3", status=2).stderr


def test_trace_files_are_read_again_under_todays_keys(tmp_path):
    books = Books(tmp_path, span("root", None, {"shop.code": "acme"}), call("a", "root"))
    books.configure(attribution={"tenant": ["shop.code"]})
    assert "acme" in books.run("relabel", tmp_path / "otlp.jsonl").stdout
    assert spend(books, "tenant") == {"unknown": 100}
    books.run("relabel", tmp_path / "otlp.jsonl", "--apply")
    assert spend(books, "tenant") == {"acme": 100}


@pytest.mark.parametrize(
    "data",
    [
        b"user,team\nann,search\nbo,\n",
        "Teams, December\r\n\r\nName;Team;User\r\nAnn Lee; search ;ann\r\n;;\r\n".encode("utf-8-sig"),
        'USER\tTEAM\r"ann"\t"search"\rann\tsearch'.encode("utf-16"),
    ],
)
def test_a_lookups_file_is_read_as_people_save_it(tmp_path, data):
    (tmp_path / "teams.csv").write_bytes(data)
    assert Lookup("team", from_dimension="user", file=tmp_path / "teams.csv").values == {"ann": "search"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"ann,search\n", "header row"), (b"user,team\nann,a\nann,b\n", "teams.csv:3 repeats"), (b"user,team\n\xe9,a", "not UTF-8")],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "teams.csv").write_bytes(data)
    with pytest.raises(ValueError, match=cause):
        Lookup("team", from_dimension="user", file=tmp_path / "teams.csv")
