"""Finds the views that could be a view's twins by their counts or their time, in any run.

Twins lie close in the time of their spans, however late they arrive. So each view is filed under the stretch of that time (a
slot) in which it starts and the one in which it ends. Slots are stored with the ledger, and memory is a cache of the recent
ones. The index gives only hints: the rules decide, on the records themselves.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from librt.vecs import append, extend, vec
from mypy_extensions import i64, mypyc_attr

from spantally.cache import Memo
from spantally.matching.multimap import MultiMap
from spantally.matching.rules import (
    BARE_ENDS,
    BARE_ENDS_APART,
    BARE_STARTS_APART,
    COUNTS_REACH,
    MOMENT,
    SECOND,
    STREAM_START,
    is_detached,
)
from spantally.model.keys import hash_of
from spantally.model.record import Record, View
from spantally.model.usage import Usage

SLOT_BITS: Final = 34  # 17 seconds
MOMENT_BITS: Final = 26  # 67 ms
MAX_CACHED_VIEWS: Final = 100_000
MAX_CACHED_SLOTS: Final = 5000
# With more views of one input than this in a slot, only the closest in time are looked at.
CROWD: Final = 64
MAX_STEPS: Final = 2048
MAX_HINTS: Final = 32
NO_HINTS: Final[list[bytes]] = []  # most searches find none

# A stored view is these 64-bit words, little-endian.
RUN_HIGH: Final = 0
RUN_LOW: Final = 1
SPAN: Final = 2
START: Final = 3
END: Final = 4
INPUTS: Final = 5  # with and without the cache, 31 bits each
OUTPUTS: Final = 6  # with and without reasoning
TRAITS: Final = 7  # a hash of the emitter, above these bits:
WORDS: Final = 8
LACKS_USAGE: Final = 1
LACKS_MODEL: Final = 2
DETACHED: Final = 4
LOW_BITS: Final = (1 << 31) - 1

# Kinds of key in a slot.
BY_INPUT: Final = 0
BY_MOMENT: Final = 1
BARE_BY_MOMENT: Final = 2

_EMITTER_HASHES: Final[dict[str, int]] = Memo(hash_of)


def slots_of(record: Record) -> tuple[i64, i64]:
    """They are mostly one and the same."""
    return record.start >> SLOT_BITS, record.end >> SLOT_BITS


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class IndexedView:
    """What the index holds of a view."""

    def __init__(self, record: Record, view: View, usage: Usage | None) -> None:
        self.run_high = read_i64_le(record.run, 0)
        self.run_low = read_i64_le(record.run, 8)
        self.span = read_i64_le(record.id, 0)
        self.start: i64 = record.start
        self.end: i64 = record.end
        self.inputs: i64 = 0
        self.outputs: i64 = 0
        self.traits: i64 = _EMITTER_HASHES[view.emitter] << 3 | (DETACHED if is_detached(record) else 0)
        if view.route.answered is None and view.route.requested is None:
            self.traits |= LACKS_MODEL
        if usage is None:
            self.traits |= LACKS_USAGE
        else:
            tokens_in, tokens_out = usage.input or 0, usage.output or 0
            self.inputs = (tokens_in & LOW_BITS) << 31 | ((tokens_in - usage.cache) & LOW_BITS)
            self.outputs = (tokens_out & LOW_BITS) << 31 | ((tokens_out - (usage.reasoning or 0)) & LOW_BITS)

    def words(self) -> vec[i64]:
        return vec[i64]([self.run_high, self.run_low, self.span, self.start, self.end, self.inputs, self.outputs, self.traits])

    def write(self, out: BytesWriter) -> None:
        for word in self.words():
            write_i64_le(out, word)


def _pairs_meet(one: i64, other: i64) -> bool:
    """Whether one's whole count is the other's, with or without its part."""
    return one >> 31 == other >> 31 or one >> 31 == other & LOW_BITS or one & LOW_BITS == other >> 31


@final
class Slot:
    def __init__(self) -> None:
        self.words = vec[i64]()
        self.rows = MultiMap()  # from a key to where each view starts in `words`
        self.has_bare = False
        self._filed_by_moment: i64 = 0
        self.last_stored = 0  # the id of the last of the store's rows that it holds
        self.last_arrival = 0.0  # of the views that were added before they were stored
        self.last_used = 0

    def add(self, view: IndexedView, arrived: float) -> None:
        self.last_arrival = max(self.last_arrival, arrived)
        self.words = extend(self.words, view.words())
        self._file(len(self.words) - WORDS)

    def add_stored(self, data: bytes) -> None:
        first: i64 = len(self.words)
        for at in range(0, len(data), 8):
            self.words = append(self.words, read_i64_le(data, at))
        for row in range(first, len(self.words), WORDS):
            self._file(row)

    def _file(self, row: i64) -> None:
        inputs = self.words[row + INPUTS]
        if self.words[row + TRAITS] & LACKS_USAGE:
            self.rows.add(self.words[row + END] >> MOMENT_BITS << 2 | BARE_BY_MOMENT, row)
            self.has_bare = True
            return
        self.rows.add(inputs >> 31 << 2 | BY_INPUT, row)
        if inputs >> 31 != inputs & LOW_BITS:
            self.rows.add((inputs & LOW_BITS) << 2 | BY_INPUT, row)

    def file_moments(self) -> None:
        """Few searches need them."""
        for row in range(self._filed_by_moment, len(self.words), WORDS):
            self.rows.add(self.words[row + END] >> MOMENT_BITS << 2 | BY_MOMENT, row)
        self._filed_by_moment = len(self.words)


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Search:
    """One view's search. Each hint is a run's key followed by a span's id."""

    def __init__(self, view: IndexedView) -> None:
        self._view = view
        self._steps: i64 = 0
        self.hints = NO_HINTS

    def look_in(self, slot: Slot) -> None:
        self._steps = 0
        is_crowded = False
        if not self._view.traits & LACKS_USAGE:
            whole, fresh = self._view.inputs >> 31, self._view.inputs & LOW_BITS
            is_crowded = self._follow(slot, whole << 2 | BY_INPUT, CROWD)
            if fresh != whole and self._follow(slot, fresh << 2 | BY_INPUT, CROWD):
                is_crowded = True
        if is_crowded:
            self.hints = NO_HINTS
            self._look_around(slot, BY_MOMENT, 2 * SECOND)
        elif self._view.traits & LACKS_USAGE:
            self._look_around(slot, BY_MOMENT, BARE_ENDS)
        elif slot.has_bare:
            self._look_around(slot, BARE_BY_MOMENT, BARE_ENDS)

    def _look_around(self, slot: Slot, kind: i64, reach: i64) -> None:
        """From its own moment outwards."""
        if kind == BY_MOMENT:
            slot.file_moments()
        moment = self._view.end >> MOMENT_BITS
        for step in range((reach >> MOMENT_BITS) + 2):
            if step > 1 and (len(self.hints) >= MAX_HINTS or self._steps > MAX_STEPS):
                return
            self._follow(slot, (moment - step) << 2 | kind, MAX_STEPS)
            if step:
                self._follow(slot, (moment + step) << 2 | kind, MAX_STEPS)

    def _follow(self, slot: Slot, key: i64, max_steps: i64) -> bool:
        """True if there were more views under the key than it looked at."""
        link = slot.rows.first(key)
        while link >= 0:
            if max_steps == 0:
                return True
            max_steps -= 1
            self._steps += 1
            row = slot.rows.value(link)
            if len(self.hints) < 4 * MAX_HINTS and self._could_be_twin(slot.words, row):
                hint = BytesWriter()
                for word in range(SPAN + 1):
                    write_i64_le(hint, slot.words[row + word])
                self.hints = [*self.hints, hint.getvalue()]
            link = slot.rows.next(link, key)
        return False

    def _could_be_twin(self, words: vec[i64], row: i64) -> bool:
        traits, ends = words[row + TRAITS], abs(words[row + END] - self._view.end)
        is_same_emitter = traits >> 3 == self._view.traits >> 3
        if (traits | self._view.traits) & LACKS_USAGE:
            if is_same_emitter or ends > BARE_ENDS:
                return False
            if self._is_same_run(words, row):
                return True
            has_no_start = words[row + START] == words[row + END] or self._view.start == self._view.end
            starts_agree = has_no_start or abs(words[row + START] - self._view.start) <= BARE_STARTS_APART
            return ends <= BARE_ENDS_APART and starts_agree and (traits | self._view.traits) & DETACHED != 0
        if not _pairs_meet(words[row + INPUTS], self._view.inputs):
            return False
        if not _pairs_meet(words[row + OUTPUTS], self._view.outputs):
            own, other = self._view.outputs >> 31, words[row + OUTPUTS] >> 31
            is_nearly_equal = abs(own - other) == 1 or own <= STREAM_START or other <= STREAM_START
            return is_nearly_equal and not is_same_emitter and ends <= BARE_ENDS
        if ends > COUNTS_REACH and abs(words[row + START] - self._view.start) > COUNTS_REACH:
            return False
        if not is_same_emitter:
            return True
        if not self._is_same_run(words, row):
            return False
        is_momentary = words[row + END] - words[row + START] <= MOMENT
        return (traits ^ self._view.traits) & LACKS_MODEL != 0 or is_momentary != (self._view.end - self._view.start <= MOMENT)

    def _is_same_run(self, words: vec[i64], row: i64) -> bool:
        return words[row + RUN_HIGH] == self._view.run_high and words[row + RUN_LOW] == self._view.run_low


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class SlotsAround:
    """Where a record's twins are filed: near its start, and near its end. `next` gives each slot once, and then -1."""

    def __init__(self, record: Record) -> None:
        start: i64 = record.start
        end: i64 = record.end
        self._next = max(0, start - COUNTS_REACH) >> SLOT_BITS
        self._gap_start = ((start + COUNTS_REACH) >> SLOT_BITS) + 1
        self._gap_end = (end - COUNTS_REACH) >> SLOT_BITS
        self._last = (max(start, end) + COUNTS_REACH) >> SLOT_BITS

    def next(self) -> i64:
        number = self._gap_end if self._gap_start <= self._next < self._gap_end else self._next
        self._next = number + 1
        return number if number <= self._last else -1


@final
class TwinIndex:
    def __init__(self) -> None:
        self.slots: dict[int, Slot] = {}
        self._clock = 0

    def slot(self, number: int) -> Slot:
        slot = self.slots.get(number)
        if slot is None:
            slot = Slot()
            self.slots[number] = slot
        slot.last_used = self._clock
        return slot

    def add(self, record: Record, view: View, usage: Usage | None) -> None:
        """For a view that is not stored yet. Its twins must not settle before it is looked at."""
        indexed = IndexedView(record, view, usage)
        first, last = slots_of(record)
        self.slot(last).add(indexed, record.arrived)
        if first != last:
            self.slot(first).add(indexed, record.arrived)

    def hints(self, record: Record, view: View, usage: Usage | None) -> list[bytes]:
        search = Search(IndexedView(record, view, usage))
        hints, around = NO_HINTS, SlotsAround(record)
        while (number := around.next()) >= 0:
            slot = self.slots.get(number)
            if slot is not None:
                search.look_in(slot)
                if search.hints:
                    hints, search.hints = hints + search.hints, NO_HINTS
        return hints

    def trim(self, oldest_unstored: float | None) -> None:
        """Drops the slots that were used longest ago, but none that has views which are not stored yet."""
        self._clock += 1
        size = sum([len(slot.words) for slot in self.slots.values()]) // WORDS
        if size <= MAX_CACHED_VIEWS and len(self.slots) <= MAX_CACHED_SLOTS:
            return
        for used, number in sorted([(slot.last_used, number) for number, slot in self.slots.items()]):
            if used >= self._clock - 1 or (size <= MAX_CACHED_VIEWS // 2 and len(self.slots) <= MAX_CACHED_SLOTS // 2):
                return
            slot = self.slots[number]
            if oldest_unstored is None or slot.last_arrival < oldest_unstored:
                size -= len(slot.words) // WORDS
                del self.slots[number]
