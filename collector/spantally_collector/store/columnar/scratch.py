"""Private folders in $TMPDIR, for what a query cannot hold in memory. One that is not locked was left by a kill."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final

PREFIX: Final = "spantally-query-"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def remove_abandoned() -> None:
    with suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
            with suppress(OSError), _locked(folder):
                shutil.rmtree(folder)


@contextmanager
def scratch_folder() -> Iterator[Path | None]:
    """None if there is nowhere to write, which most queries do not need."""
    remove_abandoned()
    with ExitStack() as stack:
        folder = None
        with suppress(OSError):
            # It gets the name that others look for only once it is locked.
            new = Path(tempfile.mkdtemp(prefix=f".{PREFIX}"))
            stack.enter_context(_locked(new))
            folder = new.rename(new.with_name(new.name.removeprefix(".")))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
