import json
import sys
from typing import Annotated, Any

from typer import Option

from spantally_collector.commands._options import ConfigFile, Format, Local, Month, Since, Until, Where, Zone


def command(
    config: ConfigFile = None,
    by: Annotated[list[str] | None, Option(metavar="A,B", help="Dimensions to group by; also hour, day, week and month.")] = None,
    where: Where = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    tz: Zone = "UTC",
    top: Annotated[int | None, Option(min=1, metavar="N", help="Only the N costliest groups.")] = None,
    currency: Annotated[str | None, Option(metavar="CODE", help="Convert to this currency, at the config's rates.")] = None,
    compare: Annotated[str | None, Option(metavar="PERIOD", help="Say why cost moved since `previous`, YYYY-MM or A..B.")] = None,
    format: Format = Format.table,
    local: Local = False,
) -> None:
    """Total the ledger by any dimensions."""
    from spantally.accounting.inbox import MAX_GRACES
    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.query import periods, source
    from spantally_collector.query.filters import match_filters
    from spantally_collector.reports import comparison, formats, open_source, selling, totals

    settings, zone = load_config(config), zone_named(tz)
    period = periods.period_of(month, since, until, zone)
    earlier = periods.earlier_period(compare, period, zone) if compare else None
    pricer = Pricer(settings.prices, Problems())
    dimensions, typed = totals.parse_by(by or [], settings), source.parse_filters(where or [], settings)
    with open_source(settings, local) as ledger:
        filters, notes = match_filters(ledger, typed, period, pricer)
        query = totals.Query(dimensions, filters, period, zone, currency and currency.upper())
        if earlier:
            rows = comparison.compare(ledger, query, earlier, pricer, top)
        else:
            rows = selling.with_prices(totals.build_report(ledger, query, settings.prices), ledger, settings).rows(top)
    formats.print_notes(notes)
    if format is Format.json:
        print(json.dumps(rows, indent=2 if len(rows) <= 1000 else None))
    elif format is Format.csv:
        formats.write_csv(totals.columns_of(rows, dimensions), rows, sys.stdout)
    elif not rows:
        lag = settings.runs.grace * MAX_GRACES
        print(f"No calls match. A new one takes up to {lag:g} seconds to show. `spantally status` says what has been received.")
    else:
        (_print_comparison if compare else print_totals)(dimensions, rows)
        if earlier:
            print(f"\nThe earlier period is {periods.described(earlier, zone)}.")
        _print_notes(rows)


def print_totals(by: list[str], rows: list[dict[str, Any]]) -> None:
    from spantally_collector.reports.formats import money, table

    counts = {
        "calls": "calls", "failed_calls": "failed", "input_tokens": "input", "fresh_input_tokens": "fresh",
        "cache_read_tokens": "cache read", "cache_write_tokens": "cache write", "output_tokens": "output",
        "reasoning_tokens": "reasoning",
    }  # fmt: skip
    by = [name for name in by if name not in ("currency", "provenance", "estimated")]
    amounts = ["cost", "price", "margin"] if rows and "price" in rows[0] else ["cost"]
    cells = (
        [
            *(row[name] for name in (*by, *counts)),
            f"{row['hit_ratio']:.1%}" if row["measured"] else "no data",
            *(money(row[name]) for name in amounts),
            row["currency"],
            row["provenance"],
            row["estimated"],
        ]
        for row in rows
    )
    print(table([*by, *counts.values(), "hit ratio", *amounts, "currency", "provenance", "estimated"], cells))


def _print_comparison(by: list[str], rows: list[dict[str, Any]]) -> None:
    from spantally_collector.reports.comparison import CAUSES
    from spantally_collector.reports.formats import money, table

    amounts = ("earlier_cost", "cost", "change", *CAUSES)
    cells = ([*(row[name] for name in by), *(money(row[name]) for name in amounts), row["currency"]] for row in rows)
    print(table([*by, *(name.replace("_", " ") for name in amounts), "currency"], cells))


def _print_notes(rows: list[dict[str, Any]]) -> None:
    notes = [f"Converted at {rate}." for rate in sorted({rate for row in rows for rate in row.get("exchange_rates", ())})]
    if unpriced := sum(row["unpriced_calls"] for row in rows):
        notes.append(f"Calls without a price, which add nothing to the cost: {unpriced:,}. See `spantally status`.")
    if any(row["sampled_upstream"] for row in rows):
        notes.append("Some of this traffic was sampled upstream, so its totals are too low.")
    if notes:
        print("", *notes, sep="\n")
