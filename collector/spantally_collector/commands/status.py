import json
from collections.abc import Iterator
from typing import Any

from spantally_collector.commands._options import ConfigFile, TextFormat


def command(config: ConfigFile = None, format: TextFormat = TextFormat.table) -> None:
    """Show what was counted, what was not and why, and the YAML that would fix it."""
    from spantally_collector.config.load import load_config
    from spantally_collector.reports.formats import printable
    from spantally_collector.reports.status import read_status
    from spantally_collector.store.database import Database

    settings = load_config(config)
    with Database(settings.data_dir) as database, database.transaction("DEFERRED"):
        status = read_status(settings, database)
    if format is TextFormat.json:
        print(json.dumps(status, indent=2))
    else:
        print("\n".join(printable(line) for text in _paragraphs(status) for line in text.split("\n")))


def _indented(yaml: str | None) -> Iterator[str]:
    return (f"      {line}" for line in (yaml or "").splitlines())


def _paragraphs(status: dict[str, Any]) -> Iterator[str]:
    from spantally_collector.reports.formats import printable, table

    if emitters := status["emitters"]:
        yield table([name.replace("_", " ") for name in emitters[0]], (list(row.values()) for row in emitters))
        yield f"\nCalls that wait for their labels: {status['pending_calls']:,}"
    else:
        yield "Nothing has been received yet. Point an exporter at listen.grpc or listen.http."
    for label in status["labels"]:
        yield "\n{label}: of {calls:,} calls, {other:,} show as `other` and {unknown:,} as `unknown`.".format_map(label)
        yield from _indented(label["yaml"])
    for sender in status["senders"]:
        yield "\n" + printable(
            "{service}: its metrics show {in_metrics:,} output tokens, and its calls {counted:,}.".format_map(sender)
        )
        yield f"  {sender['advice']}"
    for problem in status["problems"]:
        worth = f", about {problem['worth_usd']} USD" if problem["worth_usd"] != "0" else ""
        yield f"\n{problem['cause']} ({problem['count']:,}{worth}, last at {problem['last_seen']}): {problem['meaning']}"
        yield from (
            f"  {case['count']:>9,}  {printable(case['emitter'] + ' ' + case['detail']).strip()}" for case in problem["cases"]
        )
        yield f"  {problem['advice']}"
        yield from _indented(problem["yaml"])
    if forward := status["forward"]:
        yield "\nRecords that wait for the backend: {outbox_records:,} ({outbox_bytes:,} bytes). {failure}".format_map(forward)
    if replica := status["replica"]:
        yield f"\nChanges that wait for PostgreSQL: {replica['backlog']:,}. {replica['failure']}"
