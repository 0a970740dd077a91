"""Reads the text files that people write or save."""

from pathlib import Path

from charset_normalizer import from_bytes

from spantally_collector.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, largest_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(largest_bytes + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > largest_bytes:
        raise UserError(f"{path} is larger than the limit of {largest_bytes >> 20} MiB.")
    found = from_bytes(data, cp_isolation=ENCODINGS, threshold=1).best()
    if found is None:
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return str(found)
