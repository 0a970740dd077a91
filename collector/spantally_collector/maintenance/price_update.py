"""Fetches a price list and checks it. Nothing else in spantally fetches one."""

import time
import urllib.request
from datetime import datetime
from http.client import HTTPException
from importlib.metadata import version
from pathlib import Path
from typing import Final

from spantally.prices.catalog import Catalog, from_bytes
from spantally.prices.changes import check_list
from spantally_collector.config.price_list import file_name
from spantally_collector.errors import UserError

# The list has about 2 MiB.
MAX_BYTES: Final = 32 << 20
MAX_SECONDS: Final = 120
SILENCE_SECONDS: Final = 20
UNCHANGED: Final = "Nothing was changed."


def fetch(source: str) -> bytes:
    """From an HTTP address or a file."""
    try:
        if source.lower().startswith(("https://", "http://")):
            content = _download(source)
        else:
            with Path(source).open("rb") as file:
                content = file.read(MAX_BYTES + 1)
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(f"Cannot get the price list from {source}: {error}. {UNCHANGED}") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB for a price list. {UNCHANGED}")
    return content


def _download(url: str) -> bytes:
    request = urllib.request.Request(url, headers={"User-Agent": f"spantally/{version('spantally')}"})
    content, deadline = bytearray(), time.monotonic() + MAX_SECONDS
    with urllib.request.urlopen(request, timeout=SILENCE_SECONDS) as response:
        while len(content) <= MAX_BYTES and (part := response.read1(1 << 20)):
            content += part
            if time.monotonic() > deadline:
                raise TimeoutError(f"it took more than {MAX_SECONDS} seconds")
        if response.length and len(content) <= MAX_BYTES:
            raise ConnectionError("the download was cut short")
    return bytes(content)


def checked(content: bytes, source: str, now: datetime) -> Catalog:
    try:
        catalog = from_bytes(content, file_name(content))
        check_list(catalog, now)
    except ValueError as error:
        raise UserError(f"{source} {error}. {UNCHANGED}") from None
    return catalog
