"""Names the likely cause of each difference between a bill and the ledger."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import combinations
from typing import Final, NamedTuple

from spantally_collector.query.periods import ONE_DAY

HALF_A_CENT: Final = 5 * 10**6
MAX_EXTRAS_COMBINED: Final = 6

AGREES: Final = "agrees"
BOUNDARY: Final = "period boundary"
NO_TOKENS: Final = "charge without tokens"
OWN_KEY: Final = "paid with your own key"
FIXED: Final = "fixed cost"
TAX: Final = "tax"
CREDIT: Final = "credit"
CORRECTION: Final = "correction"
HARMLESS: Final = (AGREES, BOUNDARY, NO_TOKENS, OWN_KEY, FIXED, TAX, CREDIT, CORRECTION)

STALE_PRICE: Final = "stale price"
NO_PRICE: Final = "unpriced model"
NO_RATE: Final = "no exchange rate"
NEVER_SEEN: Final = "calls never seen"
NOT_BILLED: Final = "not on the bill"
NOT_COVERED: Final = "days that the bill lacks"

# The model of usage for which the bill names none.
UNNAMED: Final = ""


class Days(NamedTuple):
    first: date
    last: date


class Key(NamedTuple):
    account: str
    model: str
    currency: str
    days: Days | None


class Gap(NamedTuple):
    """How much more the bill has."""

    cost: int = 0
    tokens: int = 0


@dataclass
class Line:
    name: str  # of its model, or of what else it is for
    billed_cost: int | None = None
    billed_tokens: int | None = None
    cost: int = 0
    tokens: int = 0
    cause: str = AGREES  # until the causes are named, any other marks a line that is not a model's
    is_billed: bool = False
    is_name_unsure: bool = False  # its calls may be in the ledger under another model
    lacks_rate: bool = False
    unpriced_tokens: int = 0
    rounded_amounts: int = 0  # how many of the bill's amounts are whole cents

    @property
    def gap(self) -> Gap:
        return Gap(
            0 if self.billed_cost is None else self.billed_cost - self.cost,
            0 if self.billed_tokens is None else self.billed_tokens - self.tokens,
        )


def _total(gaps: Iterable[Gap]) -> Gap:
    return Gap(*map(sum, zip(Gap(), *gaps, strict=True)))


class Causes:
    def __init__(self, lines: dict[Key, Line], tolerance: float) -> None:
        self._lines, self._tolerance = lines, tolerance
        self.matched_names: set[tuple[str, str]] = set()  # the bill's and the ledger's
        self._together: dict[Key, dict[Key, Line]] = defaultdict(dict)  # the lines of one account and day
        for key, line in lines.items():
            self._together[key._replace(model="")][key] = line

    def _cost_fits(self, line: Line, shift: int = 0) -> bool:
        allowed = max(HALF_A_CENT * max(1, line.rounded_amounts), self._tolerance * abs(line.billed_cost or 0))
        return line.billed_cost is None or abs(line.gap.cost - shift) <= allowed

    def _tokens_fit(self, line: Line, shift: int = 0) -> bool:
        return line.billed_tokens is None or abs(line.gap.tokens - shift) <= self._tolerance * line.billed_tokens

    def _fits(self, line: Line, shift: Gap = Gap()) -> bool:  # noqa: B008
        return self._cost_fits(line, shift.cost) and self._tokens_fit(line, shift.tokens)

    def name_all(self, near_the_ends: Callable[[Key], Gap], has_fixed_costs: bool) -> None:
        """`near_the_ends` says how much of a line the bill may have dated on the other side of its first or last midnight."""
        for lines in self._together.values():
            self._move_surplus(lines)
        differing = [(key, line) for key, line in self._lines.items() if line.cause == AGREES]
        for key, line in differing:
            if line.lacks_rate:
                line.cause = NO_RATE
            elif not self._fits(line):
                is_shifted = any(self._fits(line, shift) for shift in self._shifts(key)) or self._fits(line, near_the_ends(key))
                line.cause = BOUNDARY if is_shifted else self._cause(key, line, has_fixed_costs)
        for _, line in self._lines.items():
            if line.cause in (NO_TOKENS, OWN_KEY) and line.cost:
                line.cause = AGREES

    def _move_surplus(self, lines: dict[Key, Line]) -> None:
        """Sets what we have beyond the bill's models against what the bill has under no model, or under a doubtful name."""
        models = {key: line for key, line in lines.items() if line.cause == AGREES and not line.lacks_rate}
        if unnamed := next((line for key, line in models.items() if key.model == UNNAMED), None):
            for key in [key for key, line in models.items() if not line.is_billed]:
                self._move(key, models.pop(key), [unnamed])
        surplus = {key: line for key, line in models.items() if line.gap.cost < 0 and key.model != UNNAMED}
        unsure = [line for line in models.values() if line.is_name_unsure and line.gap.cost > 0 and not self._fits(line)]
        extras = [line for line in lines.values() if line.cause in (NO_TOKENS, OWN_KEY)]
        extras = sorted(extras, key=lambda line: -line.gap.cost)[:MAX_EXTRAS_COMBINED]
        some_extras = [list(some) for size in range(len(extras) + 1) for some in combinations(extras, size)]
        for takers in (some + more for some in (unsure, []) for more in some_extras):
            if takers and surplus and self._explains(takers, list(surplus.values())):
                for key, line in surplus.items():
                    self.matched_names.update(
                        (taker.name, line.name) for taker in takers if taker in unsure and not line.is_billed
                    )
                    self._move(key, line, takers)
                return

    def _explains(self, takers: Sequence[Line], givers: Sequence[Line]) -> bool:
        both = [*takers, *givers]
        wanted, left = _total(line.gap for line in takers), _total(line.gap for line in both)
        allowed = max(HALF_A_CENT * max(1, sum(line.rounded_amounts for line in both)), self._tolerance * wanted.cost)
        if abs(left.cost) > allowed:
            return False
        if any(line.billed_tokens is None for line in takers if line.cause != NO_TOKENS):
            return True
        extra_tokens = sum(line.gap.tokens if line.is_billed else -line.tokens for line in both)
        return abs(extra_tokens) <= self._tolerance * sum(line.billed_tokens or 0 for line in both)

    def _move(self, key: Key, giver: Line, takers: Sequence[Line]) -> None:
        cost, tokens = -giver.gap.cost if giver.is_billed else giver.cost, -giver.gap.tokens if giver.is_billed else giver.tokens
        giver.cost, giver.tokens = giver.cost - cost, giver.tokens - tokens
        for taker in takers:
            is_last = taker is takers[-1]
            moved = (
                Gap(cost, tokens) if is_last else Gap(min(cost, max(0, taker.gap.cost)), min(tokens, max(0, taker.gap.tokens)))
            )
            taker.cost, taker.tokens = taker.cost + moved.cost, taker.tokens + moved.tokens
            taker.unpriced_tokens += giver.unpriced_tokens
            cost, tokens = cost - moved.cost, tokens - moved.tokens
        if not giver.is_billed:
            del self._lines[key]

    def _shifts(self, key: Key) -> list[Gap]:
        """What would be left of this line if the day before, the day after or both made up for it."""
        if key.days is None:
            return []
        days = (key.days.first - ONE_DAY, key.days.last + ONE_DAY)
        beside = [self._lines[other].gap for day in days if (other := key._replace(days=Days(day, day))) in self._lines]
        return [Gap(-gap.cost, -gap.tokens) for gap in (*beside, _total(beside))]

    def _cause(self, key: Key, line: Line, has_fixed_costs: bool) -> str:
        is_short = (line.gap.tokens if not self._tokens_fit(line) else line.gap.cost) > 0
        # An unpriced call is mostly one under a deployment's name, so it is on a line of its own.
        unpriced = sum(other.unpriced_tokens for other in self._together[key._replace(model="")].values() if not other.is_billed)
        if line.unpriced_tokens or (unpriced and line.billed_tokens is not None and self._tokens_fit(line, unpriced)):
            return NO_PRICE
        if line.billed_tokens is not None and self._tokens_fit(line):
            return STALE_PRICE
        cause = NEVER_SEEN if is_short else NOT_BILLED
        if line.billed_tokens is None and line.cost and line.billed_cost:  # without tokens the two cannot be told apart
            return f"{cause}, or a {STALE_PRICE}"
        return f"{cause}, or part of a {FIXED}" if has_fixed_costs and not is_short else cause
