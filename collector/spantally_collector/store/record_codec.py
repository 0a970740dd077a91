"""Records as they lie in the journal and in the ledger's parts.

Each starts with a byte that says what follows. Labels are in a table beside the records, which erasure can rewrite by itself,
and what many records share (emitters, dialects, routes) is in the dictionary. A change here needs a new format and a migration.
"""

from typing import Any, Final, final

import msgspec
from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import mypyc_attr

from spantally.model.record import Context, Labels, Origin, Record, View
from spantally.model.route import Claim
from spantally.model.usage import Usage
from spantally_collector.store.binary import Reader, write_number, write_signed, write_text
from spantally_collector.store.dictionary import Dictionary

# A record's first byte, above its role. A run and an origin hold until the next one.
ROLE_BITS: Final = 3
HAS_RUN: Final = 4
HAS_ORIGIN: Final = 8
HAS_PARENT: Final = 16
HAS_TIMES: Final = 32
HAS_VIEW: Final = 64
HAS_CONTEXT: Final = 128
# A view's first byte.
HAS_USAGE: Final = 1
HAS_DETAILS: Final = 2
HAS_CLAIM: Final = 4
IS_RUNNING: Final = 8

FEW_LABEL_SETS: Final = 8
NO_ORIGIN: Final = Origin(0, {})

_encode_json: Final = msgspec.json.Encoder().encode
_decode_json: Final = msgspec.json.Decoder().decode


def to_json(value: object) -> str:
    encoded: bytes = _encode_json(value)
    return encoded.decode()


def from_json(text: str) -> Any:
    return _decode_json(text)


@final
@mypyc_attr(acyclic=True)
class LabelTable:
    """The label sets that a row points to. Equal sets are mostly one object, so identity is enough to share them."""

    def __init__(self) -> None:
        self.sets: list[Labels] = []
        self._places: dict[int, int] | None = None

    def place_of(self, labels: Labels) -> int:
        if len(self.sets) < FEW_LABEL_SETS:
            for place in range(len(self.sets)):
                if self.sets[place] is labels:
                    return place
        else:
            if self._places is None:
                self._places = {id(known): place for place, known in enumerate(self.sets)}
            found = self._places.setdefault(id(labels), len(self.sets))
            if found < len(self.sets):
                return found
        self.sets.append(labels)
        return len(self.sets) - 1


def encode_records(records: list[Record], run: bytes, labels: LabelTable, dictionary: Dictionary) -> bytes:
    """`run` is the row's own, or empty."""
    out = BytesWriter()
    origin, arrived = NO_ORIGIN, 0
    for record in records:
        view, context = record.view, record.context
        shape = record.role
        if record.run != run:
            shape |= HAS_RUN
        if record.origin is not origin:
            shape |= HAS_ORIGIN
        if record.parent:
            shape |= HAS_PARENT
        if record.end:
            shape |= HAS_TIMES
        if view is not None:
            shape |= HAS_VIEW
        if context is not None:
            shape |= HAS_CONTEXT
        out.append(shape)
        if shape & HAS_RUN:
            run = record.run
            out.write(run)
        if shape & HAS_ORIGIN:
            origin = record.origin
            write_i64_le(out, origin.process)
            write_number(out, labels.place_of(origin.labels))
            write_text(out, origin.host or "")
            write_number(out, origin.reading)
        out.write(record.id)
        out.write(record.parent)
        write_number(out, record.flags)
        write_number(out, labels.place_of(record.labels))
        milliseconds = int(record.arrived * 1000 + 0.5)
        write_signed(out, milliseconds - arrived)
        arrived = milliseconds
        if shape & HAS_TIMES:
            write_i64_le(out, record.end)
            write_signed(out, record.end - record.start)
        if view is not None:
            _write_view(out, view, dictionary)
        if context is not None:
            write_text(out, to_json([context.used, context.window, context.model]))
    return out.getvalue()


def _write_count(out: BytesWriter, count: int | None) -> None:
    write_number(out, 0 if count is None else count + 1)


def _write_view(out: BytesWriter, view: View, dictionary: Dictionary) -> None:
    usage, claim = view.usage, view.claim
    shape = (IS_RUNNING if view.running else 0) | (0 if claim is None else HAS_CLAIM)
    if usage is not None:
        shape |= HAS_USAGE if usage.details is None else HAS_USAGE | HAS_DETAILS
    out.append(shape)
    write_number(out, dictionary.text_id(view.emitter))
    write_number(out, dictionary.text_id(view.dialect))
    write_number(out, dictionary.route_id(view.route))
    write_number(out, len(view.ids))
    for text in view.ids:
        write_text(out, text)
    if usage is not None:
        _write_count(out, usage.input)
        _write_count(out, usage.output)
        _write_count(out, usage.cache_read)
        _write_count(out, usage.cache_write)
        _write_count(out, usage.reasoning)
        if usage.details is not None:
            write_text(out, to_json(usage.details))
    if claim is not None:
        write_number(out, claim.amount)
        for text in (claim.currency, claim.provenance, claim.source):
            write_number(out, dictionary.text_id(text))


def decode_records(data: bytes, run: bytes, labels: list[Labels], dictionary: Dictionary, part: int = 0) -> list[Record]:
    records: list[Record] = []
    reader = Reader(data)
    origin, arrived = NO_ORIGIN, 0
    while reader.has_more():
        shape = reader.byte()
        if shape & HAS_RUN:
            run = reader.chunk(16)
        if shape & HAS_ORIGIN:
            origin = Origin(reader.word(), labels[reader.number()], reader.text() or None, reader.number())
        span = reader.chunk(8)
        parent = reader.chunk(8) if shape & HAS_PARENT else b""
        record = Record(run, span, parent, shape & ROLE_BITS, reader.number(), labels[reader.number()], origin, 0.0)
        arrived += reader.signed()
        record.arrived, record.part = arrived / 1000, part
        if shape & HAS_TIMES:
            record.end = reader.word()
            record.start = record.end - reader.signed()
        if shape & HAS_VIEW:
            record.view = _read_view(reader, dictionary)
        if shape & HAS_CONTEXT:
            used, window, model = from_json(reader.text())
            record.context = Context(used, window, model)
        records.append(record)
    return records


def _read_count(reader: Reader) -> int | None:
    number = reader.number()
    return number - 1 if number else None


def _read_view(reader: Reader, dictionary: Dictionary) -> View:
    shape = reader.byte()
    view = View(dictionary.text(reader.number()), dictionary.text(reader.number()), dictionary.route(reader.number()))
    view.running = shape & IS_RUNNING != 0
    view.ids = tuple([reader.text() for _ in range(reader.number())])
    if shape & HAS_USAGE:
        usage = Usage(_read_count(reader), _read_count(reader), _read_count(reader), _read_count(reader), _read_count(reader))
        if shape & HAS_DETAILS:
            usage.details = from_json(reader.text())
        view.usage = usage
    if shape & HAS_CLAIM:
        amount = reader.number()
        currency, provenance, source = [dictionary.text(reader.number()) for _ in range(3)]
        view.claim = Claim(amount, currency, provenance, source)
    return view
