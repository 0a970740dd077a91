"""The list of the day files, and how much of it still agrees with the ledger.

The files hold every entry up to one position of the log. The log only grows, with three exceptions. Erasure changes labels, and
counts itself in `meta`. Retention moves a day's entries into totals, and stamps that day. And a restored backup takes the log
back, after which the same positions hold other parts.
"""

from datetime import date, timedelta
from pathlib import Path
from typing import Final, NamedTuple

import msgspec
from isal import isal_zlib
from msgspec import Struct
from msgspec.structs import replace

from spantally_collector.store.ledger import Ledger
from spantally_collector.store.retention import totals_stamps

LAYOUT: Final = 1
NAME: Final = "_manifest.json"
FIRST_DAY: Final = date(1970, 1, 1)


class File(Struct, frozen=True, array_like=True):
    first: int  # the positions of its first and last entries, or 0 for retention's totals
    last: int
    last_part: str | None  # as `identity_of` gives it
    rows: int
    own: int  # how many of the manifest's `own` dimensions it has a column for
    size: int
    modified: int
    checksum: int


class Day(Struct, frozen=True, array_like=True):
    files: tuple[File, ...] = ()  # in the log's order
    stamp: int | None = None  # of the totals that it has


class Manifest(Struct, frozen=True):
    layout: int = 0
    erasures: int = 0
    position: int = 0
    last_part: str | None = None
    own: tuple[str, ...] = ()  # the user's dimensions, in the order in which they were met
    currencies: tuple[str, ...] = ()
    days: dict[int, Day] = {}


class Checked(NamedTuple):
    manifest: Manifest
    stale_days: set[int]  # these must be read from the ledger again
    stamps: dict[int, int]
    is_void: bool  # no stored file is of any use

    def positions_of(self, day: int) -> tuple[int, int]:
        """The one after which a stale day's entries start, and their last."""
        files = [file for file in self.manifest.days.get(day, Day()).files if file.first]
        return (files[0].first - 1, min(files[-1].last, self.manifest.position)) if files else (0, 0)


def path_of(folder: Path, day: int, first: int) -> Path:
    return folder / str(FIRST_DAY + timedelta(day)) / (f"{first:012}.parquet" if first else "totals.parquet")


def read_manifest(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / NAME).read_bytes(), type=Manifest)
    except (OSError, ValueError):
        return Manifest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """It needs no flush: an older one, or none, is only less of a help."""
    new = folder / f"{NAME}.new"
    new.touch(mode=0o600)
    new.write_bytes(msgspec.json.encode(manifest))
    new.replace(folder / NAME)


def identity_of(ledger: Ledger, position: int) -> str | None:
    found = ledger.tables.execute("SELECT run, written FROM parts WHERE id = ?", (position,)).fetchone()
    return f"{found[0].hex()} {found[1]}" if found else None


def checksum_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while data := file.read(1 << 20):
            checksum = isal_zlib.crc32(data, checksum)
    return checksum


def _as_found(path: Path, file: File) -> File | None:
    """None if it is lost or changed. A copy of the folder has other times, so those alone prove nothing."""
    try:
        found = path.stat()
        if found.st_size == file.size and found.st_mtime_ns == file.modified:
            return file
        return replace(file, modified=found.st_mtime_ns) if checksum_of(path) == file.checksum else None
    except OSError:
        return None


def is_current(manifest: Manifest, ledger: Ledger) -> bool:
    """But for what the log has gained. This is quick, and does not look at the files."""
    stamps = {number: day.stamp for number, day in manifest.days.items() if day.stamp is not None}
    return manifest.erasures == (ledger.tables.get("erasures") or 0) and stamps == totals_stamps(ledger)


def check(folder: Path, stored: Manifest, ledger: Ledger) -> Checked:
    """The manifest must have been read before the ledger's transaction began, or else it may be ahead of it."""
    stamps, erasures = totals_stamps(ledger), ledger.tables.get("erasures") or 0
    void = Checked(Manifest(LAYOUT, erasures), set(stamps), stamps, is_void=True)
    has_gone_back = any(day.stamp is not None and day.stamp > stamps.get(number, -1) for number, day in stored.days.items())
    if (stored.layout, stored.erasures) != (LAYOUT, erasures) or stored.position > ledger.last_part() or has_gone_back:
        return void
    stale = {number for number, stamp in stamps.items() if stored.days.get(number, Day()).stamp != stamp}
    files = [file for number, day in stored.days.items() if number not in stale for file in day.files if file.first]
    newest, last_part = max(files, key=lambda file: file.last, default=None), identity_of(ledger, stored.position)
    if last_part not in (None, stored.last_part) or (newest and identity_of(ledger, newest.last) != newest.last_part):
        return void
    days = dict(stored.days)
    for number, day in stored.days.items():
        found = [_as_found(path_of(folder, number, file.first), file) for file in day.files]
        if None in found:
            stale.add(number)
        else:
            days[number] = Day(tuple(filter(None, found)), day.stamp)
    manifest = replace(stored, days=days)
    if last_part != stored.last_part:  # that part is forgotten, so only the files themselves show that this is the same log
        manifest = replace(manifest, position=newest.last if newest else 0, last_part=newest.last_part if newest else None)
    return Checked(manifest, stale, stamps, is_void=False)
