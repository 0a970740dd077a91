"""What is taken from the wire as it stands must be what the full cleaning would give."""

import json
import random
import uuid

import pytest

from spantally.extract.clean_ranges import is_clean_label
from spantally.extract.values import clean_label

PIECES = [*'abcdef019-_.:/@ "\\[é\n', "unknown", "sk-", "sk-ant-", "AIza", "AKIA", "eyJ", "://", "bearer ", "0123456789abcdef"]


def test_a_text_that_is_taken_as_it_stands_needs_no_cleaning_or_escaping():
    pick, taken = random.Random(1), 0
    for _ in range(20_000):
        text = "".join(pick.choices(PIECES[: pick.choice([10, len(PIECES)])], k=pick.choice([0, 1, 2, 4, 40])))
        if is_clean_label(b"<" + text.encode() + b">", 1, len(text.encode()) + 1):
            taken += 1
            assert clean_label(text) == text and json.dumps(text) == f'"{text}"'
    assert taken > 5000


@pytest.mark.parametrize("text", ["acme", "ann@example.org", str(uuid.UUID(int=7))])
def test_usual_labels_are_taken_as_they_stand(text):
    assert is_clean_label(text.encode(), 0, len(text))
