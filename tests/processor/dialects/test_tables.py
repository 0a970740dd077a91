"""How far words and the audit carry an emitter that has no row, measured by taking each row away."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from spantally import Settings, spend_of, totals_by
from spantally.dialects import DialectRow, When, table
from spantally.dialects.row import listed
from spantally.dialects.source import Patterns
from spantally.extract import audit, reader
from support.harness import CASES, CORPUS, attributes, load_case, records
from support.inside import Inside
from support.reading import Reading

MANUAL = Path(__file__).parents[3] / "docs" / "dialects.md"
# The conventions' rows are no one emitter's own.
OWN_ROWS = [row for name in table.TABLES if name != "conventions" for row in table.rows_of(name) if row.when]
AUDITED = {cause.name for cause in vars(audit).values() if isinstance(cause, audit.Cause)}
# Their emitters really have the habit that is reported.
WITH_A_HABIT = {"bug-fresh-input-unpriced-codex", "bug-reasoning-missing-from-output"}


def shapes(requests):
    """Each record's scope, name and keys."""
    found = set()
    for request in requests:
        for _, scoped, record in records(request) if "resourceMetrics" not in request else ():
            keys = frozenset(pair.get("key", "") for pair in record.get("attributes", ()))
            name = record.get("name") or attributes(record).get("event.name") or record.get("eventName", "")
            found.add((scoped.get("scope", {}).get("name", ""), name, keys))
    return found


@cache
def patterns(*texts):
    return Patterns(texts)


def may_read(row, scope, name, keys):
    needed = [key.partition("#")[0] for key in (*row.when.has, *row.when.attributes)]
    conditions = [(row.when.scope, [scope]), (row.when.name, [name]), *[(key, keys) for key in needed]]
    return all(given is None or any(map(patterns(*listed(given)).__contains__, texts)) for given, texts in conditions)


@cache
def loaded(case):
    requests, truth = load_case(CORPUS / case)
    return [json.dumps(request).encode() for request in requests], truth, shapes(requests)


def is_right(case, settings):
    """In its calls, tokens and cost."""
    requests, truth, _ = loaded(case)
    spend = spend_of(requests, settings)
    totals = totals_by(spend, "currency").values()
    found = {
        name: sum(getattr(total, name if "calls" in name else f"{name}_tokens") for total in totals) for name in truth["expected"]
    }
    cost = truth.get("expected_cost_usd")
    has_its_cost = cost is None or abs(float(sum(one.cost.amount for one in spend)) - cost) < 1e-7
    return has_its_cost and all(count in (None, found[name]) for name, count in truth["expected"].items())


def flags(case, folder):
    inside = Inside(folder, ledger={"fsync": False}).send(*loaded(case)[0]).settle()
    problems = inside.status()["problems"]
    inside.database.close()
    return {(problem["cause"], one["detail"], one["count"]) for problem in problems for one in problem["cases"]}


def test_a_clean_case_raises_no_flag():
    flagged = set()
    for case in CASES:
        if any(cause.name in AUDITED for cause, _, _ in Reading(*load_case(CORPUS / case)[0]).problems.counts):
            flagged.add(case)
    assert flagged == WITH_A_HABIT


def test_without_its_row_each_case_is_still_right_or_flagged(tmp_path_factory, monkeypatch):
    rows = table.built_in_rows()
    tried, flags_of_wrong = set(), {}
    for row in OWN_ROWS:
        # As a template it reads nothing, and the rows that are like it keep what they inherit.
        others = [replace(row, when=None, template=True) if other is row else other for other in rows]
        monkeypatch.setattr(table, "built_in_rows", lambda others=others: others)
        monkeypatch.setattr(reader, "built_in_table", cache(table.Table))
        settings = Settings()
        for case in CASES:
            if any(may_read(row, *shape) for shape in loaded(case)[2]):
                tried.add(case)
                if not is_right(case, settings):
                    flags_of_wrong[row.name, case] = flags(case, tmp_path_factory.mktemp("without"))
    monkeypatch.undo()

    silent = [
        (row, case) for (row, case), found in flags_of_wrong.items() if found <= flags(case, tmp_path_factory.mktemp("with"))
    ]
    assert silent == []
    right = tried - {case for _, case in flags_of_wrong}
    assert f"Of the {len(tried)} cases that those rows read, {len(right)} stay right" in " ".join(MANUAL.read_text().split())


def test_a_row_that_amends_has_no_roles_of_its_own():
    with pytest.raises(ValueError, match="amends"):
        DialectRow(name="own", amends=True, when=When(scope="x"), like="gen-ai")
