"""The status as a terminal shows it. Each figure says what time it covers."""

from collections.abc import Iterator
from decimal import Decimal

from spantally_collector.reports.formats import printable, table
from spantally_collector.reports.status.sections import Section


def as_text(status: Section) -> str:
    return "\n".join(printable(line) for text in _paragraphs(status) for line in text.split("\n"))


def _paragraphs(status: Section) -> Iterator[str]:
    yield from _received(status)
    if status["problems"]:
        yield "\nProblems of all time, the costliest first. Those that the config has fixed are left out."
    for problem in status["problems"]:
        yield from _problem(problem)
    for label in status["labels"]:
        yield from _label(label)
    for sender in status["senders"]:
        text = "{service}: since {since}, its metrics show {in_metrics:,} output tokens, and its calls {counted:,}."
        yield "\n" + printable(text.format_map(sender))
        yield f"  {sender['advice']}"
    if forward := status["forward"]:
        text = "\nRecords that wait for the backend now: {outbox_records:,} ({outbox_bytes:,} bytes). {failure}"
        yield text.format_map(forward)
    if replica := status["replica"]:
        yield f"\nChanges that wait for PostgreSQL now: {replica['backlog']:,}. {replica['failure']}"


def _received(status: Section) -> Iterator[str]:
    emitters = status["emitters"]
    if emitters:
        yield "Emitters, of all time. Imported records count only as calls.\n"
        yield table([name.replace("_", " ") for name in emitters[0]], (list(row.values()) for row in emitters))
        yield f"\nCalls that wait for their labels now: {status['pending_calls']:,}"
    if runs := status["unresolved_runs"]:
        yield f"Not counted, since a fault stopped them. They are kept, and tried again at each start: {', '.join(runs)}"
    if status["waiting_batches"]:
        yield "Some records have been received and stored, and may not be counted yet. A running service takes about runs.grace."
    elif not emitters and (status["senders"] or status["problems"]):
        yield "No call has been counted yet."
    elif not emitters:
        yield "Nothing has been received yet. Point an exporter at listen.grpc or listen.http."


def _indented(yaml: str | None) -> Iterator[str]:
    return (f"      {line}" for line in (yaml or "").splitlines())


def _worth(dollars: str) -> str:
    amount = Decimal(dollars)
    if not amount:
        return ""
    return f"about {amount:,.2f} USD" if amount >= Decimal("0.01") else "under 0.01 USD"


def _problem(problem: Section) -> Iterator[str]:
    figures = filter(None, [f"{problem['count']:,}", _worth(problem["worth_usd"]), f"last at {problem['last_seen']}"])
    yield f"\n{problem['cause']} ({', '.join(figures)}): {problem['meaning']}"
    for case in problem["cases"]:
        worth = _worth(case["worth_usd"]) if len(problem["cases"]) > 1 else ""
        subject = printable(f"{case['emitter']} {case['detail']}").strip()
        yield f"  {case['count']:>9,}  {subject}" + (f" ({worth})" if worth else "")
    yield f"  {problem['advice']}"
    yield from _indented(problem["yaml"])


def _label(label: Section) -> Iterator[str]:
    window = f"since {label['since'][:10]}" if label["since"] else "in all time"
    text = "\n{label}: of {calls:,} calls {window}, {other:,} show as `other` and {unknown:,} as `unknown`."
    yield text.format(window=window, **label)
    if label["keys"]:
        yield f"  These keys look like it, and are not read: {printable(', '.join(label['keys']))}"
    yield from _indented(label["yaml"])
