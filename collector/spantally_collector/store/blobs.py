"""Records as they lie on disk. They repeat so much that compressing them costs less than writing them out."""

from typing import Final

import zstandard
from msgspec import msgpack

from spantally.model.record import Record

LEVEL: Final = -3
SMALLEST_COMPRESSED: Final = 1000

encode: Final = msgpack.Encoder().encode
RECORDS: Final = msgpack.Decoder(list[Record])


class Blobs:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._compress = zstandard.ZstdCompressor(LEVEL).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def pack(self, records: list[Record]) -> bytes:
        plain = encode(records)
        return plain if len(plain) < SMALLEST_COMPRESSED else self._compress(plain)

    def plain(self, blob: bytes) -> bytes:
        return self._decompress(blob) if blob.startswith(zstandard.FRAME_HEADER) else blob

    def unpack(self, blob: bytes) -> list[Record]:
        return RECORDS.decode(self.plain(blob))
