"""What `statement` and `close` have in common."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from spantally_collector.config.statements import Sharing as SharingName
    from spantally_collector.statements.model import Statement


class StatementFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    focus = "focus"


class Sharing(StrEnum):
    spread = "spread"
    apart = "apart"


By = Annotated[list[str] | None, Option(metavar="A,B", help="The dimensions of the rows. By default, those of statements.by.")]
Bills = Annotated[list[Path] | None, Option(metavar="FILE", help="A bill to add up to, or a folder of them. Repeat it for more.")]
Shared = Annotated[Sharing | None, Option(help="Spread tax, credits and a bill's fixed charges by usage, or keep them apart.")]
Unexplained = Annotated[Sharing | None, Option(help="The same for the part of a bill that nothing explains.")]


def sharing_of(option: Sharing | None) -> "SharingName | None":
    if option is None:
        return None
    return "spread" if option is Sharing.spread else "apart"


def print_statement(statement: "Statement", format: StatementFormat, notes: list[str]) -> None:
    from spantally_collector.reports.formats import print_notes, printable
    from spantally_collector.statements.text import write_statement

    write_statement(statement, format, sys.stdout)
    notes = [*notes, *statement.notes]
    if format is not StatementFormat.table:
        print_notes(notes)
    elif notes:
        print("", *map(printable, notes), sep="\n")
