"""The price lists that `spantally prices update` keeps in the data folder, and which of them is in use.

A list's file is named after its content and never changes, so stored settings that name it keep their meaning.
`in-use.json` points at the newest.
"""

import hashlib
import os
from dataclasses import replace
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from spantally_collector.config.model import Config
from spantally_collector.errors import UserError

# The day of the list in the release of genai-prices that we install. It changes with that version.
INSTALLED_LIST_DAY: Final = date(2027, 1, 1)


class InUse(Struct):
    file: str
    fetched: date
    installed: str  # the version of genai-prices at that time


def pointer_in(data_dir: Path) -> Path:
    return data_dir / "prices" / "in-use.json"


def file_name(content: bytes) -> str:
    return f"genai-prices-{hashlib.sha256(content).hexdigest()[:8]}.json"


def list_in_use(data_dir: Path) -> InUse | None:
    """None if no list was fetched, or if an upgrade has since installed a newer one."""
    pointer = pointer_in(data_dir)
    if not os.path.exists(pointer):
        return None
    try:
        found = msgspec.json.decode(pointer.read_bytes(), type=InUse)
        if found.installed != version("genai-prices") and found.fetched < INSTALLED_LIST_DAY:
            return None
        if file_name((pointer.parent / found.file).read_bytes()) == found.file:
            return found
        reason = f"{found.file} was changed"
    except (OSError, msgspec.DecodeError) as error:
        reason = str(error)
    raise UserError(f"The fetched price list cannot be used: {reason}. Delete {pointer}, and run `spantally prices update`.")


def _path_in_use(data_dir: Path) -> Path | None:
    found = list_in_use(data_dir)
    return pointer_in(data_dir).parent / found.file if found else None


def names_its_own_list(config: Config) -> bool:
    return config.prices.list_file is not None and config.prices.list_file != _path_in_use(config.data_dir)


def with_fetched_list(config: Config) -> Config:
    """For a config whose file names no list: the same, with the fetched one as its `prices.list_file`."""
    path = _path_in_use(config.data_dir)
    if path == config.prices.list_file:
        return config
    return config.model_copy(update={"prices": replace(config.prices, list_file=path)})


def keep_list(data_dir: Path, content: bytes) -> None:
    """Makes a list the one in use. A crash at any point leaves the old one in use, or the new one whole."""
    pointer = pointer_in(data_dir)
    in_use = InUse(file_name(content), datetime.now(UTC).date(), version("genai-prices"))
    try:
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
        pointer.parent.mkdir(exist_ok=True)
        _write_whole(pointer.parent / in_use.file, content)
        _write_whole(pointer, msgspec.json.encode(in_use))
    except OSError as error:
        raise UserError(f"Cannot write the price list in {pointer.parent}: {error.strerror}. Nothing was changed.") from None


def _write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
