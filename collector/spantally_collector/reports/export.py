"""How far a series of exports has followed the log, so that each gets only the entries that are new."""

import os
from pathlib import Path

import msgspec

from spantally_collector.errors import UserError
from spantally_collector.store.columnar.manifest import identity_of
from spantally_collector.store.flushing import flush_file
from spantally_collector.store.ledger import Ledger


class Cursor(msgspec.Struct):
    position: int = 0
    part: str | None = None  # what was at that position


def end_of(ledger: Ledger) -> Cursor:
    return Cursor(ledger.last_part(), identity_of(ledger, ledger.last_part()))


def read_cursor(path: Path) -> Cursor:
    """The log's start, if there is no such file yet."""
    try:
        if not os.access(path.parent, os.W_OK):
            raise UserError(f"Cannot write {path}: its folder is missing, or is not yours to write in.")
        return msgspec.json.decode(path.read_bytes(), type=Cursor) if path.exists() else Cursor()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        raise UserError(f"{path} is not a cursor that `spantally export` wrote. Name a new file to start afresh.") from None


def check_cursor(cursor: Cursor, ledger: Ledger) -> None:
    found = identity_of(ledger, cursor.position)
    if not 0 <= cursor.position <= ledger.last_part() or (cursor.part and found and found != cursor.part):
        raise UserError(
            f"The position {cursor.position} is of another ledger, or this one was restored from a backup since. "
            "Empty the table that these exports fill, and start again from 0 or with a new cursor file."
        )


def write_cursor(path: Path, cursor: Cursor, output: Path | None) -> None:
    """Only once the export is on the disk."""
    new = path.with_name(f"{path.name}.new")
    try:
        new.write_bytes(msgspec.json.encode(cursor) + b"\n")
        for written in (output, new):
            if written and written.is_file():
                with written.open("rb") as file:
                    flush_file(file.fileno())
        new.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. The next export will repeat this one's entries.") from None
