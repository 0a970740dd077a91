"""Periods as people name them, in Unix nanoseconds."""

import re
from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Final, NamedTuple

from spantally_collector.config.section import SECONDS
from spantally_collector.errors import UserError

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
FOREVER: Final = 1 << 62
SECOND: Final = 10**9
HOUR: Final = 3600 * SECOND
ONE_DAY: Final = timedelta(days=1)
UNITS: Final = ("hour", "day", "week", "month")


class Period(NamedTuple):
    since: int = 0
    until: int = FOREVER


ALL_TIME: Final = Period()


def _clamped(at: int) -> int:
    return max(0, min(FOREVER, at))


def _since_epoch(when: datetime) -> int:
    return (when - EPOCH) // timedelta(microseconds=1) * 1000


def nanos(when: datetime) -> int:
    return _clamped(_since_epoch(when))


def moment(at: int, zone: tzinfo = UTC) -> datetime:
    return (EPOCH + timedelta(microseconds=at // 1000)).astimezone(zone)


def timestamp(at: int) -> str:
    return moment(at).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _offset(at: int, zone: tzinfo) -> int:
    return (moment(at, zone).utcoffset() or timedelta()) // timedelta(seconds=1) * SECOND


def _clock_change(before: int, after: int, zone: tzinfo) -> int:
    """When the clocks changed, between two moments that have different offsets."""
    seconds = range(before // SECOND, after // SECOND + 1)
    old = _offset(before, zone)
    return seconds[bisect_left(seconds, True, key=lambda second: _offset(second * SECOND, zone) != old)] * SECOND


def start_of(day: date, zone: tzinfo = UTC) -> int:
    """The first moment of a local day. If the clocks jump over its midnight, that is the jump."""
    first, second = (_since_epoch(datetime.combine(day, time(fold=fold), zone)) for fold in (0, 1))
    return _clamped(_clock_change(second, first, zone) if second < first else first)


def day_of(at: int, zone: tzinfo = UTC) -> date:
    """Clocks that go back over midnight do not bring the old day back."""
    day = moment(at, zone).date()
    return day + ONE_DAY if start_of(day + ONE_DAY, zone) <= at else day


def _hour(at: int, zone: tzinfo) -> Period:
    """A change of the clocks ends an hour early, so that each has one offset."""
    offset = _offset(at, zone)
    since = at - (at + offset) % HOUR
    until = since + HOUR
    if _offset(since, zone) != offset:
        since = _clock_change(since, at, zone)
    if _offset(until - 1, zone) != offset:
        until = _clock_change(at, until - 1, zone)
    return Period(_clamped(since), _clamped(until))


def _add_months(first: date, months: int) -> date:
    year, month = divmod(first.year * 12 + first.month - 1 + months, 12)
    return date(year, month + 1, 1)


def around(at: int, unit: str, zone: tzinfo) -> tuple[str, Period]:
    """The local hour, day, ISO week or month that holds a moment, with its name. Those of one unit have no gap or overlap."""
    if unit == "hour":
        period = _hour(at, zone)
        return moment(period.since, zone).isoformat(timespec="minutes"), period  # the offset tells a repeated hour apart
    day = day_of(at, zone)
    if unit == "day":
        name, first, following = day.isoformat(), day, day + ONE_DAY
    elif unit == "week":
        first = day - day.weekday() * ONE_DAY
        name, following = f"{day:%G-W%V}", first + 7 * ONE_DAY
    else:
        first = day.replace(day=1)
        name, following = f"{day:%Y-%m}", _add_months(first, 1)
    return name, Period(start_of(first, zone), start_of(following, zone))


def described(period: Period, zone: tzinfo = UTC) -> str:
    """Whole days by their first and last, and any other period by its two ends."""
    first, following = (day_of(at, zone) for at in period)
    if period == (start_of(first, zone), start_of(following, zone)):
        return f"{first} to {following - ONE_DAY}" if following - first > ONE_DAY else str(first)
    return " to ".join(f"{moment(at, zone):%Y-%m-%d %H:%M}" for at in period)


def now() -> int:
    return nanos(datetime.now(UTC))


def _time(text: str, zone: tzinfo) -> int:
    if ago := re.fullmatch(r"(\d{1,5})([mhd])", text.strip().lower()):
        return _clamped(now() - int(ago[1]) * int(SECONDS[ago[2]]) * SECOND)
    try:
        given = datetime.fromisoformat(text.strip().upper())
        if given.tzinfo is None and given.time() == time():
            return start_of(given.date(), zone)
        return nanos(given if given.tzinfo else given.replace(tzinfo=zone))
    except (ValueError, OverflowError):
        raise UserError(f"{text!r} is not a time. Write 2026-12-01, 2026-12-01T09:30 or, for that long ago, 12h or 7d.") from None


def _month(text: str, zone: tzinfo) -> Period:
    name = text.strip().lower()
    if name in ("this", "last"):
        first = _add_months(day_of(now(), zone), 0 if name == "this" else -1)
    elif found := re.fullmatch(r"(20\d\d)[-/](0?[1-9]|1[0-2])", name):
        first = date(int(found[1]), int(found[2]), 1)
    else:
        raise UserError(f"{text!r} is not a month. Write it as 2026-12, `this` or `last`.")
    return Period(start_of(first, zone), start_of(_add_months(first, 1), zone))


def period_of(month: str | None, since: str | None, until: str | None, zone: tzinfo) -> Period:
    if month and (since or until):
        raise UserError("Give either a month, or since and until.")
    if month:
        return _month(month, zone)
    period = Period(_time(since, zone) if since else 0, _time(until, zone) if until else FOREVER)
    if period.until <= period.since:
        raise UserError("The period is empty: until is the first moment left out, so it must be after since.")
    return period


def previous_period(period: Period, zone: tzinfo, at: int) -> Period:
    """As many months, days or seconds just before a period. If it is still running `at` this moment, as much of them."""
    if not period.since:
        raise UserError("To compare with the previous period, give this one with --month or --since.")
    if period.since >= at:
        raise UserError("The period has not begun, so there is nothing to compare.")
    end = at if period.until == FOREVER else period.until
    first, following = day_of(period.since, zone), day_of(end, zone)
    if (start_of(first, zone), start_of(following, zone)) != (period.since, end):
        since = _clamped(period.since - (end - period.since))
    elif first.day == following.day == 1:
        months = (following.year - first.year) * 12 + following.month - first.month
        since = start_of(_add_months(first, -months), zone)
    else:
        since = start_of(first - (following - first), zone)
    return Period(since, period.since if end <= at else min(period.since, since + at - period.since))


def earlier_period(text: str, period: Period, zone: tzinfo) -> Period:
    """`previous`, a month, or `SINCE..UNTIL`."""
    if text.strip().lower() == "previous":
        return previous_period(period, zone, now())
    since, is_range, until = text.partition("..")
    return period_of(None, since, until, zone) if is_range else _month(text, zone)
