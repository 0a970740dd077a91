from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from spantally_collector.errors import UserError
from spantally_collector.query.periods import nanos
from spantally_collector.web.ranges import described, period_named, range_within

BERLIN, KOLKATA = ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Kolkata")
NOW = nanos(datetime(2026, 10, 27, 23, 20, tzinfo=UTC))


@pytest.mark.parametrize(
    ("text", "zone", "since", "until"),
    [
        ("24h", KOLKATA, "2026-10-27T05:00:00+05:30", "2026-10-28T05:00:00+05:30"),
        ("7d", UTC, "2026-10-21T00:00:00+00:00", "2026-10-28T00:00:00+00:00"),
        (" 7D ", BERLIN, "2026-10-22T00:00:00+02:00", "2026-10-29T00:00:00+01:00"),
        ("2026-02", BERLIN, "2026-02-01T00:00:00+01:00", "2026-03-01T00:00:00+01:00"),
        ("2026-W01", UTC, "2025-12-29T00:00:00+00:00", "2026-01-05T00:00:00+00:00"),
        ("2026-10-25", BERLIN, "2026-10-25T00:00:00+02:00", "2026-10-26T00:00:00+01:00"),
        ("2026-10-25T02:00+02:00", BERLIN, "2026-10-25T02:00:00+02:00", "2026-10-25T02:00:00+01:00"),
        ("2026-10-01..2026-10-03", UTC, "2026-10-01T00:00:00+00:00", "2026-10-04T00:00:00+00:00"),
    ],
)
def test_a_range_has_its_ends_and_a_name_that_gives_them_again(text, zone, since, until):
    found = described(text, zone, NOW)
    assert (found["since"], found["until"]) == (since, until)
    for period in (found, found["earlier"]):
        again = described(period["range"], zone, NOW)
        assert (again["since"], again["until"]) == (period["since"], period["until"])


def test_a_period_that_has_not_ended_is_compared_with_as_much_of_the_one_before():
    assert described("7d", UTC, NOW)["earlier"]["range"] == "2026-10-14T00:00:00+00:00..2026-10-20T23:20:00+00:00"
    assert [described(text, UTC, NOW)["earlier"] for text in ("all", "2027-01", "1970-01-01..2026-01-01")] == [None] * 3


def test_a_bar_at_a_periods_edge_leads_only_to_its_part_of_the_period():
    days, hours = period_named("2026-09-20..2026-11-30", UTC, NOW), period_named("30h", UTC, NOW)
    assert [range_within(name, days, UTC) for name in ("2026-09", "2026-10")] == ["2026-09-20..2026-09-30", "2026-10"]
    assert range_within("2026-10-26", hours, UTC) == "2026-10-26T18:00:00+00:00..2026-10-27T00:00:00+00:00"


@pytest.mark.parametrize(
    "text", ["", "0d", "week", "2026-13", "2026-W60", "2026-02-30", "2026-02-02..2026-02-01", "1960-01-01", "9999-12-31", "t..t"]
)
def test_a_mistaken_range_is_refused(text):
    with pytest.raises(UserError):
        described(text, BERLIN, NOW)
