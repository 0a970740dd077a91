from dataclasses import replace

import pytest

from spantally_collector.analysis.forecast import as_text, forecast_rows
from spantally_collector.errors import UserError
from spantally_collector.reports import open_source
from spantally_collector.reports.totals import Query
from support.spending import DAY, EARLIER, START, Run, Turn, write_ledger


def test_weekdays_and_weekends_each_keep_their_mean(tmp_path):
    """From 26 October, 2.50 on each weekday and 0.25 on each other day. November has 21 and 9 of them."""
    runs = [
        Run(START + day * DAY, {"tenant": "acme"}, "gpt-4o", [Turn(10**6 if day % 7 < 5 else 10**5, 0)]) for day in range(-7, 14)
    ]
    config, query = write_ledger(tmp_path, runs), Query(["tenant"])
    with open_source(config, max_backlog=None) as source:
        rows = forecast_rows(source, query, config.prices, START + 14 * DAY)
        with pytest.raises(UserError, match="needs 7 whole days of calls, and the ledger has 6"):
            forecast_rows(source, query, config.prices, START)
        with pytest.raises(UserError, match="for this month"):
            forecast_rows(source, replace(query, period=EARLIER), config.prices, START + 14 * DAY)
    ends = dict.fromkeys(["forecast", "forecast_low", "forecast_high"], "54.75")
    assert rows == [{"tenant": "acme", "currency": "USD", "cost": "26.25", **ends}]
    assert "54.75" in as_text(query.by, rows)


def test_a_new_tenant_is_forecast_from_its_own_days(tmp_path):
    """From 11 November, 2.50 on each day."""
    runs = [
        Run(START + day * DAY, {"tenant": "new" if day >= 9 else "gone"}, "gpt-4o", [Turn(10**6, 0)]) for day in range(-7, 14)
    ]
    config = write_ledger(tmp_path, runs)
    with open_source(config, max_backlog=None) as source:
        rows = forecast_rows(source, Query(["tenant"]), config.prices, START + 14 * DAY)
    assert [(row["tenant"], row["cost"], row["forecast"]) for row in rows] == [("new", "12.5", "50"), ("gone", "25", "25")]


def test_days_that_retention_has_reduced_do_not_count_as_a_users_idle_days(tmp_path):
    """Its totals have the user `expired`."""
    runs = [
        Run(START + day * DAY, {"user": "ann" if day >= 6 else "expired"}, "gpt-4o", [Turn(10**6 * (1 + day % 2 * 9), 0)])
        for day in range(-7, 15)
    ]
    config = write_ledger(tmp_path, runs)
    with open_source(config, max_backlog=None) as source:
        source.calls_kept_since = START + 6 * DAY
        rows = {row["user"]: row for row in forecast_rows(source, Query(["user"]), config.prices, START + 15 * DAY)}
    assert rows["expired"]["forecast"] == rows["expired"]["cost"]
    assert float(rows["ann"]["forecast"]) - float(rows["ann"]["cost"]) == pytest.approx(14 * 13.75)
