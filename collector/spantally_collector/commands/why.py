from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile, Local, Month, Since, TextFormat, Until, Where, Zone


def command(
    config: ConfigFile = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    compare: Annotated[str, Option(metavar="PERIOD", help="The earlier period: `previous`, YYYY-MM or A..B.")] = "previous",
    where: Where = None,
    tz: Zone = "UTC",
    format: TextFormat = TextFormat.table,
    local: Local = False,
) -> None:
    """Find what moved spend in a period, by default the last 7 days."""
    import sys

    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.analysis import why, why_text
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.query.filters import match_filters
    from spantally_collector.query.source import parse_filters
    from spantally_collector.reports import formats, open_source

    settings, zone = load_config(config), zone_named(tz)
    periods, typed = why.periods_of(month, since, until, compare, zone), parse_filters(where or [], settings)
    with open_source(settings, local) as source:
        filters, notes = match_filters(source, typed, periods.both, Pricer(settings.prices, Problems()))
        found = why.explain_change(source, settings, filters, *periods)
    formats.print_notes(notes)
    if format is TextFormat.json:
        formats.write_json((cause.row() for cause in found.causes), sys.stdout)
    else:
        print(why_text.as_text(found, *periods, zone))
