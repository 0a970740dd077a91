"""A part as a row of the table `parts`."""

from typing import Any, Final

from spantally.compact_json import from_json
from spantally.encoding.records import EncodedRecords, RecordDecoder, encode_records
from spantally.model.part import Part
from spantally.model.record import Labels, LabelSet
from spantally_collector.store.dictionary import Dictionary
from spantally_collector.store.entry_codec import decode_entries, encode_counting, encode_entries, encode_marks
from spantally_collector.store.tables import blob

COLUMNS: Final = "id, run, written, reason, due, first_at, last_at, idle_bytes, marks, counting, labels, entries, records"
WIDTH: Final = 13
LATEST: Final = (1 << 62) - 1
ROW_BYTES: Final = 80  # beside its columns' content, with its key


def encode_parts(parts: list[Part], encoded: dict[int, EncodedRecords], dictionary: Dictionary) -> tuple[list[object], int]:
    """Their rows, laid end to end, and about how many of those bytes are records that no call needs."""
    values: list[object] = []
    all_idle_bytes = 0
    for part in parts:
        own = encoded.get(part.id) or encode_records(part.records, part.run, dictionary)
        table = own.labels.copy() if part.entries else own.labels  # the inbox keeps its own until the commit
        entries = encode_entries(part.entries, table, dictionary)
        records, labels = own.data(), table.as_json()
        idle_bytes = (len(records) + len(labels) + ROW_BYTES) * part.idle_records // len(part.records) if part.idle_records else 0
        all_idle_bytes += idle_bytes
        first_at, last_at = _times(part)
        values.extend([
            part.id, blob(part.run), part.written, part.reason, part.due or 0.0, first_at, last_at, idle_bytes,
            encode_marks(part.entries), blob(encode_counting(part.entries)), labels, entries, blob(records),
        ])  # fmt: skip
    return values, all_idle_bytes


def _times(part: Part) -> tuple[int, int]:
    """Of its entries and of the records that have a time. If it has neither, when it was written."""
    first_at, last_at = LATEST, -LATEST
    for record in part.records:
        if record.end:
            first_at, last_at = min(first_at, record.end), max(last_at, record.end)
    for call in part.entries:
        first_at, last_at = min(first_at, call.at), max(last_at, call.at)
    return (first_at, last_at) if first_at <= last_at else (int(part.written * 1e9), int(part.written * 1e9))


def decode_part(row: tuple[Any, ...], decoder: RecordDecoder, dictionary: Dictionary) -> Part:
    number, run, written, reason, due, _, _, _, marks, counting, labels, entries, records = row
    sets: list[Labels] = from_json(labels)
    part = Part(
        number,
        run,
        written,
        reason,
        decoder.decode(records, run, [LabelSet(labels) for labels in sets] if records else [], number),
        decode_entries(entries, marks, counting, run, sets, dictionary, number),
    )
    part.due = due or None
    return part
