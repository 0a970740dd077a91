from spantally_collector.commands._options import ConfigFile, Local, Month, Since, TextFormat, Until, Where, Zone


def command(
    config: ConfigFile = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    where: Where = None,
    tz: Zone = "UTC",
    format: TextFormat = TextFormat.table,
    local: Local = False,
) -> None:
    """List waste and what it cost, by default in the last 30 days."""
    import sys

    from spantally.prices import Pricer
    from spantally.problems import Problems
    from spantally_collector.analysis import savings, savings_text
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.query.filters import match_filters
    from spantally_collector.query.source import parse_filters
    from spantally_collector.reports import formats, open_source

    settings = load_config(config)
    period, typed = savings.period_of(month, since, until, zone_named(tz)), parse_filters(where or [], settings)
    with open_source(settings, local) as source:
        filters, notes = match_filters(source, typed, period, Pricer(settings.prices, Problems()))
        found = savings.find_savings(source, settings, filters, period)
    formats.print_notes([*notes, *found.notes])
    if format is TextFormat.json:
        formats.write_json((finding.row() for finding in found.findings), sys.stdout)
    else:
        print(savings_text.as_text(found))
