"""Reports what reading left out, with what it may be worth at list prices."""

from functools import cached_property
from itertools import islice
from typing import Final

from spantally.dialects.count_words import Count
from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Cause, Problems

UNKNOWN_DIALECT: Final = Cause(
    "unknown_dialect",
    "Records had token counts, but too little else to show that they are model calls, so they were not counted.",
    "If these are calls, name their keys in a row under `dialects`. If not, list the keys as `ignored`. See docs/dialects.md.",
)
UNREAD_COUNT: Final = Cause(
    "unread_count",
    "Calls had a count beside those that were read, and its words do not say how it is billed.",
    "If it is part of the input or the output, list it as `ignored`. If it is billed on top of them, write `extra_input` or "
    "`extra_output` in place of that.",
)
MODEL_WITHOUT_CALL: Final = Cause(
    "model_without_call",
    "An emitter names a model, and none of its records has been read as a call.",
    "If it makes calls, have it send their counts, or name their keys in a row under `dialects`. If another emitter reports "
    "them, list the key as `ignored`.",
)
INPUT_PROVEN_APART: Final = Cause(
    "input_excludes_cache",
    "An emitter's own numbers show that it leaves the cache out of its input. Runs without such proof count too little.",
    "Add the row below, so that this holds for all its calls.",
)
OUTPUT_PROVEN_APART: Final = Cause(
    "output_excludes_reasoning",
    "An emitter's own numbers show that it leaves reasoning out of its output. Runs without such proof count too little.",
    "Add the row below, so that this holds for all its calls.",
)
BAD_NUMBER: Final = Cause(
    "bad_number",
    "A count or cost was negative, absurdly large or not a number, and was set aside. The rest of its record counted.",
    "Fix the emitter, or add a row under `dialects` that reads the right key.",
)
ONLY_A_TOTAL: Final = Cause(
    "only_a_total",
    "A record had a total of tokens but neither input nor output, so its tokens could not be counted.",
    "Have the emitter send gen_ai.usage.input_tokens and gen_ai.usage.output_tokens.",
)
ONLY_OUTPUT: Final = Cause(
    "only_output",
    "A call had a count of output and none of input, so its input was not counted.",
    "Have the emitter send gen_ai.usage.input_tokens, or name its key for `input` in a row under `dialects`.",
)
TOTAL_ABOVE_PARTS: Final = Cause(
    "total_above_parts",
    "A record's total of tokens was more than its input and output, and no other count explains the rest, which was left out.",
    "Have the emitter send its cache and reasoning counts. If the rest is reasoning, give it the quirk `total_hides_reasoning`.",
)

# For a model that has no price: billionths of a US dollar for a token, as of a middling model.
USUAL_INPUT_RATE: Final = 3_000
USUAL_OUTPUT_RATE: Final = 15_000
USUAL_CALL: Final = Usage(1000, 200)
MAX_MODELS: Final = 16  # that are looked up for one scope in one request


class Appraiser:
    """It takes list prices, so that a worth is in US dollars whatever the config says."""

    def __init__(self) -> None:
        self.now = 0.0

    @cached_property
    def _pricer(self) -> Pricer:
        return Pricer(PriceSettings(), Problems())

    def worth(self, route: Route, usage: Usage) -> int:
        cost = self._pricer.price(route, usage, None, round(self.now * 1e9), {}, False)[0] if route.model else 0
        return cost or (usage.input or 0) * USUAL_INPUT_RATE + (usage.output or 0) * USUAL_OUTPUT_RATE

    def knows(self, model: str) -> bool:
        return self._pricer.knows(None, model)


def _as_usage(number: float, count: Count) -> Usage:
    if count.side == "output" or count.field == "reasoning":
        return Usage(output=round(number))
    return Usage(round(number), cache_read=round(number) if count.field == "cache_read" else None)


class Audit:
    """Of one scope. Problems that a row can mend are noted under the scope's name, by which the row finds its records."""

    def __init__(self, scope: str, problems: Problems, appraiser: Appraiser) -> None:
        self.scope, self._problems, self._appraiser = scope, problems, appraiser
        self.has_calls = False
        self._models: dict[tuple[str, Route], int] = {}

    def bad_number(self, emitter: str, key: str) -> None:
        self._problems.note(BAD_NUMBER, emitter, key)

    def only_a_total(self, emitter: str, route: Route, total: int) -> None:
        self._problems.note(ONLY_A_TOTAL, emitter, worth=self._appraiser.worth(route, Usage(total)))

    def only_output(self, emitter: str, route: Route) -> None:
        self._problems.note(ONLY_OUTPUT, emitter, worth=self._appraiser.worth(route, Usage(USUAL_CALL.input)))

    def total_above_parts(self, emitter: str, route: Route, rest: int) -> None:
        self._problems.note(TOTAL_ABOVE_PARTS, emitter, route.model or "", worth=self._appraiser.worth(route, Usage(rest)))

    def unread(self, key: str, number: float, count: Count, route: Route) -> None:
        self._problems.note(UNREAD_COUNT, self.scope, key, worth=self._appraiser.worth(route, _as_usage(number, count)))

    def unread_record(self, keys: list[str], counts: list[tuple[float, Count]], route: Route) -> None:
        """Its counts may repeat or hold each other, so only the largest of its input and of its output is taken."""
        usages = [_as_usage(number, count) for number, count in counts]
        largest = Usage(max([usage.input or 0 for usage in usages]), max([usage.output or 0 for usage in usages]))
        self._problems.note(UNKNOWN_DIALECT, self.scope, ", ".join(keys), worth=self._appraiser.worth(route, largest))

    def proven(self, cause: Cause, condition: str) -> None:
        self._problems.note(cause, self.scope, condition)

    def names_model(self, key: str, route: Route) -> None:
        if not self.has_calls:
            self._models[key, route] = self._models.get((key, route), 0) + 1

    def finish(self) -> None:
        """After the scope's records in one request, since a call mostly ends after the spans that only name its model."""
        if not self._models:
            return
        models, self._models = self._models, {}
        for (key, route), count in islice(models.items(), 0 if self.has_calls else MAX_MODELS):
            # Many things have a `model`. Outside the conventions' keys, only a name in the price list counts.
            if key.startswith(("gen_ai.", "llm.")) or self._appraiser.knows(route.model or ""):
                self._problems.note(MODEL_WITHOUT_CALL, self.scope, key, count, count * self._appraiser.worth(route, USUAL_CALL))
