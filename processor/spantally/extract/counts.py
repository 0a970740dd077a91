"""Reads the counts and the cost that a record has as attributes."""

import math
from typing import Final, final

from spantally.dialects.count_words import Count
from spantally.dialects.vocabulary import (
    COMPACTION,
    COSTS,
    COUNTS,
    DETAILS,
    EXTRA_COUNTS,
    MEDIA_UNITS,
    PARTIAL_COUNTS,
    PARTS,
    SUMMED,
    TEXT_PARTS,
    TIER_RESTS,
)
from spantally.extract.audit import Audit
from spantally.extract.completion import Completed, has_guessed_cost
from spantally.extract.fields import FieldSet
from spantally.extract.normalize import inclusive
from spantally.extract.parts import Numbers, cost_of, usage_of
from spantally.extract.picked import Picked, Slots
from spantally.extract.traits import Traits
from spantally.extract.values import Number, Values, as_number
from spantally.model.money import MAX_COST, NANOS
from spantally.model.route import Claim
from spantally.model.usage import MAX_TOKENS, Usage
from spantally.otlp.any_value import decode_value
from spantally.otlp.attributes import ABSENT

MAX_UNITS: Final = MAX_COST / NANOS
LIMITS: Final[dict[str, Number]] = {
    "cost": MAX_UNITS,
    "upstream_cost": MAX_UNITS,
    "cost_micros": MAX_COST / 1000,
    "duration_seconds": 86400,
}
# A record on which all of these are zero or absent is read by the six plain counts alone.
UNUSUAL: Final = (*DETAILS, *EXTRA_COUNTS, *COMPACTION, *TIER_RESTS)
ALL_COUNTS: Final = (*COUNTS, *PARTIAL_COUNTS, *UNUSUAL, *PARTS, *TEXT_PARTS, *MEDIA_UNITS)
NOT_A_COUNT: Final = -1


def _count(picked: Picked, slot: int) -> int | None:
    """NOT_A_COUNT for a value that needs a closer look."""
    place = picked.place(slot)
    if place == ABSENT:
        return None
    count: int = picked.attributes.integer(place, NOT_A_COUNT)
    if count == NOT_A_COUNT:
        number = as_number(picked.attributes.value(place))
        return round(number) if number is not None and is_sane("", number) else NOT_A_COUNT
    return count if 0 <= count <= MAX_TOKENS else NOT_A_COUNT


def is_sane(name: str, number: Number) -> bool:
    return 0 <= number <= LIMITS.get(name, MAX_TOKENS)


def is_unread(number: Number, count: Count, usage: Usage | None, total: Number) -> bool:
    """Whether a count that no field took says more than the usage does. Many only repeat another under an older name."""
    if not 0 < number <= MAX_TOKENS:
        return False
    if usage is None:
        return True
    is_part = count.field in PARTS or (count.side and usage.total == total)
    if is_part and number <= ((usage.output if "output" in (count.side, count.field.partition("_")[0]) else usage.input) or 0):
        return False
    visible = (usage.output or 0) - (usage.reasoning or 0)
    known: list[Number | None] = [
        usage.input,
        usage.fresh_input,
        usage.output,
        visible,
        usage.cache_read,
        usage.cache_write,
        usage.reasoning,
    ]
    known += [usage.total, (usage.fresh_input or 0) + visible, (usage.fresh_input or 0) + (usage.output or 0)]
    known += [(usage.input or 0) + visible, (usage.cache_read or 0) + (usage.cache_write or 0)]
    return number not in known and number not in (usage.details or {}).values()


@final
class NumberReader:
    def __init__(self, reading: Completed, values: Values, audit: Audit) -> None:
        self._guessed = reading.guessed
        self._values = values
        self._audit = audit

    def read(self, fields: FieldSet, picked: Picked, emitter: str) -> Numbers:
        """For each name, the first of its sources that holds a sane number."""
        numbers: Numbers = {}
        for name, place, source in fields.found:
            if name in numbers and name not in SUMMED:
                continue
            number = as_number(self._values.extract(source, picked[place]))
            if number is None:
                continue
            if is_sane(name, number):
                numbers[name] = numbers.get(name, 0) + number
            elif not (source in self._guessed and type(number) is float and math.isnan(number)):  # the words misled us
                self._audit.bad_number(emitter, source.spelled)
        return numbers


@final
class CountReader:
    def __init__(
        self, reading: Completed, is_call: bool, drops_zero_cost: bool, slots: Slots, values: Values, audit: Audit
    ) -> None:
        self.numbers = NumberReader(reading, values, audit)
        self._all = FieldSet(reading.fields, ALL_COUNTS, slots, values)
        self._unusual = FieldSet(reading.fields, UNUSUAL, slots, values) or None
        self._costs = FieldSet(reading.fields, COSTS, slots, values) or None
        self._unread = [(key, slots.keys[key], reading.counts[key]) for key in reading.unread if is_call]
        self._is_call = is_call
        self._spelling, self._values, self._audit = reading.spelling, values, audit
        self._drops_zero_cost = drops_zero_cost or has_guessed_cost(reading, slots)
        self.has_counts, self.has_cost = bool(self._all), self._costs is not None

        first = {name: (place, source) for name, place, source in reversed(self._all.found)}
        is_plain = all(source.plain for name, (_, source) in first.items() if name in COUNTS)
        is_plain &= "input" in first and "uncached_input" not in first and "visible_output" not in first
        is_plain &= not (self._spelling.cache_apart or self._spelling.reasoning_apart)
        is_plain &= not any(name in first for name in MEDIA_UNITS) and ("output" in first or "output_text_tokens" not in first)
        self._plain_slots = [first[name][0] if name in first else slots.absent for name in COUNTS] if is_plain else None

    def usage(self, picked: Picked, traits: Traits, emitter: str) -> tuple[Usage | None, int]:
        """With the flags that say what its numbers prove."""
        slots = self._plain_slots
        if slots is None or (self._unusual is not None and self._unusual.has_any(picked)):
            return self._usage_from_all(picked, traits, emitter)
        counts = [_count(picked, slot) for slot in slots]
        for count in counts:
            if count is not None and count == NOT_A_COUNT:
                return self._usage_from_all(picked, traits, emitter)
        tokens_in, tokens_out, read, write, reasoning, total = counts
        usage, flags = inclusive(tokens_in, tokens_out, read, write, reasoning, total, traits.quirks)
        if total and (usage is None or total > usage.total):
            return self._usage_from_all(picked, traits, emitter)
        if self._unread:
            self._audit_unread(picked, traits, usage, total or 0)
        return usage, flags

    def _usage_from_all(self, picked: Picked, traits: Traits, emitter: str) -> tuple[Usage | None, int]:
        if not self.has_counts and not self._unread:
            return None, 0
        numbers = self.numbers.read(self._all, picked, emitter)
        usage, flags = usage_of(numbers, self._spelling, traits, traits.quirks)
        total = round(numbers.get("total", 0))
        if usage is None and total:
            self._audit.only_a_total(emitter, traits.route, total)
        has_unread = self._audit_unread(picked, traits, usage, total)
        if self._is_call and not has_unread and usage is not None and total > usage.total:
            self._audit.total_above_parts(emitter, traits.route, total - usage.total)
        return usage, flags

    def _audit_unread(self, picked: Picked, traits: Traits, usage: Usage | None, total: int) -> bool:
        has_any = False
        for key, place, count in self._unread:
            number = as_number(decode_value(picked[place]))
            if number is not None and is_unread(number, count, usage, total):
                self._audit.unread(key, number, count, traits.route)
                has_any = True
        return has_any

    def claim(self, picked: Picked, traits: Traits, emitter: str, dialect: str) -> Claim | None:
        if self._costs is None or traits.provenance is None:
            return None
        cost = cost_of(self.numbers.read(self._costs, picked, emitter), traits.route.own_key)
        if cost is None or (self._drops_zero_cost and not round(cost * NANOS)):
            return None
        return Claim(round(cost * NANOS), traits.currency, traits.provenance, dialect)
