"""Reads export requests from files, as the Collector's file exporter, trace backends and scripts write them."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Final, NamedTuple, cast

from spantally.otlp import MalformedRequest
from spantally_collector.files import CUT_SHORT, DAMAGED, GZIP, ZSTD, unpacked
from spantally_collector.json_files import BadJson, documents
from spantally_collector.maintenance import other_files
from spantally_collector.maintenance.batch_results import is_batch_line
from spantally_collector.maintenance.trace_json import requests_in

CHUNK_BYTES: Final = 1 << 20
START_BYTES: Final = 4096
# A protobuf request starts with a line feed, and its length may look like a bracket.
JSON_START: Final = re.compile(rb'\s*(\{\s*("[^\n]|\})|\[\s*[{\[\]]|\Z)')
OTLP_LINE: Final = re.compile(rb'\{\s*"resource(Spans|Logs|Metrics)"')
NOT_OTLP: Final = re.compile(rb'"(?:traceId"\s*:\s*"(?![0-9a-fA-F]{32}"|")|instrumentationLibrary)')
PROTOBUF_START: Final = re.compile(rb"\n([\x80-\xff]{0,4}[\x00-\x7f][\n\x12\x1a]|\x00)")
TOO_LARGE: Final = "it has a protobuf request that is larger than limits.request_bytes"


class Export(NamedTuple):
    place: str
    body: bytes


class BatchLine(NamedTuple):
    """A line of a Batch API's result file, for batch_results.py."""

    place: str
    document: dict[str, Any]


class LeftOut(NamedTuple):
    place: str
    reason: str


def exports_of(
    path: Path, max_bytes: int, watched: Callable[[BinaryIO], BinaryIO] = lambda file: file
) -> Iterator[Export | BatchLine | LeftOut]:
    """`watched` may wrap the open file, to show progress."""
    try:
        with path.open("rb") as file:
            yield from exports(watched(file), max_bytes)
    except OSError as error:
        yield LeftOut("the file", error.strerror or str(error))


def exports(file: BinaryIO, max_bytes: int) -> Iterator[Export | BatchLine | LeftOut]:
    """JSON, protobuf requests that follow their lengths, or one protobuf request; each compressed or not."""
    place = "the file"
    try:
        for part in _parts(unpacked(io.BufferedReader(cast(io.RawIOBase, file), CHUNK_BYTES)), max_bytes):
            place = "the rest"
            yield part
    except (BadJson, MalformedRequest) as error:
        yield LeftOut(place, str(error))
    except DAMAGED:
        yield LeftOut(place, CUT_SHORT)


def _parts(stream: io.BufferedReader, max_bytes: int) -> Iterator[Export | BatchLine | LeftOut]:
    start = stream.peek(START_BYTES)[:START_BYTES]
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell saves a command's output
        yield from _documents(_chunks(stream), encoding="utf-16")
    elif JSON_START.match(start.removeprefix(codecs.BOM_UTF8)):
        yield from _json(stream, max_bytes)
    elif PROTOBUF_START.match(start):
        yield Export("the file", _whole(stream, max_bytes))
    elif start[4:].startswith((b"\n", b"{", GZIP, ZSTD, b"\0")) and start[0] < ord("\t"):
        yield from _frames(stream, max_bytes)
    elif (
        b'\n{"resource' in start or b'"custom_id":' in start
    ):  # `head` or `split` has cut the first line, or a banner stands above
        yield from _lines(stream, [], max_bytes)
    else:
        raise MalformedRequest(other_files.about_bytes(start))


def _chunks(stream: io.BufferedIOBase, already_read: Iterable[bytes] = ()) -> Iterator[bytes]:
    for file in (*map(io.BytesIO, already_read), stream):
        yield from iter(partial(file.read1, CHUNK_BYTES), b"")


def _whole(stream: io.BufferedReader, max_bytes: int) -> bytes:
    body = stream.read(max_bytes + 1)
    if len(body) > max_bytes:
        raise MalformedRequest(TOO_LARGE)
    return body


def _json(stream: io.BufferedReader, max_bytes: int) -> Iterator[Export | BatchLine | LeftOut]:
    """JSON lines are read one by one, so that a damaged line costs no other."""
    read = [stream.readline(max_bytes).removeprefix(codecs.BOM_UTF8)]
    while read[-1].isspace():
        read.append(stream.readline(max_bytes))
    first = read[-1].strip()
    if first.startswith(b"{") and (first.endswith(b"}") or stream.peek(START_BYTES).startswith(b'{"resource')):
        return _lines(stream, read, max_bytes)
    return _documents(_chunks(stream, read))


def _lines(stream: io.BufferedReader, read: list[bytes], max_bytes: int) -> Iterator[Export | BatchLine | LeftOut]:
    for number, line in enumerate(chain(read, iter(partial(stream.readline, max_bytes), b"")), 1):
        if len(line) > max_bytes - len(codecs.BOM_UTF8) - 1 and not line.endswith(b"\n"):
            yield from _documents(_chunks(stream, [line]), first_line=number)
            return
        body = line.removeprefix(codecs.BOM_UTF8).strip()
        if OTLP_LINE.match(body) and not NOT_OTLP.search(body) and not _holds_several(body):
            yield Export(f"line {number}", body)
        elif body:
            try:
                yield from _documents(_chunks(io.BytesIO(body)), first_line=number)
            except BadJson:
                yield LeftOut(f"line {number}", "it is not valid JSON")


def _holds_several(line: bytes) -> bool:
    """As when files without a last line feed were joined."""
    return b'}{"resource' in line or b"\r" in line


def _documents(chunks: Iterable[bytes], first_line: int = 1, encoding: str = "utf-8") -> Iterator[Export | BatchLine | LeftOut]:
    for line, document in documents(codecs.iterdecode(chunks, encoding, "replace")):
        place = f"line {first_line + line - 1}"
        if is_batch_line(document):
            yield BatchLine(place, document)
            continue
        try:
            for request in requests_in(document):
                yield Export(place, json.dumps(request, default=list).encode())
        except MalformedRequest as error:
            yield LeftOut(place, str(error))
        except RecursionError:
            yield LeftOut(place, "its JSON is nested too deeply")


def _frames(stream: io.BufferedReader, max_bytes: int) -> Iterator[Export]:
    number = 0
    while head := stream.read(4):
        number += 1
        size = int.from_bytes(head)
        if size > max_bytes:
            raise MalformedRequest(TOO_LARGE)
        body = stream.read(size)
        if len(head) < 4 or len(body) < size:
            raise EOFError
        yield Export(f"request {number}", _whole(unpacked(io.BufferedReader(io.BytesIO(body))), max_bytes))
