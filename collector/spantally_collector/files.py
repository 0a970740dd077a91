"""Reads the text files that people write or save, and writes a command's output."""

import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from spantally_collector.errors import UserError

NOT_UTF8 = "is not in UTF-8. Save it as UTF-8; in Excel, that is `CSV UTF-8`."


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
                spool = stack.enter_context(TemporaryFile("w+", encoding="utf-8", newline=""))
                yield spool
                spool.seek(0)
                shutil.copyfileobj(spool, out)
            out.flush()
    except BrokenPipeError:  # the reader has had enough, and the command line ends quietly
        raise
    except OSError as error:
        raise UserError(f"Cannot write {path or 'the output, or its temporary copy in $TMPDIR'}: {error.strerror}.") from None
