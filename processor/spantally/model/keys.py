"""The keys under which the store files its parts, so that a record finds the few parts that bear on it.

A key is 62 bits: a kind, 26 bits that keep related keys together, and a 32-bit hash. Keys are only hints. Equal keys for
different things cost a needless look, since whoever finds a part checks its records.
"""

from typing import Final
from zlib import crc32

from librt.strings import read_u64_le
from mypy_extensions import i64, u64

RUN: Final = 0  # the parts of a run, until it is long
LONG_RUN: Final = 1  # all parts of a long run
SPAN: Final = 2  # in a long run: the parts with a record, or with an entry that it is a view of
CHILDREN: Final = 3  # in a long run: the parts with a span's children
RESPONSE: Final = 4  # views by the provider's id, and by the day or so: a replay asks for every day
REPLAY: Final = 5  # views that may be replays, by the provider's id
DECLARED: Final = 6  # views by their declared run id and their input
THREAD: Final = 7  # calls by their session, declared run id or long run, and by the minute or so
WATCH: Final = 8  # aggregates that calls in such a thread could account for
RUNNING_TOTAL: Final = 9  # by their series, in order of time
DEPENDENT: Final = 10  # running totals by the total that was taken to be the one before them

KIND_SHIFT: Final = 58
HIGH_SHIFT: Final = 32
HIGH_MASK: Final = (1 << 26) - 1
LOW_MASK: Final = (1 << 32) - 1
# Of a time in Unix nanoseconds.
DAY_BITS: Final = 46
MINUTE_BITS: Final = 36
SECOND_BITS: Final = 30
TIMELESS: Final = 0

MULTIPLIER: Final[u64] = 0x9E37_79B9_7F4A_7C15
ALL_BITS: Final[u64] = 0xFFFF_FFFF_FFFF_FFFF


def make_key(kind: int, high: int, low: int) -> int:
    return kind << KIND_SHIFT | (high & HIGH_MASK) << HIGH_SHIFT | low


def first_key(kind: int) -> int:
    return kind << KIND_SHIFT


def last_key(kind: int) -> int:
    return first_key(kind + 1) - 1


def hash_of(text: str) -> int:
    """It is stored, so it must never change. Compiled, it is several times quicker than a call to zlib."""
    data = text.encode()
    size: i64 = len(data)
    if size < 8:
        return crc32(data)
    digest = read_u64_le(data, size - 8) ^ u64(size)
    for at in range(0, size - 8, 8):
        digest = digest * MULTIPLIER & ALL_BITS
        digest ^= digest >> 32 ^ read_u64_le(data, at)
    return int((digest * MULTIPLIER & ALL_BITS) >> 32)


def run_prefix(run: bytes) -> int:
    return run[0] << 18 | run[1] << 10 | run[2] << 2 | run[3] >> 6


def run_key(kind: int, run: bytes) -> int:
    """In the order of the runs' first bytes, so that a run can be found by the start of its id."""
    return make_key(kind, run_prefix(run), crc32(run))


def span_key(kind: int, run: bytes, span: bytes) -> int:
    return make_key(kind, crc32(run), crc32(span))
