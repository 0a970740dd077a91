"""Hours, days, weeks and months in every time zone, and the period before another."""

import struct
from datetime import UTC, datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from spantally_collector.errors import UserError
from spantally_collector.query.periods import HOUR, SECOND, UNITS, Period, around, moment, nanos, period_of, previous_period
from support.outside import Books
from support.telemetry import at, call

TZDATA = files("tzdata")


def clock_changes(zone_file):
    """The transitions that a TZif file lists from 1970 on, in seconds. Those after its last follow a rule."""
    data = zone_file.read_bytes()
    second_header = data.index(b"TZif", 4)
    (count,) = struct.unpack_from(">I", data, second_header + 32)
    return [second for second in struct.unpack_from(f">{count}q", data, second_header + 44) if second > 40 * 86400]


def ruled_changes(zone, year=2026):
    days = range(*(int(datetime(each, 1, 1, tzinfo=UTC).timestamp()) for each in (year, year + 1)), 86400)
    for day in days:
        if datetime.fromtimestamp(day, zone).utcoffset() != datetime.fromtimestamp(day + 86400, zone).utcoffset():
            old = datetime.fromtimestamp(day, zone).utcoffset()
            yield next(at for at in range(day, day + 86401, 900) if datetime.fromtimestamp(at, zone).utcoffset() != old)


def every_kind_of_change():
    """Each zone's changes. Those that are alike in clock time, offsets and place in the week and month are tried once."""
    found = {}
    for name in (TZDATA / "zones").read_text().split():
        zone_file = TZDATA / "zoneinfo" / name
        with zone_file.open("rb") as file:
            zone = ZoneInfo.from_file(file, name)
        for second in (*clock_changes(zone_file), *ruled_changes(zone)):
            before, after = (datetime.fromtimestamp(each, zone) for each in (second - 1, second))
            kind = (before.time(), before.utcoffset(), after.utcoffset(), after.weekday() == 0, after.day == 1)
            found.setdefault(kind, (zone, second * SECOND))
    return list(found.values())


def test_periods_tile_time_across_every_change_of_the_clocks():
    changes = every_kind_of_change()
    assert len(changes) > 400
    for zone, change in changes:
        for unit in UNITS:
            reach = 3 * HOUR if unit == "hour" else 26 * HOUR
            names, since = [], around(change - reach, unit, zone)[1].since
            while since < change + reach:
                name, period = around(since, unit, zone)
                assert period.since == since < period.until, (zone, moment(change), unit)
                inner = [each for each in (change - 1, change, period.until - 1) if period.since <= each < period.until]
                assert all(around(each, unit, zone) == (name, period) for each in inner), (zone, moment(change), unit)
                names.append(name)
                since = period.until
            assert len(set(names)) == len(names), (zone, names)


def utc(text):
    return nanos(datetime.fromisoformat(text).replace(tzinfo=UTC))


@pytest.mark.parametrize(
    ("zone", "when", "unit", "name", "since", "until"),
    [
        ("Australia/Lord_Howe", "2026-04-04T15:01", "hour", "2026-04-05T01:30+10:30", "2026-04-04T15:00", "2026-04-04T15:30"),
        ("Pacific/Chatham", "2026-09-26T13:59", "hour", "2026-09-27T02:00+12:45", "2026-09-26T13:15", "2026-09-26T14:00"),
        ("America/Santiago", "2026-09-06T12:00", "day", "2026-09-06", "2026-09-06T04:00", "2026-09-07T03:00"),
        ("Pacific/Apia", "2011-12-30T09:00", "day", "2011-12-29", "2011-12-29T10:00", "2011-12-30T10:00"),
        ("UTC", "2027-01-02T09:00", "week", "2026-W53", "2026-12-28T00:00", "2027-01-04T00:00"),
        ("Asia/Tokyo", "2025-12-28T15:00", "week", "2026-W01", "2025-12-28T15:00", "2026-01-04T15:00"),
    ],
)
def test_known_periods(zone, when, unit, name, since, until):
    assert around(utc(when), unit, ZoneInfo(zone)) == (name, (utc(since), utc(until)))


@pytest.mark.parametrize(
    ("asked", "now", "since", "until"),
    [
        (("2026-12", None, None), "2027-01-02T12:00", "2026-11-01", "2026-12-01"),
        (("2027-01", None, None), "2027-01-02T12:00", "2026-12-01", "2026-12-02T12:00"),
        (("2027-03", None, None), "2027-03-31T00:00", "2027-02-01", "2027-03-01"),
        ((None, "2026-10-01", "2027-01-01"), "2027-01-02T12:00", "2026-07-01", "2026-10-01"),
        ((None, "2026-12-28", "2027-01-04"), "2027-01-02T12:00", "2026-12-21", "2026-12-26T12:00"),
        ((None, "2027-01-01", None), "2027-01-02T12:00", "2026-12-30T12:00", "2027-01-01"),
    ],
)
def test_the_previous_period_is_as_long_as_what_has_passed_of_this_one(asked, now, since, until):
    assert previous_period(period_of(*asked, UTC), UTC, utc(now)) == (utc(since), utc(until))


def test_the_previous_days_are_whole_local_days():
    zone = ZoneInfo("America/New_York")
    week = period_of(None, "2026-03-09", "2026-03-16", zone)
    assert previous_period(week, zone, utc("2027-01-01")) == period_of(None, "2026-03-02", "2026-03-09", zone)


def test_a_period_that_has_not_begun_has_no_previous_one():
    with pytest.raises(UserError, match="has not begun"):
        previous_period(Period(utc("2027-02-01")), UTC, utc("2027-01-01"))


def test_reports_by_hour_and_week_across_changes(tmp_path):
    times = ("2026-04-04T15:01", "2026-10-25T00:30", "2026-10-25T01:30")
    books = Books(tmp_path, *(call(time, trace=time, start=at(time)) for time in times))
    assert len(books.json("report", "--by", "hour", "--tz", "Australia/Lord_Howe")) == 3
    hours = [row["hour"] for row in books.json("report", "--by", "hour", "--tz", "Europe/Paris")]
    assert hours[1:] == ["2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"]
    assert [(row["week"], row["calls"]) for row in books.json("report", "--by", "week")] == [("2026-W14", 1), ("2026-W43", 2)]
