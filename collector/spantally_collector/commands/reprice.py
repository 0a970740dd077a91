import sys
from typing import Annotated

from typer import Option, confirm

from spantally_collector.commands._options import ConfigFile, Month, Since, Until, Where, Zone


def command(
    config: ConfigFile = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    tz: Zone = "UTC",
    where: Where = None,
    apply: Annotated[bool, Option("--apply", "--yes", help="Change the ledger without asking.")] = False,
    local: Annotated[bool, Option("--local", help="Change this instance's ledger alone, and not the fleet's.")] = False,
) -> None:
    """Show what today's prices would change for a period, then apply them to the ledger."""
    from spantally.prices import from_nanos
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.maintenance.reprice import reprice
    from spantally_collector.query import periods
    from spantally_collector.query.filters import match_filters
    from spantally_collector.query.source import parse_filters
    from spantally_collector.reports import open_source
    from spantally_collector.reports.formats import money, print_notes, table
    from spantally_collector.store.opening import open_ledger

    settings = load_config(config)
    period, filters = periods.period_of(month, since, until, zone_named(tz)), parse_filters(where or [], settings)
    rules = settings.rules(Problems())
    if filters:
        with open_source(settings, local, warns=False) as source:
            filters, notes = match_filters(source, filters, period, rules.pricer)
        print_notes(notes)
    with open_ledger(settings, "write", local) as ledger:
        moves = reprice(ledger, rules, filters, period, apply)
        if not moves:
            print("Today's prices change nothing.")
            return
        rows = [
            [model, move.calls, money(from_nanos(move.old_cost)), was, money(from_nanos(move.new_cost)), now]
            for (model, was, now), move in sorted(moves.items(), key=lambda item: item[0])
        ]
        print(table(["model", "calls", "old cost", "in", "new cost", "in"], rows), end="\n\n")
        if not apply and sys.stdin.isatty() and confirm("Apply this to the ledger?"):
            apply = bool(reprice(ledger, rules, filters, period, apply=True))
    print(
        "Applied to the ledger. The counters keep what they had."
        if apply
        else "Nothing was changed. Add --apply to change the ledger."
    )
