import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from spantally_collector.commands._options import ConfigFile

MAX_FAULTS_SHOWN = 20


def command(
    files: Annotated[
        list[Path], Argument(exists=True, metavar="FILE...", help="Files of traces or batch results, or folders of them.")
    ],
    config: ConfigFile = None,
    label: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="For the calls that lack this label. Repeatable.")
    ] = None,
    at: Annotated[
        str | None, Option(metavar="TIME", help="When a batch ended, for results without a time, as Anthropic's are.")
    ] = None,
) -> None:
    """Backfill the ledger from traces or batch results, at the prices of their dates. Live counters do not change."""
    from datetime import UTC

    from rich.console import Console
    from rich.progress import Progress

    from spantally.otlp import MalformedRequest
    from spantally_collector.config.load import load_config
    from spantally_collector.files import files_in
    from spantally_collector.fleet.copying import copying_at_end
    from spantally_collector.garbage import collect_seldom
    from spantally_collector.maintenance.backfill import Backfill
    from spantally_collector.maintenance.batch_results import BatchFile
    from spantally_collector.maintenance.otlp_files import BatchLine, LeftOut, exports_of
    from spantally_collector.query.filters import parse_labels
    from spantally_collector.query.periods import period_of, timestamp
    from spantally_collector.reports.formats import print_notes
    from spantally_collector.store.opening import open_folder

    settings, faults = load_config(config), 0
    labels, given_at = (
        parse_labels(label or [], [name for name in settings.dimensions if name != "outcome"]),
        period_of(None, at, None, UTC).since,
    )
    paths = [path for given in files for path in files_in(given)]
    progress = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())

    def leave_out(path: Path, part: LeftOut) -> None:
        nonlocal faults
        faults += 1
        if faults <= MAX_FAULTS_SHOWN:
            print_notes([f"{path}: {part.place} was left out: {part.reason}."])

    def add(path: Path) -> None:
        default_at = given_at or (path.stat().st_mtime_ns if path.exists() else 0)
        batch = BatchFile(default_at, lambda run: not at and backfill.has_run(run), labels.get("provider"))
        for part in exports_of(path, settings.limits.request_bytes, lambda file: progress.wrap_file(file, task_id=task)):
            if isinstance(part, LeftOut):
                leave_out(path, part)
                continue
            try:
                for body in batch.add(part.document) if isinstance(part, BatchLine) else [part.body]:
                    backfill.add(body)
            except MalformedRequest as error:
                leave_out(path, LeftOut(part.place, str(error)))
        for body in batch.finish():
            backfill.add(body)
        backfill.records += batch.skipped
        if batch.undated and not at:
            dated = f"are dated {timestamp(default_at)}, when the file was written. --at gives another time"
            print_notes([f"{path}: results without a time of their own ({batch.undated:,}) {dated}."])

    with open_folder(settings, "create") as database, copying_at_end(settings, database), progress:
        backfill = Backfill(settings, database, labels)
        collect_seldom()
        task = progress.add_task("Importing", total=sum(path.stat().st_size for path in paths if path.exists()))
        for path in paths:
            add(path)
        backfill.finish()
    print(f"Records read: {backfill.records:,}. Records rejected: {backfill.rejected:,}. Calls added: {backfill.new_calls:,}.")
    problems = [backfill.why_rejected] if backfill.rejected else []
    if faults:
        problems.append(f"Parts that could not be read: {faults:,}." + " All else was imported." * bool(backfill.records))
    if not problems and not backfill.records:
        problems.append("These files have no spans, and no log events about model calls. Metrics cannot be imported.")
    print_notes(problems)
    raise Exit(1 if problems else 0)
