import asyncio
import gzip
import random
import zlib
from contextlib import closing

import cramjam
import pytest

from spantally_collector.receivers.decompression import CODECS, Damaged, Decompressor, TooLarge

PACKERS = [
    ("gzip", gzip.compress),
    ("x-gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("zlib", zlib.compress),
    ("zstd", cramjam.zstd.compress),
    ("snappy", cramjam.snappy.compress_raw),
    ("snappy", cramjam.snappy.compress),
    ("x-snappy-framed", cramjam.snappy.compress),
    ("lz4", cramjam.lz4.compress),
]
each_codec = pytest.mark.parametrize(("name", "pack"), PACKERS, ids=[name for name, _ in PACKERS])
TEXT = random.Random(1).randbytes(500).hex().encode()


def decompress(body, name, limit):
    with closing(Decompressor()) as decompressor:
        return asyncio.run(decompressor.decompress(bytes(body), name, limit))


def test_every_codec_is_tried():
    assert {name for name, _ in PACKERS} == CODECS.keys()


@each_codec
@pytest.mark.parametrize("repeats", [1, 5000])
def test_a_body_is_taken_up_to_the_limit_exactly(name, pack, repeats):
    plain = TEXT * repeats
    body = pack(plain)
    assert decompress(body, name, len(plain)) == plain
    with pytest.raises(TooLarge):
        decompress(body, name, len(plain) - 1)


@each_codec
def test_a_body_that_is_cut_short_or_has_junk_is_refused(name, pack):
    body = bytes(pack(TEXT * 100))
    for damaged in (body[:-1], body[: len(body) // 2], body[:5], body + b"some junk after it"):
        with pytest.raises(Damaged):
            decompress(damaged, name, 1 << 20)


@pytest.mark.parametrize(
    ("name", "pack"), [("gzip", gzip.compress), ("zstd", cramjam.zstd.compress), ("lz4", cramjam.lz4.compress)]
)
def test_several_frames_are_one_body(name, pack):
    assert decompress(bytes(pack(b"one ")) + bytes(pack(b"two")), name, 100) == b"one two"


def test_a_small_body_does_not_wait_for_a_large_one():
    async def order():
        with closing(Decompressor()) as decompressor:
            bodies = (gzip.compress(bytes(size), 1) for size in (32 << 20, 10))
            jobs = [asyncio.create_task(decompressor.decompress(body, "gzip", 64 << 20)) for body in bodies]
            return [len(await job) for job in asyncio.as_completed(jobs)]

    assert asyncio.run(order()) == [10, 32 << 20]
