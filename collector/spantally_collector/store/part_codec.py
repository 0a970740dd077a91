"""A part as a row of the table `parts`."""

from typing import Any, Final

from spantally.model.part import Part
from spantally.model.record import Labels
from spantally_collector.store.dictionary import Dictionary
from spantally_collector.store.entry_codec import decode_entries, encode_counting, encode_entries, encode_marks
from spantally_collector.store.record_codec import LabelTable, decode_records, encode_records, from_json, to_json

COLUMNS: Final = "id, run, written, reason, due, first_at, last_at, idle_bytes, marks, counting, labels, entries, records"
WIDTH: Final = 13
ROW_BYTES: Final = 80  # beside its columns' content, with its key


def encode_parts(parts: list[Part], dictionary: Dictionary) -> tuple[list[object], int]:
    """Their rows, laid end to end, and about how many of those bytes are records that no call needs."""
    values: list[object] = []
    all_idle_bytes = 0
    for part in parts:
        table = LabelTable()
        records = encode_records(part.records, part.run, table, dictionary)
        entries = encode_entries(part.entries, table, dictionary)
        labels = to_json(table.sets)
        idle_bytes = (len(records) + len(labels) + ROW_BYTES) * part.idle_records // len(part.records) if part.idle_records else 0
        all_idle_bytes += idle_bytes
        first_at, last_at = _times(part)
        values.extend([
            part.id, part.run, part.written, part.reason, part.due or 0.0, first_at, last_at, idle_bytes,
            encode_marks(part.entries), encode_counting(part.entries), labels, entries, records,
        ])  # fmt: skip
    return values, all_idle_bytes


def _times(part: Part) -> tuple[int, int]:
    """Of its entries and of the records that have a time. If it has neither, when it was written."""
    times = [record.end for record in part.records if record.end]
    for call in part.entries:
        times.append(call.at)
    if not times:
        return int(part.written * 1e9), int(part.written * 1e9)
    first_at = last_at = times[0]
    for at in times:
        first_at, last_at = min(first_at, at), max(last_at, at)
    return first_at, last_at


def decode_part(row: tuple[Any, ...], dictionary: Dictionary) -> Part:
    number, run, written, reason, due, _, _, _, marks, counting, labels, entries, records = row
    sets: list[Labels] = from_json(labels)
    part = Part(
        number,
        run,
        written,
        reason,
        decode_records(records, run, sets, dictionary, number),
        decode_entries(entries, marks, counting, run, sets, dictionary, number),
    )
    part.due = due or None
    return part
