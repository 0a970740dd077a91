import sys
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Argument, Exit

from spantally_collector.commands._options import ConfigFile

MAX_FAULTS_SHOWN = 20


def command(
    files: Annotated[list[Path], Argument(exists=True, metavar="FILE...", help="Files of traces, or folders of them.")],
    config: ConfigFile = None,
) -> None:
    """Backfill the ledger from recorded traces, at the prices of their dates. Live counters do not change."""
    from rich.console import Console
    from rich.progress import Progress

    from spantally.otlp import MalformedRequest
    from spantally_collector.config.load import load_config
    from spantally_collector.files import files_in
    from spantally_collector.garbage import collect_seldom
    from spantally_collector.maintenance.backfill import Backfill
    from spantally_collector.maintenance.otlp_files import LeftOut, exports
    from spantally_collector.reports.formats import print_notes
    from spantally_collector.store.database import Database

    settings, faults = load_config(config), 0
    paths = [path for given in files for path in files_in(given)]
    progress = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())

    def leave_out(path: Path, part: LeftOut) -> None:
        nonlocal faults
        faults += 1
        if faults <= MAX_FAULTS_SHOWN:
            print_notes([f"{path}: {part.place} was left out: {part.reason}."])

    def add(path: Path, file: BinaryIO) -> None:
        for part in exports(file, settings.limits.request_bytes):
            if isinstance(part, LeftOut):
                leave_out(path, part)
                continue
            try:
                backfill.add(part.body)
            except MalformedRequest as error:
                leave_out(path, LeftOut(part.place, str(error)))

    with Database(settings.data_dir, "create", settings.ledger.fsync) as database, progress:
        backfill = Backfill(settings, database)
        collect_seldom()
        task = progress.add_task("Importing", total=sum(path.stat().st_size for path in paths if path.exists()))
        for path in paths:
            try:
                with path.open("rb") as file:
                    add(path, progress.wrap_file(file, task_id=task))
            except OSError as error:
                leave_out(path, LeftOut("the file", error.strerror or str(error)))
        backfill.finish()
    print(f"Records read: {backfill.records:,}. Records rejected: {backfill.rejected:,}. Calls added: {backfill.new_calls:,}.")
    problems = [backfill.why_rejected] if backfill.rejected else []
    if faults:
        problems.append(f"Parts that could not be read: {faults:,}." + " All else was imported." * bool(backfill.records))
    if not problems and not backfill.records:
        problems.append("These files have no spans, and no log events about model calls. Metrics cannot be imported.")
    print_notes(problems)
    raise Exit(1 if problems else 0)
