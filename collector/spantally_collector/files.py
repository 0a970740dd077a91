"""Reads the files that people write or save, and writes a command's output."""

import io
import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, Final, TextIO, cast

from isal import igzip, isal_zlib

from spantally_collector.errors import UserError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP: Final = b"\x1f\x8b"
ZSTD: Final = b"\x28\xb5\x2f\xfd"
ZIP: Final = b"PK\x03\x04"
PARQUET: Final = b"PAR1"
DAMAGED: tuple[type[Exception], ...] = (EOFError, igzip.BadGzipFile, isal_zlib.error, zstd.ZstdError)  # type: ignore[assignment]
CUT_SHORT: Final = "it is cut short, or its compression is damaged"
SPOOL_BYTES: Final = 1 << 20  # less output than this needs no disk
NOT_UTF8: Final = "is not in UTF-8. Save it as UTF-8; in Excel, that is `CSV UTF-8`."


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes >> 20} MiB.")
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, or UTF-16 as Windows saves it
    except UnicodeError:
        raise UserError(f"{path} {NOT_UTF8}") from None


def unpacked(file: io.BufferedReader) -> io.BufferedReader:
    """Its content, if it is in gzip or zstd, and else itself. Reading that may raise one of DAMAGED."""
    start = file.peek(len(ZSTD))
    if start.startswith(GZIP):
        return cast(io.BufferedReader, igzip.IGzipFile(fileobj=file))  # type: ignore[no-untyped-call]
    # pzstd starts with a frame that readers skip.
    return cast(io.BufferedReader, zstd.ZstdFile(file)) if start.startswith((ZSTD, b"\x50\x2a\x4d\x18")) else file


def files_in(path: Path) -> list[Path]:
    """A file, or all those below a folder but the hidden ones."""
    if not path.is_dir():
        return [path]
    below = (file for file in path.rglob("*") if not file.is_dir())
    return sorted(file for file in below if not any(name.startswith(".") for name in file.relative_to(path).parts))


@contextmanager
def output_that_never_waits(path: Path | None) -> Iterator[TextIO]:
    """A file, or else standard output. A pipe or a terminal gets the text only after the block, from a temporary file.

    Open the ledger inside the block. Its write-ahead log cannot be emptied while it is open, so it must not wait for a pager.
    """
    try:
        with ExitStack() as stack:
            out = stack.enter_context(path.open("w", encoding="utf-8", newline="")) if path else sys.stdout
            if stat.S_ISREG(os.fstat(out.fileno()).st_mode):
                yield out
            else:
                spool = cast(TextIO, stack.enter_context(SpooledTemporaryFile(SPOOL_BYTES, "w+", encoding="utf-8", newline="")))
                yield spool
                spool.seek(0)
                shutil.copyfileobj(spool, out)
            out.flush()
    except BrokenPipeError:  # the reader has had enough, and the command line ends quietly
        raise
    except OSError as error:
        raise UserError(f"Cannot write {path or 'the output, or its temporary copy in $TMPDIR'}: {error.strerror}.") from None


@contextmanager
def binary_output(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("wb") as out:
            yield out
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
