"""Opens a file as tables, by what it holds and not by its name."""

import codecs
import hashlib
import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Final, cast

from spantally_collector.bills.csv_table import CsvTable, open_text
from spantally_collector.bills.json_table import JsonTable
from spantally_collector.bills.tables import Grouping, Row, Table, key_pattern, plain_name
from spantally_collector.errors import UserError
from spantally_collector.files import CUT_SHORT, DAMAGED, NOT_UTF8, PARQUET, ZIP, unpacked
from spantally_collector.store import data_files
from spantally_collector.store.data_files import DataFileError, Field

START_LENGTH: Final = 4096
JSON_START: Final = re.compile(r'\s*(\{|\[\s*[\[\]{"\d])')
DAMAGED_ARCHIVE: tuple[type[Exception], ...] = (*DAMAGED, zipfile.BadZipFile, zlib.error)
SPREADSHEET: Final = "is a spreadsheet. Save the sheet as `CSV UTF-8`"
NOT_TABLES: Final = {
    b"%PDF": "is a PDF. Export the bill's rows as CSV, from the provider's console",
    b"\xd0\xcf\x11\xe0": SPREADSHEET,
    b"Obj\x01": "is in Avro. Export the table as Parquet or JSON",
    PARQUET: "is Parquet inside an archive. Unpack it",
    ZIP: "is an archive inside another. Unpack it",
}


@contextmanager
def naming_faults(name: object) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise UserError(f"{name} {NOT_UTF8}") from None
    except DAMAGED_ARCHIVE:
        raise UserError(f"{name} cannot be read: {CUT_SHORT}.") from None
    except DataFileError as error:
        raise UserError(f"{name} cannot be read: {error}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror or error}.") from None


class Input:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        if not path.is_file():  # a pipe can be read only once
            self._copy = NamedTemporaryFile()  # noqa: SIM115
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, self._copy)
            self._copy.flush()
            self._path = Path(self._copy.name)
        with self._path.open("rb") as file:
            self._start = file.peek(len(ZIP))[: len(ZIP)]
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()

    def tables(self, is_header: Callable[[Collection[str]], bool]) -> Iterator[Table]:
        """None for an empty file, such as a chunk that an export no longer needs."""
        if self._start == PARQUET:
            yield ParquetTable(self.name, self._path)
            return
        for member in self._members():
            name, opener = f"{self.name}:{member}" if member else self.name, partial(self._open, member)
            with opener() as file:
                start = file.peek(START_LENGTH)
            if advice := next((advice for magic, advice in NOT_TABLES.items() if start.startswith(magic)), None):
                raise UserError(f"{name} {advice}.")
            with open_text(opener) as text:
                first = text.read(START_LENGTH)
            if JSON_START.match(first):
                yield JsonTable(name, opener)
            elif first.strip():
                is_utf8 = not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                yield CsvTable(name, opener, self._path if is_utf8 and not member else None, is_header)

    def _members(self) -> list[str | None]:
        if self._start != ZIP:
            return [None]
        with zipfile.ZipFile(self._path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
        names = [member.filename for member in members if not re.search(r"(^|/)(\.|__MACOSX/)", member.filename)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise UserError(f"{self.name} {SPREADSHEET}.")
        is_plain = all(
            not one.flag_bits & 1 and one.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in members
        )
        if not is_plain or any(name.lower().endswith("manifest.json") for name in names):
            raise UserError(f"{self.name} has a password, an unusual compression or a whole export in it. Unpack it first.")
        return [*names]

    @contextmanager
    def _open(self, member: str | None) -> Iterator[io.BufferedReader]:
        with ExitStack() as stack:
            file = stack.enter_context(self._path.open("rb"))
            if member:
                file = io.BufferedReader(cast(io.RawIOBase, stack.enter_context(zipfile.ZipFile(file).open(member))))
            yield unpacked(file)


class ParquetTable(Table):
    def __init__(self, name: str, path: Path) -> None:
        super().__init__(name)
        self._file = data_files.Parquet(path)
        self._fields = {plain_name("".join(field.path)): field for field in data_files.fields_of(self._file)}
        self.names = self._fields.keys()

    def _field(self, column: str) -> Field:
        whole, _, key = column.partition("#")
        return self._fields.get(plain_name(column)) or self._fields[plain_name(whole)]._replace(pattern=key_pattern(key), key=key)

    def rows(self, columns: Sequence[str]) -> Iterator[Row]:
        return (Row(number, cells) for number, _, cells in data_files.read(self._file, list(map(self._field, columns))))

    def grouped_rows(self, columns: Sequence[str], grouping: Grouping) -> Iterator[Row]:
        fields = grouping.fields(list(map(self._field, columns)))
        return (Row(first, cells, "", count) for first, count, cells in data_files.read(self._file, fields, grouping.pattern))
