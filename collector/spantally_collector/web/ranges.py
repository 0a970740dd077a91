"""Periods as the page's links name them. The browser then needs no calendar, and its clock does not matter."""

import re
from datetime import date, datetime, tzinfo

from spantally_collector.errors import UserError
from spantally_collector.query import periods
from spantally_collector.query.periods import ALL_TIME, HOUR, ONE_DAY, Period, around, day_of, moment, start_of


def _days(first: date, last: date, zone: tzinfo) -> Period:
    if last < first:
        raise UserError(f"The period's last day, {last}, is before its first, {first}.")
    return Period(start_of(first, zone), start_of(last + ONE_DAY, zone))


def period_named(text: str, zone: tzinfo, at: int) -> Period:
    """The last hours or days are whole ones, up to the end of that which holds `at`."""
    name = text.strip().lower()
    try:
        if name == "all":
            return ALL_TIME
        if hours := re.fullmatch(r"([1-9]\d{0,3})h", name):
            return Period(around(at - (int(hours[1]) - 1) * HOUR, "hour", zone)[1].since, around(at, "hour", zone)[1].until)
        if days := re.fullmatch(r"([1-9]\d{0,3})d", name):
            return _days(day_of(at, zone) - (int(days[1]) - 1) * ONE_DAY, day_of(at, zone), zone)
        if re.fullmatch(r"this|last|\d{4}-\d\d", name):
            return periods.period_of(name, None, None, zone)
        if re.fullmatch(r"\d{4}-w\d\d", name):
            monday = date.fromisoformat(name.upper())
            return _days(monday, monday + 6 * ONE_DAY, zone)
        if re.fullmatch(r"[\d-]{10}t\d\d:\d\d[-+]\d\d:\d\d", name):
            return around(periods.nanos(datetime.fromisoformat(name.upper())), "hour", zone)[1]
        first, _, last = name.partition("..")
        if "t" in first and "t" in last:
            return periods.period_of(None, first, last, zone)
        return _days(date.fromisoformat(first), date.fromisoformat(last or first), zone)
    except (ValueError, OverflowError):
        raise UserError(
            f"{text!r} is not a range. Write 24h, 7d, this, last, all, 2026-12, 2026-12-15 or 2026-12-01..2026-12-15."
        ) from None


def range_within(name: str, period: Period, zone: tzinfo) -> str:
    """Of an hour, day, week or month, the part that lies in a period."""
    whole = period_named(name, zone, 0)
    part = Period(max(whole.since, period.since), min(whole.until, period.until))
    return name if part == whole or part.until <= part.since else str(_fields(part, zone)["range"])


def _fields(period: Period, zone: tzinfo) -> dict[str, object]:
    first, last = day_of(period.since, zone), day_of(period.until - 1, zone)
    since, until = (moment(at, zone).isoformat(timespec="seconds") for at in period)
    is_whole = period == _days(first, last, zone)
    return {
        "range": f"{first}..{last}" if is_whole else f"{since}..{until}",
        "since": since,
        "until": until,
        "first_day": str(first),
        "last_day": str(last),
        "is_whole_days": is_whole,
    }


def described(text: str, zone: tzinfo, at: int) -> dict[str, object]:
    period = period_named(text, zone, at)
    if period == ALL_TIME:
        return {"range": "all", "since": None, "until": None, "first_day": None, "last_day": None, "earlier": None}
    if period.until <= period.since:
        raise UserError(f"No call can be dated {text}.")
    earlier = periods.previous_period(period, zone, at) if 0 < period.since < at - periods.SECOND else None
    return _fields(period, zone) | {"today": str(day_of(at, zone)), "earlier": earlier and _fields(earlier, zone)}
