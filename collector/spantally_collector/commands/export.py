import sys
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile, Local, Month, Since, Until, Where, Zone


class Kind(StrEnum):
    focus = "focus"
    csv = "csv"
    jsonl = "jsonl"


def command(
    config: ConfigFile = None,
    format: Annotated[Kind, Option(help="FOCUS 1.2 as CSV, or a row for each call as CSV or JSON lines.")] = Kind.csv,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="In place of standard output.")] = None,
    by: Annotated[list[str] | None, Option(metavar="A,B", help="The dimensions that become FOCUS tags.")] = None,
    where: Where = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    tz: Zone = "UTC",
    local: Local = False,
) -> None:
    """Write the ledger as FOCUS 1.2, or as a row for each call."""
    import msgspec

    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.errors import UserError
    from spantally_collector.query import periods, source
    from spantally_collector.reports import export, focus, formats, open_source

    settings = load_config(config)
    period, filters = periods.period_of(month, since, until, zone_named(tz)), source.parse_filters(where or [], settings)
    tags = [source.check_dimension(name, settings.dimensions) for text in by or [] for name in text.split(",")]
    tags = tags or [
        name
        for name in settings.dimensions
        if name not in ("user", "session", "run_id", "provider", "model", "outcome", "account")
    ]
    with ExitStack() as stack:
        ledger = stack.enter_context(open_source(settings, local))
        try:
            out = stack.enter_context(output.open("w", encoding="utf-8", newline="")) if output else sys.stdout
        except OSError as error:
            raise UserError(f"Cannot write {output}: {error.strerror}.") from None
        if format is Kind.focus:
            formats.write_csv(
                focus.COLUMNS, focus.focus_rows(ledger, filters, period, tags, settings.rules(Problems()).pricer), out
            )
        elif format is Kind.csv:
            rows = export.call_rows(ledger.calls(filters, period), settings.dimensions)
            formats.write_csv(export.columns(settings.dimensions), rows, out)
        else:
            out.writelines(
                msgspec.json.encode(row).decode() + "\n"
                for row in export.call_rows(ledger.calls(filters, period), settings.dimensions)
            )
        if ledger.calls_kept_since > period.since:
            horizon = periods.timestamp(ledger.calls_kept_since)
            print(
                f"Calls before {horizon} are kept only as totals (ledger.retention). `spantally report` has those.",
                file=sys.stderr,
            )
