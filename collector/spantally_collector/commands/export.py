from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile, Local, Month, Since, Until, Where, Zone

# These have columns of their own in FOCUS, or would make a row for each person or run.
NOT_TAGS = ("user", "session", "run_id", "provider", "model", "outcome", "account")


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

    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.files import output_that_never_waits
    from spantally_collector.query import periods, source
    from spantally_collector.query.filters import match_filters
    from spantally_collector.reports import export, focus, formats, open_source

    settings = load_config(config)
    period, typed = periods.period_of(month, since, until, zone_named(tz)), source.parse_filters(where or [], settings)
    tags = [source.check_dimension(name, settings.dimensions) for text in by or [] for name in text.split(",")]
    pricer = Pricer(settings.prices, Problems())
    with output_that_never_waits(output) as out, open_source(settings, local) as ledger:
        filters, notes = match_filters(ledger, typed, period, pricer)
        if format is Kind.focus:
            exporter = focus.FocusExport(tags or [name for name in settings.dimensions if name not in NOT_TAGS], pricer)
            formats.write_csv(focus.COLUMNS, exporter.rows(ledger, filters, period), out)
            notes += exporter.notes()
        else:
            rows = export.call_rows(ledger.calls(filters, period), settings.dimensions)
            if format is Kind.csv:
                formats.write_csv(export.columns(settings.dimensions), rows, out)
            else:
                out.writelines(msgspec.json.encode(row).decode() + "\n" for row in rows)
        if ledger.calls_kept_since > period.since:
            horizon = periods.timestamp(ledger.calls_kept_since)
            notes.append(f"Calls before {horizon} are kept only as totals (ledger.retention). `spantally report` has those.")
    formats.print_notes(notes)
