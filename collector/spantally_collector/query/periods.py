"""Periods as people name them, in Unix nanoseconds."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Final, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from spantally_collector.config.section import SECONDS
from spantally_collector.errors import UserError

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
FOREVER: Final = 1 << 62
UNITS: Final = ("hour", "day", "month")


class Period(NamedTuple):
    since: int = 0
    until: int = FOREVER


def nanos(moment: datetime) -> int:
    return max(0, min(FOREVER, (moment - EPOCH) // timedelta(microseconds=1) * 1000))


def moment(at: int, zone: tzinfo = UTC) -> datetime:
    return (EPOCH + timedelta(microseconds=at // 1000)).astimezone(zone)


def timestamp(at: int) -> str:
    return moment(at).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def zone_named(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        if known := next((zone for zone in available_timezones() if zone.lower() == name.lower()), None):
            return ZoneInfo(known)
        raise UserError(f"{name!r} is not a time zone. Use a name such as UTC, Europe/Paris or America/New_York.") from None


def around(at: int, unit: str, zone: tzinfo) -> tuple[str, Period]:
    """The local hour, day or month that holds a moment, with its name."""
    start = moment(at, zone).replace(minute=0, second=0, microsecond=0)
    if unit == "hour":  # its offset tells the two hours apart when clocks go back
        return start.isoformat(timespec="minutes"), Period(
            nanos(start), max(at + 1, nanos(start.astimezone(UTC) + timedelta(hours=1)))
        )
    start = start.replace(hour=0, fold=0)
    if unit == "day":
        return f"{start:%Y-%m-%d}", Period(nanos(start), max(at + 1, nanos(start + timedelta(days=1))))
    start = start.replace(day=1)
    return f"{start:%Y-%m}", Period(nanos(start), max(at + 1, nanos((start + timedelta(days=32)).replace(day=1))))


def _time(text: str, zone: tzinfo) -> int:
    if ago := re.fullmatch(r"(\d{1,5})([mhd])", text.strip().lower()):
        return nanos(datetime.now(UTC) - timedelta(seconds=int(ago[1]) * SECONDS[ago[2]]))
    try:
        given = datetime.fromisoformat(text.strip().upper())
        return nanos(given if given.tzinfo else given.replace(tzinfo=zone))
    except (ValueError, OverflowError):
        raise UserError(f"{text!r} is not a time. Write 2026-12-01, 2026-12-01T09:30 or, for that long ago, 12h or 7d.") from None


def _month(text: str, zone: tzinfo) -> Period:
    this = around(nanos(datetime.now(UTC)), "month", zone)[1]
    if text.lower() in ("this", "last"):
        return this if text.lower() == "this" else around(this.since - 1, "month", zone)[1]
    if not (found := re.fullmatch(r"(20\d\d)[-/](0?[1-9]|1[0-2])", text.strip())):
        raise UserError(f"{text!r} is not a month. Write it as 2026-12, `this` or `last`.")
    return around(nanos(datetime(int(found[1]), int(found[2]), 15, tzinfo=zone)), "month", zone)[1]


def period_of(month: str | None, since: str | None, until: str | None, zone: tzinfo) -> Period:
    if month and (since or until):
        raise UserError("Give either a month, or since and until.")
    period = (
        _month(month, zone) if month else Period(_time(since, zone) if since else 0, _time(until, zone) if until else FOREVER)
    )
    if period.until <= period.since:
        raise UserError("The period is empty: until is the first moment left out, so it must be after since.")
    return period


def earlier_period(text: str, period: Period, zone: tzinfo) -> Period:
    """`previous`, a month, or `SINCE..UNTIL`."""
    if text != "previous":
        since, is_range, until = text.partition("..")
        return period_of(None, since, until, zone) if is_range else _month(text, zone)
    if not period.since:
        raise UserError("To compare with the previous period, give this one with --month or --since.")
    if period == around(period.since, "month", zone)[1]:
        return around(period.since - 1, "month", zone)[1]
    end = period.until if period.until < FOREVER else nanos(datetime.now(UTC))
    return Period(max(0, 2 * period.since - end), period.since)
