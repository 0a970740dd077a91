from collections.abc import Iterator
from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile, Format, Local, Month, Since, Until, Where, Zone
from spantally_collector.errors import UserError


def command(
    config: ConfigFile = None,
    by: Annotated[list[str] | None, Option(metavar="A,B", help="Dimensions to group by; also hour, day, week and month.")] = None,
    where: Where = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    tz: Zone = "UTC",
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Only the N costliest groups. A table has 50 unless told.")
    ] = None,
    currency: Annotated[str | None, Option(metavar="CODE", help="Convert to this currency, at the config's rates.")] = None,
    compare: Annotated[str | None, Option(metavar="PERIOD", help="Say why cost moved since `previous`, YYYY-MM or A..B.")] = None,
    per: Annotated[str | None, Option(metavar="DIMENSION", help="Add the cost of a unit, such as a run or a session.")] = None,
    as_model: Annotated[str | None, Option(metavar="NAME", help="Price the same tokens on this model instead.")] = None,
    forecast: Annotated[bool, Option("--forecast", help="Say where this month will end, with a range.")] = False,
    format: Format = Format.table,
    local: Local = False,
) -> None:
    """Total the ledger by any dimensions."""
    from dataclasses import replace

    from spantally.accounting.inbox import MAX_GRACES
    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.analysis import forecast as forecasts
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.files import output_that_never_waits
    from spantally_collector.query import periods, source
    from spantally_collector.query.filters import match_filters
    from spantally_collector.reports import comparison, formats, open_source, report_table, rows, totals
    from spantally_collector.statements.moved import moved_months

    settings, zone = load_config(config), zone_named(tz)
    period = periods.period_of(month, since, until, zone)
    if forecast and compare:
        raise UserError("Give either --forecast or --compare.")
    earlier = periods.earlier_period(compare, period, zone) if compare else None
    pricer, typed = Pricer(settings.prices, Problems()), source.parse_filters(where or [], settings)
    dimensions, unit = totals.parse_by(by or [], settings), rows.parse_per(per, settings)
    with output_that_never_waits(None) as out, open_source(settings, local) as ledger:

        def read(query: totals.Query, top: int | None) -> Iterator[totals.Row]:
            return (
                comparison.compare(ledger, query, earlier, pricer, top)
                if earlier
                else rows.Rows(query, settings).read(ledger, top)
            )

        filters, notes = match_filters(ledger, typed, period, pricer)
        formats.print_notes([*notes, *moved_months(ledger, ledger.ledger, period)])
        query = totals.Query(dimensions, filters, period, zone, currency and currency.upper(), unit, as_model)
        if forecast:
            limit = top or (report_table.USUAL_ROWS if format is Format.table else None)
            ahead = forecasts.forecast_rows(ledger, query, settings.prices, periods.now(), limit)
            if format is Format.json:
                formats.write_json(ahead, out)
            elif format is Format.csv:
                formats.write_csv(forecasts.columns_of(query.by), ahead, out)
            else:
                total = forecasts.forecast_rows(ledger, replace(query, by=()), settings.prices, periods.now()) if query.by else []
                print(forecasts.as_text(query.by, ahead, total), file=out)
        elif format is Format.json:
            formats.write_json(read(query, top), out)
        elif format is Format.csv:
            found = read(query, top)
            formats.write_csv(comparison.columns_of(query, pricer) if earlier else rows.Rows(query, settings).columns, found, out)
        elif shown := list(read(query, limit := top or report_table.usual_rows(query))):
            whole = list(read(replace(query, by=(), per=None), None)) if len(shown) == limit else None
            print(report_table.as_text(query, shown, whole, earlier), file=out)
        else:
            lag = settings.runs.grace * MAX_GRACES
            advice = "`spantally status` says what has been received."
            print(f"No calls match. A new one takes up to {lag:g} seconds to show. {advice}", file=out)
