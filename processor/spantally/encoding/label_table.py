"""The label sets that a row's records and entries point to. They lie beside the row, so that erasure can rewrite them alone."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from spantally.compact_json import from_json, json_bytes
from spantally.model.record import Labels, LabelSet

# Equal sets mostly come close together. One that was last seen longer ago is listed again.
LOOK_BACK: Final = 8


@final
@mypyc_attr(acyclic=True)
class LabelTable:
    def __init__(self) -> None:
        self.texts: list[bytes] = []  # each set as a JSON object
        self._last: Labels | None = None
        self._last_place: i64 = 0

    def place_of_text(self, text: bytes) -> i64:
        texts = self.texts
        size: i64 = len(texts)
        place = size - 1
        while place >= 0 and place >= size - LOOK_BACK:
            if texts[place] == text:
                return place
            place -= 1
        texts.append(text)
        return size

    def place_of(self, labels: Labels) -> i64:
        if labels is not self._last:
            self._last, self._last_place = labels, self.place_of_text(json_bytes(labels))
        return self._last_place

    def copy(self) -> "LabelTable":
        table = LabelTable()
        table.texts = self.texts.copy()
        return table

    def sets(self) -> list[LabelSet]:
        return [LabelSet(None, text) for text in self.texts]

    def as_json(self) -> str:
        return f"[{b','.join(self.texts).decode()}]"


def label_sets_in(text: str) -> list[LabelSet]:
    """Takes what `LabelTable.as_json` gave."""
    sets: list[Labels] = from_json(text)
    return [LabelSet(labels) for labels in sets]
