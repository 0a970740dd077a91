"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from spantally_collector.errors import UserError
from spantally_collector.garbage import collect_seldom

COMMANDS = (
    "demo", "serve", "check", "status", "report", "why", "savings", "explain", "reconcile", "statement",
    "close", "export", "sql", "import_", "prices", "reprice", "relabel", "erase", "backup", "migrate",
)  # fmt: skip


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spantally {version('spantally')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Counts each model call in your OpenTelemetry traces once, and says who spent what."""


def main() -> None:
    collect_seldom()
    app = typer.Typer(
        callback=_options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for name in COMMANDS:
        app.command(name.rstrip("_"))(import_module(f"spantally_collector.commands.{name}").command)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show must not stop a report
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="spantally")
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
