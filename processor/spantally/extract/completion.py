"""Completes a dialect's fields, for one layout of keys, with the keys that it does not name but whose words say what they are."""

from typing import Final, NamedTuple

from spantally.dialects.count_words import Count, choose_counts, count_in
from spantally.dialects.field_words import field_in, is_beside_counts
from spantally.dialects.source import Patterns, Source, parse_source
from spantally.dialects.table import Sources
from spantally.dialects.vocabulary import COSTS, COUNTS, MODELS, NOT_PROVIDERS, PARTIAL_COUNTS
from spantally.extract.parts import AS_THE_ROW_SAYS, Spelling, spelling_of
from spantally.extract.picked import Slots

WHOLES: Final = {"uncached_input": "input", "visible_output": "output"}
# A row that takes one of these away takes the counts with it that would add to it.
ADDITIONS: Final = {"compaction_input": "extra_input", "compaction_output": "extra_output"}
# Every key of these fields is read. Of the others, words only fill what the row leaves empty.
OPEN_FIELDS: Final = ("usage", "response", "request", "operation")
# The conventions name a call's span after its operation and its model.
MODEL_IN_NAME: Final = tuple(map(parse_source, ("$name~chat *", "$name~embeddings *", "$name~generate_content *")))


class Completed(NamedTuple):
    fields: Sources
    spelling: Spelling = AS_THE_ROW_SAYS
    counts: dict[str, Count] = {}  # of the keys that the row does not name
    unread: tuple[str, ...] = ()  # those of them that no field takes
    guessed: frozenset[Source] = frozenset()  # all that the words added
    ignored: Patterns = Patterns(())  # keys that the audit does not report


def has_any(fields: Sources, slots: Slots, *names: str) -> bool:
    return any(slots.of(source.key) is not None for name in names for source in fields.get(name, ()))


def _has_plainly(fields: Sources, slots: Slots, name: str) -> bool:
    """Not only perhaps, somewhere inside a JSON value."""
    return any(not source.path and slots.of(source.key) is not None for source in fields.get(name, ()))


def completed(row: Sources, slots: Slots) -> Completed:
    named = Patterns({source.key for name in row if name != "ignored" for source in row[name] if not source.path})
    free = sorted([key for key in slots.keys if key not in named], key=lambda key: (key.count("."), len(key), key))
    removed = {name for name, sources in row.items() if not sources}

    counts = {key: count for key in free if (count := count_in(key))}
    taken = frozenset([name for name in row if _has_plainly(row, slots, name)])
    wanted = {key: count for key, count in counts.items() if ADDITIONS.get(count.field, count.field) not in removed}
    found, unread = choose_counts(wanted, taken)
    for partial, whole in WHOLES.items():
        if whole in taken or whole in found:
            found.pop(partial, None)
    spelling = spelling_of({name: keys[0] for name, keys in found.items()})

    count_keys = [source.key for name in (*COUNTS, *PARTIAL_COUNTS) for source in row.get(name, ()) if source.key in slots.keys]
    count_keys += counts
    has_model = any(name in taken for name in MODELS)
    for key in free:
        name = field_in(key)
        if name is None or name in removed or (name in taken and name not in OPEN_FIELDS) or (name in MODELS and has_model):
            continue
        if name == "url" and "server" in taken:
            continue
        if name in ("cost", "cost_micros", "plain_tier") and not is_beside_counts(key, count_keys):
            continue
        if name != "usage" or key not in counts or not counts[key].side:
            found.setdefault(name, []).append(key)

    added = {
        name: tuple([Source(key, key, skipped=NOT_PROVIDERS if name == "provider" else frozenset()) for key in keys])
        for name, keys in found.items()
    }
    if not has_any(row, slots, *MODELS) and removed.isdisjoint(MODELS[2:]) and found.keys().isdisjoint(MODELS):
        added["fallback_model"] = MODEL_IN_NAME if count_keys else ()
    fields = row | {name: row.get(name, ()) + sources for name, sources in added.items()}
    guessed = frozenset([source for sources in added.values() for source in sources])
    ignored = Patterns([source.spelled for source in row.get("ignored", ())])
    return Completed(fields, spelling, counts, tuple([key for key in unread if key not in ignored]), guessed, ignored)


def has_guessed_cost(reading: Completed, slots: Slots) -> bool:
    sources = [source for name in COSTS[:2] for source in reading.fields.get(name, ()) if slots.of(source.key) is not None]
    return bool(sources) and reading.guessed.issuperset(sources)
