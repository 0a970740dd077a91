"""Numbers and texts as the store's binary columns hold them."""

from typing import final

from librt.strings import BytesWriter, read_i64_le
from mypy_extensions import i64


def write_number(out: BytesWriter, number: int) -> None:
    """Not negative, and of any size: seven bits a byte, the lowest first."""
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)


def write_signed(out: BytesWriter, number: int) -> None:
    write_number(out, 2 * number if number >= 0 else -2 * number - 1)


def write_text(out: BytesWriter, text: str) -> None:
    data = text.encode()
    write_number(out, len(data))
    out.write(data)


@final
class Reader:
    """Raises IndexError past the end."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at: i64 = 0

    def has_more(self) -> bool:
        return self._at < len(self._data)

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def number(self) -> int:
        number = shift = 0
        while True:
            byte = self.byte()
            number |= (byte & 127) << shift
            if byte < 128:
                return number
            shift += 7

    def signed(self) -> int:
        number = self.number()
        return -(number + 1 >> 1) if number & 1 else number >> 1

    def word(self) -> int:
        self._at += 8
        return read_i64_le(self._data, self._at - 8)

    def chunk(self, size: i64) -> bytes:
        self._at += size
        return self._data[self._at - size : self._at]

    def text(self) -> str:
        return self.chunk(self.number()).decode()
