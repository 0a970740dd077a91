"""Records as bytes. Each starts with a byte that says what follows. A change here needs a new format and a migration."""

from typing import Final, final

from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import i64, mypyc_attr

from spantally.compact_json import from_json, to_json
from spantally.encoding.binary import Reader, write_number, write_signed, write_text
from spantally.encoding.label_table import LabelTable
from spantally.encoding.names import Names
from spantally.encoding.views import read_view, write_view
from spantally.model.record import Context, LabelSet, Origin, Record

# A record's first byte, above its role. A run and an origin hold until the next one.
ROLE_BITS: Final = 3
HAS_RUN: Final = 4
HAS_ORIGIN: Final = 8
HAS_PARENT: Final = 16
HAS_TIMES: Final = 32
HAS_VIEW: Final = 64
HAS_CONTEXT: Final = 128

NO_ORIGIN: Final = Origin(0, {})


@final
@mypyc_attr(acyclic=True)
class EncodedRecords:
    """Records in order of arrival. `run` is that of the row that will hold them, or empty."""

    def __init__(self, run: bytes) -> None:
        self.run = run  # of the last
        self.count: i64 = 0
        self.views: i64 = 0  # and aggregates
        self.first_arrived = 0.0
        self.last_arrived = 0.0
        self.origin_place: i64 = -1  # a place in `labels` that only an origin points to
        self.labels = LabelTable()
        self._origin = NO_ORIGIN
        self._milliseconds: i64 = 0
        self._out = BytesWriter()

    def data(self) -> bytes:
        return self._out.getvalue()

    def add(self, record: Record, names: Names) -> None:
        out, view, context = self._out, record.view, record.context
        shape: int = self._shape_of(record)
        out.append(shape)
        if shape & HAS_RUN:
            self.run = record.run
            out.write(record.run)
        if shape & HAS_ORIGIN:
            self._write_origin(record.origin)
        out.write(record.id)
        out.write(record.parent)
        write_number(out, record.flags)
        place = self.labels.place_of_text(record.label_set.text())
        if place == self.origin_place:
            self.origin_place = -1
        write_number(out, place)
        self._write_arrival(record.arrived)
        if shape & HAS_TIMES:
            write_i64_le(out, record.end)
            write_signed(out, record.end - record.start)
        if view is not None:
            write_view(out, view, names)
            self.views += 1
        if context is not None:
            write_text(out, to_json([context.used, context.window, context.model]))
        self.count += 1

    def _shape_of(self, record: Record) -> i64:
        shape: i64 = record.role
        if record.run != self.run:
            shape |= HAS_RUN
        if record.origin is not self._origin:
            shape |= HAS_ORIGIN
        if record.parent:
            shape |= HAS_PARENT
        if record.end:
            shape |= HAS_TIMES
        if record.view is not None:
            shape |= HAS_VIEW
        if record.context is not None:
            shape |= HAS_CONTEXT
        return shape

    def _write_origin(self, origin: Origin) -> None:
        listed = len(self.labels.texts)
        place = self.labels.place_of_text(origin.label_set.text())
        self._origin, self.origin_place = origin, place if place == listed else -1
        write_i64_le(self._out, origin.process)
        write_number(self._out, place)
        write_text(self._out, origin.host or "")
        write_number(self._out, origin.reading)

    def _write_arrival(self, arrived: float) -> None:
        """It is rounded down, so that a run which has waited its grace does not seem younger once it is decoded."""
        if not self.count:
            self.first_arrived = arrived
        milliseconds = i64(arrived * 1000 + 0.01)
        write_signed(self._out, milliseconds - self._milliseconds)
        self.last_arrived, self._milliseconds = arrived, milliseconds


def encode_records(records: list[Record], run: bytes, names: Names) -> EncodedRecords:
    encoded = EncodedRecords(run)
    for record in records:
        encoded.add(record, names)
    return encoded


@final
class RecordDecoder:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._origin = NO_ORIGIN  # most runs have that of the one before

    def decode(self, data: bytes, run: bytes, labels: list[LabelSet], part: int = 0) -> list[Record]:
        records: list[Record] = []
        reader = Reader(data)
        origin, parent = NO_ORIGIN, b""
        milliseconds: i64 = 0
        while reader.has_more():
            shape = reader.byte()
            if shape & HAS_RUN:
                run = reader.chunk(16)
            if shape & HAS_ORIGIN:
                origin = self._read_origin(reader, labels)
            span = reader.chunk(8)
            parent = reader.span_id(parent) if shape & HAS_PARENT else b""
            record = Record(run, span, parent, shape & ROLE_BITS, reader.number(), labels[reader.number()], origin, 0.0)
            milliseconds += reader.signed()
            record.arrived, record.part = float(milliseconds) / 1000, part
            if shape & HAS_TIMES:
                record.end = reader.word()
                record.start = record.end - reader.signed()
            if shape & HAS_VIEW:
                record.view = read_view(reader, self._names)
            if shape & HAS_CONTEXT:
                used, window, model = from_json(reader.text())
                record.context = Context(used, window, model)
            records.append(record)
        return records

    def _read_origin(self, reader: Reader, labels: list[LabelSet]) -> Origin:
        process, label_set, host, reading = reader.word(), labels[reader.number()], reader.text() or None, reader.number()
        last = self._origin
        if process != last.process or reading != last.reading or host != last.host or label_set.text() != last.label_set.text():
            self._origin = Origin(process, label_set.labels(), host, reading)
        return self._origin
