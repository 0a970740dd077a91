"""The tests that say whether two views can be one call, in one run or in two."""

from collections.abc import Iterable
from typing import Final

from spantally.matching.merge import view_of
from spantally.model.record import EVENT, FAILED, Labels, Record
from spantally.model.usage import Usage
from spantally.prices import Pricer
from spantally.prices.routes import same_model

SECOND: Final = 10**9
# An event is an instant, and is written a little before or after its call's span ends.
EVENT_SLACK: Final = 2 * SECOND
# Some servers give every answer the same id.
ID_REACH: Final = 60 * SECOND
# How far apart the ends of twins in two runs can be.
COUNTS_REACH: Final = 8 * SECOND
BARE_REACH: Final = SECOND
NO_LIMIT: Final = 1 << 63

# Each with its reach. They are hashes, which take less memory: a clash costs only a needless look.
Keys = dict[int, int]

POINTS_AT = "a log event points at the span"
SHARED_ID = "same response id and input"
NESTED = "nested, with equal counts"
CONCURRENT = "concurrent, with equal counts"
LACKS_USAGE = "nested or concurrent, and one lacks usage"
SAME_RUN_ID = "same declared run id, model and counts"
WRAPS = "one wraps exactly one successful call"


def counts_key(usage: Usage) -> int:
    return ((usage.input or 0) << 30) + (usage.output or 0)


def keys_for(ids: Iterable[str], usage: Usage | None, labels: Labels) -> Keys:
    """Views that share an id, or have equal counts, have one of these in common."""
    keys = {}
    for text in ids:
        keys[hash(text)] = ID_REACH
    if usage is not None:
        counts = counts_key(usage)
        for key in (counts, counts - usage.reasoning) if usage.reasoning else (counts,):
            keys[key] = COUNTS_REACH
            if "run_id" in labels:
                keys[hash((key, labels["run_id"]))] = NO_LIMIT
    return keys


def equal_counts(one: Usage | None, other: Usage | None) -> bool:
    if one is None or other is None or one.input != other.input:
        return False
    difference = (one.output or 0) - (other.output or 0)
    return not difference or abs(difference) in (one.reasoning, other.reasoning)


def same_input(one: Usage | None, other: Usage | None) -> bool:
    """Missing usage does not contradict."""
    return one is None or other is None or one.input == other.input or None in (one.input, other.input)


def same_outcome(one: Record, other: Record) -> bool:
    return not (one.flags ^ other.flags) & FAILED


def is_instant(record: Record) -> bool:
    return bool(record.flags & EVENT) or record.start == record.end


def distance(one: Record, other: Record) -> int:
    ends = abs(one.end - other.end)
    return ends + (ends if one.start == one.end or other.start == other.end else abs(one.start - other.start))


def overlap(one: Record, other: Record) -> bool:
    slack = EVENT_SLACK if is_instant(one) or is_instant(other) else 0
    return one.start - slack < other.end and other.start - slack < one.end


def share_id(one: Record, other: Record) -> bool:
    first, second = view_of(one), view_of(other)
    return (
        not set(first.ids).isdisjoint(second.ids)
        and same_input(first.usage, second.usage)
        and max(one.start - other.end, other.start - one.end) <= ID_REACH
    )


def differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other


def concurrent(one: Record, labels: Labels, other: Record, other_labels: Labels, pricer: Pricer) -> bool:
    first, second = view_of(one), view_of(other)
    return (
        first.emitter != second.emitter
        and overlap(one, other)
        and one.origin.labels.get("service") == other.origin.labels.get("service")
        and not differ(one.origin.host, other.origin.host)
        and not differ(labels.get("tenant"), other_labels.get("tenant"))
        and same_model(first.route, second.route, pricer)
    )


def same_declared_run(one: Record, labels: Labels, other: Record, other_labels: Labels, pricer: Pricer) -> bool:
    first, second = view_of(one), view_of(other)
    return (
        "run_id" in labels
        and labels["run_id"] == other_labels.get("run_id")
        and first.emitter != second.emitter
        and equal_counts(first.usage, second.usage)
        and not differ(labels.get("tenant"), other_labels.get("tenant"))
        and same_model(first.route, second.route, pricer)
    )
