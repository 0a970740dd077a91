"""Binds sources to the slots that their keys have in one layout."""

from collections.abc import Iterable
from typing import Final, final

from librt.strings import BytesWriter

from spantally.compact_json import json_bytes
from spantally.dialects.source import Source
from spantally.dialects.table import Sources
from spantally.extract.picked import Picked, PickedMemo, Slots
from spantally.extract.values import Values, clean_id, clean_text, quoted_label
from spantally.model.record import UNLABELLED, Labels, LabelSet

COMMA: Final = ord(",")
OPENING_BRACE: Final = ord("{")
CLOSING_BRACE: Final = ord("}")


@final
class Field:
    def __init__(self, name: str, slot: int, source: Source) -> None:
        self.name: Final = name
        self.member: Final = json_bytes(name) + b":"
        self.slot: Final = slot
        self.source: Final = source
        self.is_plain: Final[bool] = source.plain


@final
class FieldSet:
    """Named values that are read together."""

    def __init__(self, sources: Sources, names: Iterable[str], slots: Slots, values: Values) -> None:
        self.found: list[tuple[str, int, Source]] = []
        for name in names:
            for source in sources.get(name, ()):
                slot = slots.of(source.key)
                if slot is not None:
                    self.found.append((name, slot, source))
        self.slots = list(dict.fromkeys([slot for _, slot, _ in self.found]))
        self._fields = [Field(name, slot, source) for name, slot, source in self.found]
        self._values = values

    def __bool__(self) -> bool:
        return bool(self.found)

    def signature(self) -> object:
        """Equal for sets that read the same values alike, whatever their layouts."""
        return tuple([(name, self.slots.index(slot), source) for name, slot, source in self.found])

    def _value(self, field: Field, picked: Picked) -> object:
        if field.is_plain:
            return picked.attributes.value(picked.place(field.slot))
        return self._values.extract(field.source, picked[field.slot])

    def has_any(self, picked: Picked) -> bool:
        return any(self._value(field, picked) for field in self._fields)

    def texts(self, picked: Picked) -> dict[str, str]:
        """For each name, the first of its sources that says something."""
        texts: dict[str, str] = {}
        for field in self._fields:
            if field.name not in texts and (text := clean_text(self._value(field, picked))):
                texts[field.name] = text
        return texts

    def labels(self, picked: Picked) -> Labels:
        return self.label_set(picked).labels()

    def label_set(self, picked: Picked) -> LabelSet:
        """For each name, the first of its sources that says something. A name's fields come together."""
        out, found = BytesWriter(), b""
        for field in self._fields:
            if field.member != found:
                size = len(out)
                out.append(COMMA if size else OPENING_BRACE)
                out.write(field.member)
                if self._write_label(out, field, picked):
                    found = field.member
                else:
                    out.truncate(size)
        if not found:
            return UNLABELLED
        out.append(CLOSING_BRACE)
        return LabelSet(None, out.getvalue())

    def _write_label(self, out: BytesWriter, field: Field, picked: Picked) -> bool:
        if field.is_plain:
            return self._values.write_label(out, picked.attributes, picked.place(field.slot))
        quoted = quoted_label(self._value(field, picked))
        out.write(quoted)
        return len(quoted) > 0

    def every_text(self, picked: Picked) -> tuple[str, ...]:
        """What all its sources say. These are ids, which never repeat, so no memo is filled with them."""
        texts: list[str] = []
        for field in self._fields:
            text = clean_id(self._value(field, picked))
            if text and text not in texts:
                texts.append(text)
        return tuple(texts)


@final
class LabelReader:
    def __init__(self, fields: FieldSet, memo: PickedMemo[LabelSet] | None) -> None:
        self._fields = fields
        self._memo = memo

    def read(self, picked: Picked) -> LabelSet:
        return self._fields.label_set(picked) if self._memo is None else self._memo.get(picked)
