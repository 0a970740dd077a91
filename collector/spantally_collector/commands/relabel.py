from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spantally_collector.commands._options import ConfigFile, Month, Since, Until, Where, Zone

if TYPE_CHECKING:
    from spantally.model.record import Record
    from spantally_collector.config.model import Config

MAX_ROWS = 50
# These come from a call's route and its outcome, and decide its price.
NOT_LABELS = ("provider", "model", "outcome")


def command(
    files: Annotated[
        list[Path] | None, Argument(exists=True, metavar="[FILE]...", help="Trace files to read again under today's attribution.")
    ] = None,
    config: ConfigFile = None,
    month: Month = None,
    since: Since = None,
    until: Until = None,
    tz: Zone = "UTC",
    where: Where = None,
    given: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="A label to set. Repeatable.")] = None,
    apply: Annotated[bool, Option("--apply", help="Change the ledger.")] = False,
) -> None:
    """Show what today's lookups, or --set, would change in stored calls, then apply it."""
    from spantally.prices import from_nanos
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.config.section import zone_named
    from spantally_collector.errors import UserError
    from spantally_collector.maintenance.relabel import Relabeller
    from spantally_collector.query import periods
    from spantally_collector.query.filters import match_filters, parse_labels
    from spantally_collector.query.source import parse_filters
    from spantally_collector.reports import open_source
    from spantally_collector.reports.formats import money, print_notes, table
    from spantally_collector.store.opening import open_ledger

    settings = load_config(config)
    if files and (month or since or until or where or given):
        raise UserError("With files, the calls in them are the selection: leave out the period, --where and --set.")
    period, filters = periods.period_of(month, since, until, zone_named(tz)), parse_filters(where or [], settings)
    labels = parse_labels(given or [], [name for name in settings.dimensions if name not in NOT_LABELS])
    rules = settings.rules(Problems())
    with open_source(settings) as source:
        filters, notes = match_filters(source, filters, period, rules.pricer)
    print_notes(notes)
    with open_ledger(settings, "write") as ledger:
        relabeller = Relabeller(ledger, rules, apply)
        if files:
            relabeller.reread(_records_in(files, settings))
        else:
            relabeller.relabel(filters, period, labels)
    if not relabeller.moves:
        print("No label would change.")
        return
    moves = sorted(relabeller.moves.items(), key=lambda item: (-item[1].cost, item[0]))
    rows = [[name, old, new, moved.calls, money(from_nanos(moved.cost)), unit] for (name, old, new, unit), moved in moves]
    print(table(["dimension", "from", "to", "calls", "cost", "in"], rows[:MAX_ROWS]))
    print(f"Smaller changes, not shown: {len(rows) - MAX_ROWS:,}.\n" if len(rows) > MAX_ROWS else "")
    print("Applied to the ledger. The counters keep what they had." if apply else "Nothing was changed. Add --apply to do it.")


def _records_in(files: list[Path], settings: "Config") -> Iterator[list["Record"]]:
    import time

    from spantally.extract.requests import RequestReader
    from spantally.otlp import MalformedRequest
    from spantally.otlp.signals import kind_of
    from spantally.problems import Problems
    from spantally_collector.errors import UserError
    from spantally_collector.files import files_in
    from spantally_collector.maintenance.otlp_files import BatchLine, LeftOut, exports_of

    reader = RequestReader(settings.reading, Problems())
    for path in [path for given in files for path in files_in(given)]:
        for part in exports_of(path, settings.limits.request_bytes):
            if isinstance(part, BatchLine):
                raise UserError(f"{path} holds batch results, which have no labels to read. Use --where and --set.")
            try:
                if isinstance(part, LeftOut):
                    raise MalformedRequest(part.reason)
                signal, is_json = kind_of(part.body)
                yield reader.read(signal, part.body, is_json, time.time()).records
            except MalformedRequest as error:
                raise UserError(f"{path}: {part.place} cannot be read: {error}. Running this again is safe.") from None
