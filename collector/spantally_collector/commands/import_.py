import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from spantally_collector.commands._options import ConfigFile

MOST_FAULTS_SHOWN = 20


def command(
    files: Annotated[list[Path], Argument(exists=True, metavar="FILE...", help="OTLP files, or folders of them.")],
    config: ConfigFile = None,
) -> None:
    """Backfill the ledger from OTLP files, at the prices of their dates. Live counters do not change."""
    from rich.console import Console
    from rich.progress import Progress

    from spantally.otlp import MalformedRequest
    from spantally_collector.config.load import load_config
    from spantally_collector.garbage import collect_seldom
    from spantally_collector.maintenance.backfill import Backfill
    from spantally_collector.maintenance.otlp_files import exports
    from spantally_collector.store.database import Database

    settings, faults = load_config(config), 0
    paths = [path for given in files for path in (sorted(given.rglob("*")) if given.is_dir() else [given]) if not path.is_dir()]
    progress = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())

    def skip(place: str, error: Exception) -> None:
        nonlocal faults
        faults += 1
        if faults <= MOST_FAULTS_SHOWN:
            print(f"{place} was left out: {getattr(error, 'strerror', None) or error}.", file=sys.stderr)

    with Database(settings.data_dir, "create", settings.ledger.fsync) as database, progress:
        backfill = Backfill(settings, database)
        collect_seldom()
        task = progress.add_task("Importing", total=sum(path.stat().st_size for path in paths))
        for path in paths:
            try:
                with path.open("rb") as file:
                    for export in exports(progress.wrap_file(file, task_id=task), settings.limits.request_bytes):
                        try:
                            backfill.add(export.body)
                        except MalformedRequest as error:
                            skip(f"{path}: {export.place}", error)
            except (MalformedRequest, OSError) as error:
                skip(f"{path}: the rest", error)
        backfill.finish()
    print(f"Records read: {backfill.records:,}. Records rejected: {backfill.rejected:,}. Calls added: {backfill.new_calls:,}.")
    if faults:
        print(f"Parts that could not be read: {faults:,}. All else was imported.", file=sys.stderr)
        raise Exit(1)
