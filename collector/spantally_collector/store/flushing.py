"""Makes the system write files to the disk."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path


def flush_file(descriptor: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # its fsync stops at the drive's cache
    else:
        os.fdatasync(descriptor)


def flush_names(folder: Path) -> None:
    """A new file can be lost whole until its folder is flushed. As in SQLite, a folder that cannot be flushed is passed over."""
    for path in (folder, folder.resolve().parent):
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
