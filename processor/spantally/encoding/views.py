"""A record's view as bytes. A change here needs a new format and a migration."""

from typing import Final

from librt.strings import BytesWriter

from spantally.compact_json import from_json, to_json
from spantally.encoding.binary import Reader, write_number, write_text
from spantally.encoding.names import Names
from spantally.model.record import View
from spantally.model.route import Claim
from spantally.model.usage import Usage

# Its first byte.
HAS_USAGE: Final = 1
HAS_DETAILS: Final = 2
HAS_CLAIM: Final = 4
IS_RUNNING: Final = 8


def _write_count(out: BytesWriter, count: int | None) -> None:
    write_number(out, 0 if count is None else count + 1)


def write_view(out: BytesWriter, view: View, names: Names) -> None:
    usage, claim = view.usage, view.claim
    shape = (IS_RUNNING if view.running else 0) | (0 if claim is None else HAS_CLAIM)
    if usage is not None:
        shape |= HAS_USAGE if usage.details is None else HAS_USAGE | HAS_DETAILS
    out.append(shape)
    write_number(out, names.text_id(view.emitter))
    write_number(out, names.text_id(view.dialect))
    write_number(out, names.route_id(view.route))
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
            write_number(out, names.text_id(text))


def _read_count(reader: Reader) -> int | None:
    number = reader.number()
    return number - 1 if number else None


def read_view(reader: Reader, names: Names) -> View:
    shape = reader.byte()
    view = View(names.text(reader.number()), names.text(reader.number()), names.route(reader.number()))
    view.running = shape & IS_RUNNING != 0
    count = reader.number()
    if count:
        view.ids = (reader.text(),) if count == 1 else tuple([reader.text() for _ in range(count)])
    if shape & HAS_USAGE:
        usage = Usage(_read_count(reader), _read_count(reader), _read_count(reader), _read_count(reader), _read_count(reader))
        if shape & HAS_DETAILS:
            usage.details = from_json(reader.text())
        view.usage = usage
    if shape & HAS_CLAIM:
        amount = reader.number()
        currency, provenance, source = [names.text(reader.number()) for _ in range(3)]
        view.claim = Claim(amount, currency, provenance, source)
    return view
