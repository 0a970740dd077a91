import random
from dataclasses import replace
from datetime import UTC

import pytest

from spantally_collector.analysis.why import explain_change, periods_of
from spantally_collector.analysis.why_text import as_text
from spantally_collector.errors import UserError
from spantally_collector.query.source import Filter
from spantally_collector.reports import open_source
from support.spending import CHANGES, DAY, EARLIER, LATER, START, Run, Turn, clean_runs, conversation, write_ledger


def explained(folder, runs, where=()):
    config = write_ledger(folder, runs)
    with open_source(config, max_backlog=None) as source:
        return explain_change(source, config, where, LATER, EARLIER)


@pytest.mark.parametrize("name", CHANGES)
def test_a_planted_change_is_named_and_split(tmp_path, name):
    plant, where, effect = CHANGES[name]
    (cause,) = explained(tmp_path, plant(clean_runs(1), 1)).causes
    assert cause.where == where and cause.run_id
    assert sum(cause.effects) == cause.cost.change and getattr(cause.effects, effect) == max(cause.effects)
    assert cause.switched_to == ({"model": "o1"} if name == "dearer model" else {})


def test_nothing_stands_out_in_clean_traffic(tmp_path):
    found = explained(tmp_path, clean_runs(2))
    assert found.causes == [] and "Nothing stands out" in as_text(found, LATER, EARLIER, UTC)


def test_a_new_version_at_the_same_cost_is_no_cause(tmp_path):
    runs = [replace(run, labels=run.labels | {"prompt_version": str(run.at >= LATER.since)}) for run in clean_runs(3)]
    assert explained(tmp_path, runs).causes == []


def test_one_runaway_run_is_named(tmp_path):
    labels = {"tenant": "initech", "user": "initech-1", "agent": "planner"}
    runs = [Run(LATER.since + DAY, labels, "gpt-4o", conversation(random.Random(1), "gpt-4o", 90)), *clean_runs(4)]
    (cause,) = explained(tmp_path, runs).causes
    assert int(cause.where["run_id"], 16) == 1 and cause.calls == (0, 90)
    assert (cause.where["tenant"], cause.where["agent"]) == ("initech", "planner")


def scheduled(times):
    """Two runs a day of each tenant and agent, and `times` as many in the later week."""
    return [
        Run(START + day * DAY + number, {"tenant": tenant, "agent": agent}, "gpt-4o", [Turn(1000, 100)])
        for day in range(14)
        for tenant in ("a'1", "b", "c")
        for agent in "xyz"
        for number in range(times.get((tenant, agent), 2) if day >= 7 else 2)
    ]


def test_changes_that_cancel_out_are_both_found_even_in_few_runs(tmp_path):
    found = explained(tmp_path, scheduled({("a'1", "x"): 4, ("b", "y"): 0}))
    assert found.totals["USD"].change == 0
    changes = {tuple(cause.where.values()): cause.row()["change"] for cause in found.causes}
    assert changes == {("a'1", "x"): "0.049", ("b", "y"): "-0.049"}
    assert "fewer calls -0.0490" in as_text(found, LATER, EARLIER, UTC)


def test_a_filter_hides_the_other_calls(tmp_path):
    found = explained(tmp_path, scheduled({("a'1", "x"): 9, ("b", "y"): 6}), [Filter("tenant", ["b"])])
    assert [cause.where for cause in found.causes] == [{"agent": "y"}]


def test_an_empty_ledger(tmp_path):
    assert "Neither period has any spend" in as_text(explained(tmp_path, []), LATER, EARLIER, UTC)


def test_periods():
    assert periods_of(None, "2026-11-09", "2026-11-16", "previous", UTC) == (LATER, EARLIER)
    with pytest.raises(UserError, match="overlap"):
        periods_of(None, "2026-11-09", "2026-11-16", "2026-11", UTC)


def test_a_cause_that_holds_most_of_the_spend_is_not_lost_among_small_groups(tmp_path):
    runs = [
        replace(run, labels=run.labels | {"service": "small" if run.has(tenant="umbrella") else "large"}) for run in clean_runs(5)
    ]
    wordier = [
        run.with_turns(lambda turn: replace(turn, output=5 * turn.output))
        if run.at >= LATER.since and run.has(service="large")
        else run
        for run in runs
    ]
    assert [cause.where for cause in explained(tmp_path, wordier).causes] == [{"service": "large"}]
