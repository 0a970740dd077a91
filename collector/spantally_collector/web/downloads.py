"""CSV files as answers."""

import re
from typing import Final
from urllib.parse import quote

from spantally_collector.errors import UserError
from spantally_collector.query.periods import ALL_TIME, FOREVER, described, moment
from spantally_collector.reports.totals import Query
from spantally_collector.web.report_messages import Answer, Question

MAX_FILTER_LENGTH: Final = 30
MAX_NAME_BYTES: Final = 200


def report_name(query: Query, typed_filters: list[str]) -> str:
    """Such as `spend by agent 2026-12-01 to 2026-12-07 UTC tenant=acme`."""
    period, zone = query.period, query.zone
    if period == ALL_TIME:
        when = "all time"
    elif period.until == FOREVER:
        when = f"since {moment(period.since, zone):%Y-%m-%d} {zone}"
    else:
        when = f"{described(period, zone)} {zone}"
    subject = f"cost per {query.per}" if query.per else "spend"
    groups = f"by {' '.join(query.by)}" if query.by else ""
    return " ".join([subject, groups, when, *(text.replace("!=", " not ")[:MAX_FILTER_LENGTH] for text in typed_filters)])


def csv_answer(text: str, name: str, question: Question) -> Answer:
    """Without a byte order mark, Excel takes UTF-8 for the system's code page. Programs mostly want none."""
    if (bom := (question.get("bom") or "false").lower()) not in ("true", "false"):
        raise UserError("bom must be true or false.")
    stem = "-".join(re.findall(r"\w+", name)).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    disposition = f'attachment; filename="{stem.encode("ascii", errors="ignore").decode()}.csv"'
    if not stem.isascii():
        disposition += f"; filename*=UTF-8''{quote(stem)}.csv"
    headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": disposition}
    return Answer(200, text.encode("utf-8-sig" if bom == "true" else "utf-8"), headers)
