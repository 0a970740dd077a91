import random
from dataclasses import replace
from datetime import UTC

import pytest

from spantally_collector.analysis.savings import find_savings, period_of
from spantally_collector.analysis.savings_text import as_text
from spantally_collector.query.source import Filter
from spantally_collector.reports import open_source
from support.spending import DAY, LATER, WASTES, Turn, clean_runs, unrelated_runs, wasteful, write_ledger

NOVEMBER = period_of("2026-11", None, None, UTC)
CLAUDE = "claude-sonnet-4-5"
SEATS = [{"name": "plan", "per_seat": 20, "seats": 4, "when": {"provider": "anthropic"}}]


def savings(folder, runs, where=(), period=NOVEMBER, **settings):
    config = write_ledger(folder, runs, **settings)
    with open_source(config, max_backlog=None) as source:
        return find_savings(source, config, where, period)


def amounts(found):
    return [(finding.kind, finding.row()["amount"]) for finding in found.findings]


def test_clean_traffic_has_no_waste(tmp_path):
    assert as_text(savings(tmp_path, clean_runs(1))).startswith("No waste found")


def test_unrelated_prompts_that_grow_by_chance_are_no_waste(tmp_path):
    assert savings(tmp_path, unrelated_runs(1)).findings == []


def test_each_planted_waste_is_found_with_its_run(tmp_path):
    pick = random.Random(1)
    planted = [replace(plant(pick), at=LATER.since + place * DAY) for place, plant in enumerate(WASTES.values())]
    found = savings(tmp_path, planted + clean_runs(1))
    assert sorted((int(finding.run_id, 16), finding.kind) for finding in found.findings) == list(enumerate(WASTES, 1))
    assert as_text(found).count("Assumes:") == len(WASTES)


# gpt-4o: 2.50 a million in, 1.25 cached, 10 out. Claude: 3 in, 0.30 read, 3.75 written, 15 out; over 200,000, 6 in and 22.50 out.
@pytest.mark.parametrize(
    ("model", "turns", "expected"),
    [
        ("gpt-4o", [Turn(10_000, 100)] * 5, [("repeated_calls", "0.104")]),
        ("gpt-4o", [Turn(10_000, 100, failed=True)] * 5 + [Turn(10_000, 100)], [("paid_failures", "0.13")]),
        ("gpt-4o", [Turn(size, 100) for size in (10_000, 20_000, 30_000)], [("cache_unused", "0.0375")]),
        (CLAUDE, [Turn(size, 100) for size in (10_000, 20_000, 30_000)], [("cache_unused", "0.0585")]),
        (CLAUDE, [Turn(40_000, 100, write=40_000)], [("cache_never_read", "0.03")]),
        (CLAUDE, [Turn(210_000, 1000)], [("context_cliff", "0.6375")]),
        (CLAUDE, [Turn(210_000, 1000)] * 3, [("repeated_calls", "2.565"), ("context_cliff", "0.6375")]),
        (CLAUDE, [Turn(300_000, 1000), Turn(200_000, 1000)], []),
        ("gpt-4o", [Turn(size, 100, read=None) for size in (10_000, 20_000, 30_000)], []),  # the emitter never says
        ("gpt-4o", [Turn(size, 1) for size in random.Random(1).choices(range(5000, 5050), k=200)], []),  # many alike documents
    ],
)
def test_amounts(tmp_path, model, turns, expected):
    assert amounts(savings(tmp_path, [wasteful(model, turns)])) == expected


def test_turns_too_far_apart_could_not_have_used_the_cache(tmp_path):
    run = wasteful("gpt-4o", [Turn(size, 100) for size in (10_000, 20_000, 30_000)])
    assert savings(tmp_path, [replace(run, pause=DAY // 24)]).findings == []


def test_seats_stand_against_list_prices_and_their_calls_waste_nothing(tmp_path):
    runs = [wasteful(CLAUDE, [Turn(100_000, 0)] * 5, user="light"), wasteful(CLAUDE, [Turn(100_000, 100)] * 90, user="heavy")]
    found = savings(tmp_path, runs, fixed_costs=SEATS)
    assert amounts(found) == [("unused_seats", "40"), ("underused_seats", "18.5")]
    assert found.findings[1].where["user"] == "light" and int(found.findings[1].run_id, 16) == 1


def test_a_filter_hides_other_calls_and_all_seats(tmp_path):
    runs = [wasteful("gpt-4o", [Turn(10_000, 100)] * 5, tenant=name) for name in ("a", "b")]
    (finding,) = savings(tmp_path, runs, [Filter("tenant", ["b"])], fixed_costs=SEATS).findings
    assert finding.where == {"tenant": "b", "agent": "planted", "model": "gpt-4o"}


def test_part_of_a_month_says_nothing_of_seats(tmp_path):
    found = savings(tmp_path, [], period=LATER, fixed_costs=SEATS)
    assert found.findings == [] and "whole UTC month" in found.notes[0]
