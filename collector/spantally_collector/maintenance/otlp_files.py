"""Reads export requests from files, as the Collector's file exporter and others write them."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, Final, NamedTuple, cast

import zstandard

from spantally.otlp import MalformedRequest
from spantally_collector.compression import DAMAGED, unpacking

GZIP: Final = b"\x1f\x8b"
ZSTD: Final = b"\x28\xb5\x2f\xfd"
BOM: Final = b"\xef\xbb\xbf"
UNREADABLE: tuple[type[Exception], ...] = (*DAMAGED, zstandard.ZstdError, struct.error)
BUFFER_BYTES: Final = 1 << 20


class Export(NamedTuple):
    place: str
    body: bytes


def _unpacked(file: BinaryIO, start: bytes) -> BinaryIO:
    if start.startswith(GZIP):
        return unpacking(file)
    return cast(BinaryIO, zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)) if start == ZSTD else file


def _buffered(file: BinaryIO) -> io.BufferedReader:
    return io.BufferedReader(cast(io.RawIOBase, file), BUFFER_BYTES)


def exports(file: BinaryIO, largest: int) -> Iterator[Export]:
    """JSON lines, one JSON document, requests that follow their lengths, or one protobuf request; each compressed or not."""
    try:
        packed = _buffered(file)
        stream = _buffered(_unpacked(packed, packed.peek(4)[:4]))
        start = stream.peek(4096)
        text = start.removeprefix(BOM).lstrip()
        # A protobuf request starts with a line feed, and its length may look like a brace.
        if re.match(rb'\{\s*["}]', text) or not text:
            yield from _documents(stream, largest, is_indented=text.partition(b"\n")[0].strip() == b"{")
        elif start[0] <= largest >> 24 and start[0] != 0x0A:
            yield from _frames(stream, largest)
        else:
            yield Export("the file", _within(stream.read(largest + 1), largest))
    except UNREADABLE:
        raise MalformedRequest("it is cut short, or its compression is damaged") from None


def _within(body: bytes, largest: int) -> bytes:
    if len(body) > largest:
        raise MalformedRequest("it has a request that is larger than limits.request_bytes")
    return body


def _documents(stream: BinaryIO, largest: int, is_indented: bool) -> Iterator[Export]:
    document, number = bytearray(), 0
    while line := _within(stream.readline(largest + 1), largest):
        number += 1
        if not is_indented:
            if body := line.removeprefix(BOM).strip():
                yield Export(f"line {number}", body)
            continue
        document += line
        _within(cast(bytes, document), largest)
        if line.startswith(b"}"):
            yield Export(f"the document that ends on line {number}", bytes(document.removeprefix(BOM)))
            document.clear()
    if document.strip():
        yield Export("the last document", bytes(document))


def _frames(stream: BinaryIO, largest: int) -> Iterator[Export]:
    number = 0
    while head := stream.read(4):
        number += 1
        (size,) = struct.unpack(">I", head)
        body = _within(stream.read(min(size, largest + 1)), largest)
        if len(body) < size:
            raise EOFError
        yield Export(f"request {number}", _within(_unpacked(io.BytesIO(body), body[:4]).read(largest + 1), largest))
