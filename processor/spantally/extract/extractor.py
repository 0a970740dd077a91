"""A form reads the records of one shape, dialect and role. All that can be decided without a record's values is decided here."""

from collections.abc import Callable
from functools import partial
from typing import Final

from spantally.dialects.row import Role
from spantally.dialects.table import Dialect, Sources
from spantally.dialects.vocabulary import (
    CONTEXT,
    COSTS,
    COUNTS,
    DETAILS,
    EXCEPTION_MEANS_FAILED,
    INPUT_EXCLUDES_CACHE,
    OUTPUT_EXCLUDES_REASONING,
    PARTIAL_COUNTS,
    TRAITS,
    ZERO_COST_IS_UNKNOWN,
)
from spantally.extract.fields import Group, Picked, Places, picker
from spantally.extract.memos import RawMemo
from spantally.extract.normalize import inclusive
from spantally.extract.traits import Traits, traits_of
from spantally.extract.values import NotACount, Values, as_number
from spantally.model.money import MOST_COST, NANOS
from spantally.model.record import AGENT, CALL, FAILED, PLAIN, TOOL, Context, Labels, Record, View
from spantally.model.route import Claim
from spantally.model.usage import MOST_TOKENS, Details, Usage
from spantally.problems import Cause, Problems

BAD_NUMBER = Cause(
    "bad_number",
    "A count or cost was negative, absurdly large or not a number, and was set aside. The rest of its record counted.",
    "Fix the emitter, or add a row under `dialects` that reads the right key.",
)
ONLY_A_TOTAL = Cause(
    "only_a_total",
    "A record had a total of tokens but neither input nor output, so its tokens could not be counted.",
    "Have the emitter send gen_ai.usage.input_tokens and gen_ai.usage.output_tokens.",
)

ROLES: Final[dict[Role, int]] = {"call": CALL, "failed_call": CALL, "agent": AGENT, "step": PLAIN, "tool": TOOL, "other": PLAIN}
LIMITS: Final = {"cost": MOST_COST / NANOS, "cost_micros": MOST_COST / 1000, "duration_seconds": 86400}
MODELS: Final = ("answered_model", "requested_model")


class Form:
    def __init__(
        self,
        dialect: Dialect,
        role: Role,
        fields: Sources,
        labels: Group,
        label_memo: dict[Picked, Labels],
        places: Places,
        values: Values,
        problems: Problems,
    ) -> None:
        self.dialect = dialect.name
        self.role = ROLES[role]
        self.is_call = self.role == CALL
        self.always_failed = role == "failed_call"
        self.looks_for_exceptions = EXCEPTION_MEANS_FAILED in dialect.quirks
        self.pick_labels, self.labels = labels.pick, label_memo
        self.unread = ""  # its keys that look like token counts, if it reads none
        self._values, self._problems = values, problems
        self._drops_zero_cost = ZERO_COST_IS_UNKNOWN in dialect.quirks

        group: Callable[[tuple[str, ...]], Group] = partial(Group, fields, places=places, values=values)
        self._counts, self._details = group((*COUNTS, *PARTIAL_COUNTS)), group(DETAILS) or None
        self._costs, self._context = group(COSTS) or None, group(CONTEXT) or None
        self._ids, self._duration = group(("ids",)) or None, group(("duration_seconds",)) or None
        self.run, self.sequence = group(("run",)), group(("sequence",))
        self.has_duration, self.has_context = self._duration is not None, self._context is not None
        self.has_numbers = bool(self._counts or self._details or self._costs)
        self.has_view = self.is_call or (role in ("agent", "step") and self.has_numbers)
        self.is_simple = not (self.has_view or self.has_context)

        # The fallback is often in a large JSON value, so it is not looked at when there is a better key.
        traits = group(tuple(name for name in TRAITS if name != "fallback_model" or not group(MODELS)))
        self._pick_traits = traits.pick
        self._traits = RawMemo[Picked, Traits](
            lambda raws: traits_of(traits.texts(raws), dialect.quirks), values.allowance, overhead=700
        )

        first = {name: (place, source) for name, place, source in reversed(self._counts.found)}
        direct = all(source.plain and name in COUNTS for name, (_, source) in first.items())
        self._pick_counts = picker([first[name][0] if name in first else places.absent for name in COUNTS]) if direct else None

    def describe(self, record: Record, picked: Picked, emitter: str) -> None:
        """Gives a record its view, unless it is an agent or a step that turns out to have neither counts nor a cost."""
        traits = self._traits[self._pick_traits(picked)]
        if traits.failed or self.always_failed:
            record.flags |= FAILED
        details = None if self._details is None else self._read_details(self._details, picked, emitter)
        pick_counts, counts = self._pick_counts, self._values.counts
        try:
            if pick_counts is None:
                usage = self._read_usage(picked, traits, details, emitter)
            else:
                tokens_in, tokens_out, read, write, reasoning, total = pick_counts(picked)
                usage = inclusive(
                    counts[tokens_in], counts[tokens_out], counts[read], counts[write], counts[reasoning], counts[total],
                    traits.quirks, details,
                )  # fmt: skip
                if usage is None and total is not None:
                    raise NotACount
        except NotACount:
            usage = self._read_usage(picked, traits, details, emitter)
        if traits.one_hour_cache and usage and usage.cache_write:
            usage.details = {"cache_write_1h_tokens": usage.cache_write} | (usage.details or {})
        claim = None if self._costs is None else self._read_claim(self._costs, picked, traits, emitter)
        if self.is_call:
            ids = () if self._ids is None else self._ids.every_text(picked)
            record.view = View(emitter, self.dialect, traits.route, usage, ids, claim)
        elif usage is not None or (claim and claim.amount):
            record.view = View(emitter, self.dialect, traits.route, usage, (), claim, traits.running)

    def context(self, picked: Picked, view: View | None, emitter: str) -> Context | None:
        """A call that names only its window has filled it with its input."""
        numbers = self._numbers(self._context, picked, emitter)
        used, window = numbers.get("context_used"), numbers.get("context_window")
        if used is None and window and self.is_call and view and view.usage:
            used = view.usage.input
        if used is None and not window:
            return None
        return Context(
            None if used is None else round(used),
            round(window) if window else None,
            self._traits[self._pick_traits(picked)].route.model,
        )

    def duration(self, picked: Picked, emitter: str) -> int:
        """How long the call took, in nanoseconds, by a record that was made at its end."""
        return round(self._numbers(self._duration, picked, emitter).get("duration_seconds", 0) * 1e9)

    def _numbers(self, group: Group | None, picked: Picked, emitter: str) -> dict[str, float]:
        """For each name, the first of its sources that holds a sane number."""
        numbers: dict[str, float] = {}
        extract = self._values.extract
        for name, place, source in group.found if group else ():
            if name not in numbers and (value := extract(source, picked[place])) is not None:
                number = value if type(value) is int else as_number(value)
                if number is None:
                    continue
                if 0 <= number <= LIMITS.get(name, MOST_TOKENS):
                    numbers[name] = number
                else:
                    self._problems.note(BAD_NUMBER, emitter, source.spelled)
        return numbers

    def _read_details(self, group: Group, picked: Picked, emitter: str) -> Details | None:
        numbers = self._numbers(group, picked, emitter)
        return {name: int(number) if number == int(number) else number for name, number in numbers.items() if number} or None

    def _read_usage(self, picked: Picked, traits: Traits, details: Details | None, emitter: str) -> Usage | None:
        """For counts that are inside JSON, partial, empty or faulty."""
        counts = {name: round(number) for name, number in self._numbers(self._counts, picked, emitter).items()}
        quirks = traits.quirks
        if "input" not in counts and "uncached_input" in counts:
            counts["input"], quirks = counts["uncached_input"], quirks | {INPUT_EXCLUDES_CACHE}
        if "output" not in counts and "visible_output" in counts:
            counts["output"], quirks = counts["visible_output"], quirks | {OUTPUT_EXCLUDES_REASONING}
        tokens_in, tokens_out, read, write, reasoning, total = map(counts.get, COUNTS)
        usage = inclusive(tokens_in, tokens_out, read, write, reasoning, total, quirks, details)
        if usage is None and total:
            self._problems.note(ONLY_A_TOTAL, emitter)
        return usage

    def _read_claim(self, group: Group, picked: Picked, traits: Traits, emitter: str) -> Claim | None:
        numbers = self._numbers(group, picked, emitter)
        if not numbers or traits.provenance is None:
            return None
        amount = round(numbers["cost"] * NANOS if "cost" in numbers else numbers["cost_micros"] * 1000)
        if not amount and self._drops_zero_cost:
            return None
        return Claim(amount, traits.currency, traits.provenance, self.dialect)
