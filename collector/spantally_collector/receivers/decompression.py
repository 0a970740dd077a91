"""Every compression that the Collector's exporters offer. A bomb costs no more than the largest honest request."""

import asyncio
import io
import mmap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Final, final

from isal import igzip, isal_zlib

# Up to these sizes a body takes a few milliseconds, and is decompressed on the loop.
MAX_QUICK_BODY_BYTES: Final = 512 << 10
MAX_QUICK_PLAIN_BYTES: Final = 4 << 20

SNAPPY_FRAMES: Final = b"\xff\x06\x00\x00sNaPpY"
GZIP_BITS: Final = 31
ZLIB_BITS: Final = 15


class Damaged(Exception):
    pass


class TooLarge(Exception):
    pass


def _inflate(window_bits: int, body: bytes, limit: int) -> bytes:
    try:
        inflater = isal_zlib.decompressobj(window_bits)
        plain = inflater.decompress(body, limit + 1)
        if len(plain) <= limit and inflater.unused_data:  # a gzip file may have further members
            with igzip.IGzipFile(fileobj=io.BytesIO(inflater.unused_data)) as rest:  # type: ignore[no-untyped-call]
                plain += rest.read(limit + 1 - len(plain))
    except (isal_zlib.error, EOFError, OSError):  # type: ignore[misc]
        raise Damaged from None
    if len(plain) > limit:
        raise TooLarge
    if not inflater.eof:
        raise Damaged
    return plain


def _with_cramjam(codec: str, body: bytes, limit: int) -> bytes:
    import cramjam  # few senders need it, so the others are spared its memory

    # The Collector sends `snappy` as one block over HTTP. It sends frames over gRPC, and its older versions do over HTTP too.
    is_block = codec == "snappy" and not body.startswith(SNAPPY_FRAMES)
    decompress_into = cramjam.snappy.decompress_raw_into if is_block else getattr(cramjam, codec).decompress_into
    try:
        if is_block and cramjam.snappy.decompress_raw_len(body) > limit:
            raise TooLarge
        with mmap.mmap(-1, limit, mmap.MAP_PRIVATE) as room:  # only the pages that are written take memory
            size = decompress_into(body, room)
            return room[:size]
    except cramjam.DecompressionError as error:
        raise (TooLarge if "write whole buffer" in str(error) else Damaged) from None


# By their names in Content-Encoding and grpc-encoding. Each takes a body, and the largest size that it may grow to.
CODECS: Final[dict[str, Callable[[bytes, int], bytes]]] = {
    "gzip": partial(_inflate, GZIP_BITS),
    "x-gzip": partial(_inflate, GZIP_BITS),
    "deflate": partial(_inflate, ZLIB_BITS),
    "zlib": partial(_inflate, ZLIB_BITS),
    "zstd": partial(_with_cramjam, "zstd"),
    "snappy": partial(_with_cramjam, "snappy"),
    "x-snappy-framed": partial(_with_cramjam, "snappy"),
    "lz4": partial(_with_cramjam, "lz4"),
}


@final
class Decompressor:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "decompress")  # one, so that bombs do not add up in memory

    async def decompress(self, body: bytes, compression: str, limit: int) -> bytes:
        """Raises Damaged or TooLarge."""
        codec = CODECS[compression]
        if len(body) <= MAX_QUICK_BODY_BYTES:
            try:
                return codec(body, min(limit, MAX_QUICK_PLAIN_BYTES))
            except TooLarge:
                if limit <= MAX_QUICK_PLAIN_BYTES:
                    raise
        return await asyncio.get_running_loop().run_in_executor(self._thread, codec, body, limit)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
