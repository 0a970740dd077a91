from contextlib import ExitStack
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
    parquet = "parquet"


def command(
    config: ConfigFile = None,
    format: Annotated[Kind, Option(help="FOCUS 1.2 as CSV, or a row for each call as CSV, JSON lines or Parquet.")] = Kind.csv,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="In place of standard output.")] = None,
    by: Annotated[list[str] | None, Option(metavar="A,B", help="The dimensions that become FOCUS tags.")] = None,
    where: Where = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    tz: Zone = "UTC",
    after: Annotated[
        int | None, Option(min=0, metavar="POSITION", help="The entries and reversals after this position of the log.")
    ] = None,
    cursor: Annotated[
        Path | None, Option(metavar="FILE", help="Likewise, since the last export with this file, which keeps the position.")
    ] = None,
    local: Local = False,
) -> None:
    """Write the ledger as FOCUS 1.2, as a row for each call, or as its changes since the last export."""
    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.errors import UserError
    from spantally_collector.files import binary_output, output_that_never_waits
    from spantally_collector.query import periods, source
    from spantally_collector.query.filters import match_filters
    from spantally_collector.reports import export, focus, formats, open_source
    from spantally_collector.store.columnar import exporting
    from spantally_collector.store.statements import reduced_up_to

    settings = load_config(config)
    period, typed = periods.period_of(month, since, until, zone_named(tz)), source.parse_filters(where or [], settings)
    tags = [source.check_dimension(name, settings.dimensions) for text in by or [] for name in text.split(",")]
    pricer = Pricer(settings.prices, Problems())
    start = export.read_cursor(cursor) if cursor else None if after is None else export.Cursor(after)
    if cursor and after is not None:
        raise UserError("Give either --after or --cursor.")
    if start and format is Kind.focus:
        raise UserError("FOCUS has totals, not entries. With --after or --cursor, choose csv, jsonl or parquet.")
    if format is Kind.parquet and output is None:
        raise UserError("Parquet is not text. Name a file with --output.")
    with ExitStack() as outputs, open_source(settings, local) as ledger:
        if start:
            export.check_cursor(start, ledger.ledger)
        filters, notes = match_filters(ledger, typed, period, pricer)
        selection = exporting.Selection(filters, period, settings.dimensions, start.position if start else None)
        if output and format is Kind.parquet:
            exporting.write_parquet(ledger.snapshot, selection, outputs.enter_context(binary_output(output)))
        elif format is Kind.focus:
            exporter = focus.FocusExport(tags or [name for name in settings.dimensions if name not in NOT_TAGS], pricer)
            rows = exporter.rows(ledger, filters, period)
            formats.write_csv(focus.COLUMNS, rows, outputs.enter_context(output_that_never_waits(output)))
            notes += exporter.notes()
        else:
            out = outputs.enter_context(output_that_never_waits(output))
            exporting.write_text(ledger.snapshot, selection, out, formats.FORMULA_START if format is Kind.csv else None)
        if ledger.calls_kept_since > period.since and not (start and 0 < reduced_up_to(ledger.ledger.tables) <= start.position):
            horizon = periods.timestamp(ledger.calls_kept_since)
            notes.append(f"Calls before {horizon} are kept only as totals (ledger.retention). `spantally report` has those.")
        end = export.end_of(ledger.ledger)
    if cursor:
        export.write_cursor(cursor, end, output)
    elif start:
        notes.append(f"The next export starts with --after {end.position}.")
    formats.print_notes(notes)
