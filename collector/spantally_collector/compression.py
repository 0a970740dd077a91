"""gzip for what is forwarded, through ISA-L, which is several times quicker than zlib."""

from collections.abc import Callable

from isal import igzip

unpack: Callable[[bytes], bytes] = igzip.decompress


def pack(data: bytes) -> bytes:
    """The same data always gives the same bytes."""
    return igzip.compress(data, 1, mtime=0)
