"""gzip, through ISA-L, which is several times quicker than zlib."""

from collections.abc import Callable
from typing import BinaryIO

from isal import igzip, isal_zlib

DAMAGED: tuple[type[Exception], ...] = (isal_zlib.error, EOFError, OSError)  # type: ignore[assignment]

unpack: Callable[[bytes], bytes] = igzip.decompress


def pack(data: bytes) -> bytes:
    """The same data always gives the same bytes."""
    return igzip.compress(data, 1, mtime=0)


def unpacking(file: BinaryIO) -> BinaryIO:
    return igzip.IGzipFile(fileobj=file)  # type: ignore[no-untyped-call, return-value]
