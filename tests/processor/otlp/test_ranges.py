"""Compiled, these have loops of their own, so they are compared with Python's."""

import random

import pytest

from spantally.compiled import WHY_INTERPRETED
from spantally.otlp.ranges import equals, find_byte, hash_range, parse_digits
from spantally.otlp.wire import read_field

SIZES = [*range(20), 255, 256, 257, 264, 265, 600]


def test_finding_a_byte():
    rng = random.Random(1)
    for size in SIZES:
        for _ in range(50):
            byte = rng.choice([0, 1, 34, 128, 255])
            data = bytes(rng.choices([byte, byte ^ 1, byte ^ 128], [1, size + 1, size + 1], k=size + 9))
            start = rng.randrange(5)
            assert find_byte(data, byte, start, start + size) == data.find(byte, start, start + size)


def test_every_byte_counts_and_no_other_does():
    for size in SIZES:
        text = random.Random(size).randbytes(size)
        digest = hash_range(1, text, 0, size)
        assert 0 <= digest < 2**64 and digest == hash_range(1, b"abc" + text + b"d", 3, 3 + size)
        assert equals(b"abc" + text + b"d", 3, 3 + size, text) and not equals(text + b"\0", 0, size + 1, text)
        for at in range(size):
            other = text[:at] + bytes([text[at] ^ 128]) + text[at + 1 :]
            assert not equals(other, 0, size, text) and hash_range(1, other, 0, size) != digest


def test_digits():
    assert [parse_digits(text) for text in (b"0", b"007", b"8" + b"9" * 18)] == [0, 7, 9 * 10**18 - 1]
    assert {parse_digits(text) for text in (b"", b"-1", b"1.0", b"1_0", b" 1", b":", b"/", b"9" * 19, b"1" * 20)} == {-1}


@pytest.mark.parametrize(
    ("data", "at", "end"), [(b"\x0a", 0, 99), (b"\x08\x80", 0, 99), (b"", 2**40, 2**41), (b"ab", -(2**40), 2)]
)
def test_wrong_bounds_raise_even_when_compiled(data, at, end):
    with pytest.raises(IndexError):
        read_field(data, at, end)


@pytest.mark.skipif(WHY_INTERPRETED is not None, reason="interpreted, it takes a slice")
def test_a_word_is_never_read_past_the_end():
    with pytest.raises(IndexError):
        hash_range(0, b"nine byte", 0, 16)
