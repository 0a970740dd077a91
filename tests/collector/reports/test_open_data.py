"""`spantally sql`, Parquet, exports since a cursor, and the day files in other programs."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from spantally_collector.config.load import load_config
from spantally_collector.errors import UserError
from spantally_collector.reports import open_source
from spantally_collector.store.columnar.user_sql import run_query
from support.outside import Books
from support.parts import program
from support.telemetry import call, span

MANUAL = (Path(__file__).parents[3] / "docs" / "open-data.md").read_text()


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    """One call has been reversed and entered again, and a dimension came after the first file."""
    books = Books(tmp_path_factory.mktemp("books"), call("a", "root", 10**5), call("b", trace="u", start=-86_400, cached=40))
    books.run("export", "--cursor", books.folder / "cursor", "--format", "jsonl", "-o", books.folder / "first.jsonl")
    books.configure(attribution={"team": ["team"]})
    books.add(span("root", None, {"tenant.id": "acme", "team": "search"}))
    return books


def ask(books, query):
    config = load_config(books.config_file)
    with open_source(config) as source:
        columns, rows = run_query(source.snapshot, query, config.dimensions)
        return [dict(zip(columns, row, strict=True)) for row in rows]


def test_sql_and_parquet_have_the_rows_of_sqlites_view(books):
    books.run("export", "--format", "parquet", "--output", books.folder / "calls.parquet")
    with closing(sqlite3.connect(books.folder / "data" / "spantally.db")) as connection:
        connection.row_factory = sqlite3.Row
        view = [dict(row) for row in connection.execute("SELECT * FROM calls ORDER BY time")]
    exported = duckdb.connect().execute("FROM read_parquet(?) ORDER BY time", [str(books.folder / "calls.parquet")])
    names = [name for name, *_ in exported.description]
    for rows in (
        books.json("sql", "FROM calls ORDER BY time"),
        [dict(zip(names, row, strict=True)) for row in exported.fetchall()],
    ):
        for ours, theirs in zip(rows, view, strict=True):
            assert {name: ours[name] for name in theirs} | {"labels": json.loads(ours["labels"])} == theirs | {
                "labels": json.loads(theirs["labels"])
            }
        assert [(row["team"], Decimal(row["cost"])) for row in rows] == [
            ("unknown", Decimal("0.0003")),
            ("search", Decimal("0.2501")),
        ]


def test_the_manuals_queries_run(books):
    assert all(ask(books, query) for query in re.findall(r"^```sql\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL))
    assert ask(books, "DESCRIBE entries") and ask(books, "SELECT now(), 1 AS a, 2 AS a")[0]["a_1"] == 2


@pytest.mark.parametrize(
    "query",
    [
        "FROM read_text('{folder}/config.yaml')",
        "FROM read_text('{folder}/data/entries/../../config.yaml')",
        "FROM glob('{folder}/*')",
        "COPY calls TO '{folder}/data/entries/out.csv'",
        "EXPLAIN ANALYZE COPY calls TO '{folder}/data/entries/out.csv'",
        "SELECT 1; COPY calls TO '{folder}/data/entries/out.csv'",
        "SET enable_external_access = true",
        "ATTACH '{folder}/other.db'",
        "SELEKT",
        "",
    ],
)
def test_a_query_can_only_read_the_ledger(books, query):
    with pytest.raises(UserError):
        ask(books, query.format(folder=books.folder))
    assert not list(books.folder.rglob("out.csv"))


def test_a_warehouse_gets_each_change_once(books):
    export = ["export", "--cursor", books.folder / "cursor", "--format", "jsonl"]
    first, second = (books.folder / "first.jsonl").read_text(), books.run(*export).stdout
    assert [(row["sign"], row["tenant"], row["cost"]) for row in map(json.loads, second.splitlines())] == [
        (-1, "unknown", "-0.2501"), (1, "acme", "0.2501"),
    ]  # fmt: skip
    assert len(first.splitlines()) == 2 and books.run(*export).stdout == ""
    assert "restored from a backup" in books.run("export", "--after", 99, status=2).stderr


def test_other_engines_get_our_totals_from_the_day_files(books):
    python, rows = program("python-with-chdb"), books.json("report", "--by", "tenant")
    (books.folder / "spantally-data").symlink_to("data")
    programs = re.findall(r"^```python\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    assert len(programs) == 3
    for code in programs:
        printed = subprocess.run([python, "-c", code], cwd=books.folder, check=True, capture_output=True, text=True).stdout
        for row in rows:
            assert re.search(rf"{row['tenant']}\W+USD\W+{row['calls']}\W+{int(Decimal(row['cost']) * 10**9)}\b", printed), printed
