"""Brings the day files up to date, in steps that each leave them whole. A kill loses only the step.

Programs that know nothing of the manifest read these files too. So at no moment is an entry in two of them.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Final, NamedTuple

from msgspec.structs import replace

from spantally_collector.store.columnar.columns import UTC_DAY, literal
from spantally_collector.store.columnar.duck import Duck
from spantally_collector.store.columnar.folder import Folder
from spantally_collector.store.columnar.loading import Loader
from spantally_collector.store.columnar.manifest import (
    Checked,
    Day,
    File,
    Manifest,
    check,
    checksum_of,
    identity_of,
    path_of,
    read_manifest,
    write_manifest,
)
from spantally_collector.store.columnar.snapshot import rows_of_files
from spantally_collector.store.flushing import flush_file
from spantally_collector.store.ledger import Ledger

ROWS_IN_A_GROUP: Final = 61_440
ROWS_IN_A_STEP: Final = 100_000
# A day's last files are merged until one has this many rows. Past the second size, only with files that are not much smaller.
FULL_ROWS: Final = 50_000
FEW_ROWS: Final = 5000
MAX_SIZE_RATIO: Final = 3
# With a dictionary, even of ids, grouping and filtering take half the time. Compression would then save only a seventh.
PARQUET: Final = (
    f"FORMAT parquet, PARQUET_VERSION v2, ROW_GROUP_SIZE {ROWS_IN_A_GROUP}, DICTIONARY_SIZE_LIMIT {ROWS_IN_A_GROUP // 2}, "
    "STRING_DICTIONARY_PAGE_SIZE_LIMIT 4000000, COMPRESSION uncompressed, USE_TMP_FILE false"
)
MEMORY_MIB: Final = 160
MAX_BACKLOG: Final = 2000  # parts that a query reads from the log in a moment
WRITER_SECONDS: Final = 20  # a writer that makes no progress for this long is taken to be stuck
READER_SECONDS: Final = 2


class _New(NamedTuple):
    """A file that is written, and not yet in its place."""

    day: int
    path: Path
    file: File


def update(folder: Folder, ledger: Ledger, max_backlog: int = 0) -> None:
    """Does nothing where it may not write, or if the files lack at most `max_backlog` parts. Call it outside a transaction.

    Raises OSError and QueryFailed.
    """
    if not folder.prepare_to_write():
        return
    stored = read_manifest(folder.path)
    with ledger.tables.transaction("DEFERRED"):
        checked, goal = check(folder.path, stored, ledger), ledger.last_part()
    backlog = goal - checked.manifest.position
    is_untouched = checked.manifest == stored or stored == Manifest()
    if backlog <= max_backlog and is_untouched and not checked.stale_days:
        return
    with closing(_Writer(folder, ledger, goal)) as writer:
        while True:
            with folder.writing(WRITER_SECONDS if backlog > MAX_BACKLOG or checked.stale_days else 0) as is_held:
                if is_held and not writer.step():
                    return
            before, stored = stored, read_manifest(folder.path)
            if not is_held and (stored == before or stored.position >= goal):
                return


class _Writer:
    def __init__(self, folder: Folder, ledger: Ledger, goal: int) -> None:
        self._folder, self._ledger, self._goal = folder, ledger, goal
        self._refreshed: set[int] = set()  # retention may make a day stale again and again
        self._numbers = count()
        self._stack = ExitStack()

    @cached_property
    def _duck(self) -> Duck:
        return self._stack.enter_context(closing(Duck(MEMORY_MIB, max_threads=1)))

    def close(self) -> None:
        self._stack.close()

    def step(self) -> bool:
        """True if there is more to do. It reads the ledger only once it has the lock, or an erased name could come back."""
        stored = read_manifest(self._folder.path)
        with self._ledger.tables.transaction("DEFERRED"):
            checked = check(self._folder.path, stored, self._ledger)
            if checked.is_void:
                with self._folder.without_readers(READER_SECONDS) as is_held:
                    if not is_held:
                        return False
                    self._folder.clear()
            if checked.manifest != stored:
                write_manifest(self._folder.path, checked.manifest)
            self._remove_unlisted(checked.manifest)
            try:
                if stale := sorted(checked.stale_days - self._refreshed):
                    return self._refresh(checked, stale)
                if checked.manifest.position >= min(self._goal, self._ledger.last_part()):
                    return False
                return self._append(checked.manifest).position < self._goal
            finally:
                for path in self._folder.path.glob("_new*"):
                    path.unlink()

    def _remove_unlisted(self, manifest: Manifest) -> None:
        """What a killed writer has left."""
        listed = {path_of(self._folder.path, number, file.first) for number, day in manifest.days.items() for file in day.files}
        for path in self._folder.path.glob("????-??-??/*.parquet"):
            if path not in listed:
                path.unlink()

    def _write(self, day: int, rows: str, own: int) -> list[_New]:
        """Nothing if there are no rows."""
        ((first, last, size),) = self._duck.run(f"SELECT min(position), max(position), count(*) FROM ({rows})")
        if not size:
            return []
        path = self._folder.path / f"_new{next(self._numbers)}"
        path.touch(mode=0o600)
        self._duck.run(f"COPY ({rows}) TO {literal(str(path))} ({PARQUET})")
        with path.open("rb") as written:
            flush_file(written.fileno())
        path.chmod(0o600)
        found, last_part = path.stat(), identity_of(self._ledger, last)
        return [_New(day, path, File(first, last, last_part, size, own, found.st_size, found.st_mtime_ns, checksum_of(path)))]

    def _write_loaded(self, loader: Loader, day: int, condition: str = "true") -> list[_New]:
        return self._write(day, f"FROM ({loader.loaded()}) WHERE {UTC_DAY} = {day} AND {condition}", len(loader.own))

    def _put(self, day: int, new: Sequence[_New], old: Sequence[File] = ()) -> None:
        """The newest of the old files goes first, and a file with the name of a new one is replaced at a stroke."""
        places = {path_of(self._folder.path, day, one.file.first): one.path for one in new}
        for path in (path_of(self._folder.path, day, file.first) for file in reversed(old)):
            if path not in places:
                path.unlink(missing_ok=True)
        for place, path in places.items():
            place.parent.mkdir(mode=0o700, exist_ok=True)
            path.replace(place)

    def _save(self, manifest: Manifest, days: dict[int, Day], loader: Loader | None = None) -> Manifest:
        manifest = replace(manifest, days=manifest.days | days)
        if loader is not None:
            currencies = tuple(sorted({*manifest.currencies, *loader.currencies}))
            manifest = replace(manifest, own=tuple(loader.own), currencies=currencies)
            loader.drop()
        write_manifest(self._folder.path, manifest)
        return manifest

    def _refresh(self, checked: Checked, stale: list[int]) -> bool:
        loader, new = Loader(self._duck, self._ledger, checked.manifest.own), dict[int, list[_New]]()
        for day in stale:
            loader.load_entries(*checked.positions_of(day), day)
            loader.load_totals(day)
            new[day] = self._write_loaded(loader, day, "position = 0") + self._write_loaded(loader, day, "position > 0")
            if loader.rows >= ROWS_IN_A_STEP:
                break
        with self._folder.without_readers(READER_SECONDS) as is_held:
            if is_held:
                for day, files in new.items():
                    self._put(day, files, checked.manifest.days.get(day, Day()).files)
                days = {day: Day(tuple(one.file for one in files), checked.stamps.get(day)) for day, files in new.items()}
                self._save(checked.manifest, days, loader)
        self._refreshed.update(new)
        return is_held

    def _append(self, manifest: Manifest) -> Manifest:
        loader = Loader(self._duck, self._ledger, manifest.own)
        position = loader.load_entries(manifest.position, self._ledger.last_part(), max_rows=ROWS_IN_A_STEP)
        days: dict[int, Day] = {}
        for new in [new for day in loader.days() for new in self._write_loaded(loader, day)]:
            self._put(new.day, [new])
            known = manifest.days.get(new.day, Day())
            days[new.day] = Day((*known.files, new.file), known.stamp)
        moved = replace(manifest, position=position, last_part=identity_of(self._ledger, position))
        return self._merge(self._save(moved, days, loader), [day for day in days if day not in self._refreshed])

    def _merge(self, manifest: Manifest, days: list[int]) -> Manifest:
        small = {day: files for day in days if len(files := _small_files(manifest.days[day])) > 1}
        with self._folder.without_readers(0) as may_be_free:
            if not small or not may_be_free:
                return manifest
        merged = []
        for day, files in small.items():
            rows = rows_of_files(self._folder.path, [(day, file) for file in files], manifest.own)
            merged += self._write(day, rows, len(manifest.own))
        with self._folder.without_readers(0) as is_held:
            if not is_held:
                return manifest
            changed = {}
            for new in merged:
                self._put(new.day, [new], small[new.day])
                known = manifest.days[new.day]
                changed[new.day] = Day((*known.files[: -len(small[new.day])], new.file), known.stamp)
            return self._save(manifest, changed)


def _small_files(day: Day) -> list[File]:
    """The last ones, that are due to be merged."""
    files, rows = list[File](), 0
    for file in reversed(day.files):
        if not file.first or file.rows >= FULL_ROWS or (files and file.rows > max(FEW_ROWS, MAX_SIZE_RATIO * rows)):
            break
        files.insert(0, file)
        rows += file.rows
    return files
