"""Numbers and texts as bytes."""

from typing import final

from librt.strings import BytesWriter, read_i64_le
from mypy_extensions import i64, mypyc_attr


def write_number(out: BytesWriter, number: int) -> None:
    """Not negative, and of any size: seven bits a byte, the lowest first."""
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)


def write_signed(out: BytesWriter, number: int) -> None:
    write_number(out, number << 1 if number >= 0 else ~(number << 1))


def write_text(out: BytesWriter, text: str) -> None:
    data = text.encode()
    write_number(out, len(data))
    out.write(data)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Reader:
    """Raises IndexError past the end."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at: i64 = 0

    def has_more(self) -> bool:
        return self._at < len(self._data)

    def byte(self) -> i64:
        self._at += 1
        return self._data[self._at - 1]

    def number(self) -> int:
        byte = self.byte()
        return byte if byte < 128 else self._long_number(byte)

    def _long_number(self, byte: i64) -> int:
        low = byte & 127
        for shift in range(i64(7), 56, 7):
            byte = self.byte()
            low |= (byte & 127) << shift
            if byte < 128:
                return low
        return self.number() << 56 | int(low)

    def signed(self) -> int:
        number = self.number()
        return -(number + 1 >> 1) if number & 1 else number >> 1

    def word(self) -> i64:
        self._at += 8
        return read_i64_le(self._data, self._at - 8)

    def chunk(self, size: i64) -> bytes:
        self._at += size
        return self._data[self._at - size : self._at]

    def span_id(self, likely: bytes) -> bytes:
        """Siblings share one object for their parent's id, which is then hashed only once."""
        if len(likely) == 8 and read_i64_le(likely, 0) == read_i64_le(self._data, self._at):
            self._at += 8
            return likely
        return self.chunk(8)

    def text(self) -> str:
        return self.chunk(self.number()).decode()
