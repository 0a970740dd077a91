"""Whatever words a record's keys have, it is read without a fault, and its counts are inclusive."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from support.reading import Reading
from support.telemetry import event, span

WORDS = (
    "usage tokens token input output prompt total cached cache write 1h miss reasoning thoughts audio text flex compaction tool "
    "model cost upstream response request metadata id tier seconds characters images span type operation hit user count gen_ai"
)
KEYS = st.lists(st.sampled_from([*WORDS.split(), ".", "#", "*", "~", "0"]), min_size=1, max_size=4).map("_".join)
SCALARS = st.one_of(
    st.sampled_from([0, 1, 7, 500, -1, 2**62, 0.5, 1e300, True]),
    st.sampled_from(["", "gpt-5", "tts-1", "whisper-1", "dall-e-3", "llm", "flex", "7", "usage"]),
)
OBJECTS = st.recursive(
    SCALARS, lambda inner: st.dictionaries(KEYS | st.just("usage"), inner, max_size=5) | st.lists(inner, max_size=2)
)
USUAL = st.sampled_from(
    ["model", "input_tokens", "output_tokens", "total_tokens", "usage", "output.value", "gen_ai.operation.name"]
)


@settings(max_examples=150)
@given(
    st.dictionaries(KEYS | USUAL, SCALARS | OBJECTS.map(json.dumps), max_size=8), st.sampled_from(["llm", "agent", "tts", "x"])
)
def test_any_keys(attributes, name):
    for record in Reading(span(name, None, attributes), event(attributes, name=name)).viewed:
        if usage := record.view.usage:
            assert (usage.input or 0) >= (usage.cache_read or 0) + (usage.cache_write or 0)
            assert (usage.output or 0) >= (usage.reasoning or 0)
