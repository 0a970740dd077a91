"""Searches, parses, hashes and compares bytes, mostly `data[start:end]` without making it.

Compiled, a loop over eight bytes at a time beats a call to a method of `bytes`, until the range is long. Interpreted it never
does, so there every range counts as long.
"""

import os
from typing import Final

from librt.strings import BytesWriter, read_u64_le, write_u64_le
from mypy_extensions import i64, u64

SHORT: Final[i64] = -1 if __file__.endswith(".py") else 256

ALL_BITS: Final[u64] = 0xFFFF_FFFF_FFFF_FFFF
LOW_BITS: Final[u64] = 0x0101_0101_0101_0101
HIGH_BITS: Final[u64] = 0x8080_8080_8080_8080
MULTIPLIER: Final[u64] = 0x9E37_79B9_7F4A_7C15
# So that no sender can know which texts collide.
SEED: Final[u64] = int.from_bytes(os.urandom(7))


def find_byte(data: bytes, byte: i64, start: i64, end: i64) -> i64:
    """Its first position, or -1."""
    if SHORT > 0:
        repeated = u64(byte) * LOW_BITS
        last = min(end - 8, start + SHORT)
        while start <= last:
            word = read_u64_le(data, start) ^ repeated
            zeros = (word - LOW_BITS) & ~word & HIGH_BITS
            if zeros:
                # This counts the bytes below the lowest bit that is set.
                return start + i64(((zeros - 1) & ~zeros & LOW_BITS) * LOW_BITS >> 56) - 1
            start += 8
    return data.find(byte, start, end)


def parse_digits(text: bytes) -> i64:
    """The number that it spells. -1 unless it is all digits, and below 9 * 10**18."""
    size: i64 = len(text)
    if size == 0 or size > 19 or (size == 19 and text[0] > ord("8")):
        return -1
    if size > SHORT:
        return int(text) if text.isdigit() else -1
    number: i64 = 0
    for at in range(size):
        digit: i64 = text[at] - ord("0")
        if not 0 <= digit <= 9:
            return -1
        number = number * 10 + digit
    return number


def mix(digest: u64, word: u64) -> u64:
    digest = (digest ^ word) * MULTIPLIER & ALL_BITS
    return digest ^ digest >> 32


def hash_range(digest: u64, data: bytes, start: i64, end: i64) -> u64:
    """Adds a range to a digest. Equal bytes add the same wherever they lie, within one process."""
    size = end - start
    if size > SHORT:
        return mix(digest, hash(data[start:end]) & 0x3FFF_FFFF_FFFF_FFFF)
    if size < 8:
        word = u64(size)
        while start < end:
            word = word << 8 | u64(data[start])
            start += 1
        return mix(digest, word)
    digest += u64(size)
    while start + 8 < end:
        digest = mix(digest, read_u64_le(data, start))
        start += 8
    return mix(digest, read_u64_le(data, end - 8))


def equals(data: bytes, start: i64, end: i64, known: bytes) -> bool:
    size = end - start
    if size != len(known):
        return False
    if size > SHORT:
        return data[start:end] == known
    at: i64 = 0
    if size < 8:
        while at < size and data[start + at] == known[at]:
            at += 1
        return at == size
    while at + 8 < size:
        if read_u64_le(data, start + at) != read_u64_le(known, at):
            return False
        at += 8
    return read_u64_le(data, end - 8) == read_u64_le(known, size - 8)


def write_range(out: BytesWriter, data: bytes, start: i64, end: i64) -> None:
    if end - start > SHORT or end + 8 > len(data):
        out.write(data[start:end])
        return
    size = len(out) + end - start
    for at in range(start, end, 8):
        write_u64_le(out, read_u64_le(data, at))
    out.truncate(size)
