"""Reads the text files that people write or save."""

import json
from pathlib import Path

from spantally_collector.errors import UserError


def read_text(path: Path, largest_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(largest_bytes + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > largest_bytes:
        raise UserError(f"{path} is larger than the limit of {largest_bytes >> 20} MiB.")
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, or UTF-16 as Windows saves it
    except UnicodeError:
        raise UserError(f"{path} is not in UTF-8. Save it as UTF-8; in Excel, that is `CSV UTF-8`.") from None
