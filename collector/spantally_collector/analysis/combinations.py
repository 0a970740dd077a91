"""Ranks combinations of dimensions' values by how well each parts the spend that moved from the spend that did not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from spantally_collector.store.columnar.changes import Cell, Combination

MAX_CONDITIONS: Final = 3
CONDITION_PENALTY: Final = 0.9  # a further condition has to explain a ninth more
MIN_CONTRAST: Final = 0.05  # of `Move.rate`: about a tenth more or less
MIN_SWITCHED_SHARE: Final = 0.25
# These say how work is done and not whose it is, so the same work can move from one of their values to another.
SWITCHABLE: Final = ("model", "provider", "tier", "prompt_version", "agent_version", "definition", "account", "outcome")


class Move(NamedTuple):
    before: int
    after: int

    @property
    def change(self) -> int:
        return self.after - self.before

    @property
    def rate(self) -> float:
        """From -1 for what has gone to 1 for what is new."""
        return self.change / (self.before + self.after or 1)

    @property
    def score(self) -> float:
        return self.change * self.rate

    def without(self, part: "Move") -> "Move":
        return Move(self.before - part.before, self.after - part.after)


class Candidate(NamedTuple):
    where: Combination
    cells: Sequence[Cell]


def cost_of(cells: Sequence[Cell]) -> Move:
    return Move(sum([cell.before.cost for cell in cells]), sum([cell.after.cost for cell in cells]))


def calls_of(cells: Sequence[Cell]) -> Move:
    return Move(sum([cell.before.calls for cell in cells]), sum([cell.after.calls for cell in cells]))


def inside(cells: Sequence[Cell], where: Combination) -> list[Cell]:
    return [cell for cell in cells if where.items() <= cell.labels.items()]


def outside(cells: Sequence[Cell], where: Combination) -> list[Cell]:
    return [cell for cell in cells if not where.items() <= cell.labels.items()]


def _by_value(cells: Sequence[Cell], dimension: str) -> dict[str, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        if (value := cell.labels[dimension]) is not None:
            groups[value].append(cell)
    return groups


def _narrower(parent: Candidate, dimensions: Sequence[str], min_change: int) -> Iterator[tuple[Candidate, Move]]:
    for place, dimension in enumerate(dimensions):
        for value, cells in _by_value(parent.cells, dimension).items():
            if len(cells) < len(parent.cells) and max(cost := cost_of(cells)) >= min_change:
                candidate = Candidate({**parent.where, dimension: value}, cells)
                yield candidate, cost
                if len(candidate.where) < MAX_CONDITIONS:
                    yield from _narrower(candidate, dimensions[place + 1 :], min_change)


def ranked(cells: Sequence[Cell], min_change: int) -> list[Candidate]:
    """The best first. Of combinations that hold the same calls, only the simplest is there."""
    whole, dimensions = cost_of(cells), list(cells[0].labels)
    scored = []
    for candidate, cost in _narrower(Candidate({}, cells), dimensions, min_change):
        rest = whole.without(cost)
        leads = abs(cost.rate) > abs(rest.rate) or cost.rate * rest.rate < 0
        if leads and abs(cost.change) >= min_change and min(abs(cost.rate), abs(cost.rate - rest.rate)) >= MIN_CONTRAST:
            gain = (cost.score + rest.score - whole.score) * CONDITION_PENALTY ** len(candidate.where)
            scored.append((-gain, list(map(dimensions.index, candidate.where)), list(candidate.where.values()), cost, candidate))
    distinct: dict[tuple[Move, int], Candidate] = {}
    for *_, cost, candidate in sorted(scored, key=lambda one: one[:3]):
        distinct.setdefault((cost, len(candidate.cells)), candidate)
    return list(distinct.values())


def size_of_move(candidate: Candidate) -> float:
    return cost_of(candidate.cells).score * CONDITION_PENALTY ** len(candidate.where)


def is_too_narrow(candidate: Candidate, cells: Sequence[Cell]) -> bool:
    """Whether one of its conditions leaves out calls that moved at least half as much."""
    own, whole = cost_of(candidate.cells), cost_of(cells)
    for dropped in candidate.where if len(candidate.where) > 1 else ():
        wider = cost_of(inside(cells, {name: value for name, value in candidate.where.items() if name != dropped}))
        left_out, usual = wider.without(own), whole.without(wider).rate
        if any(left_out) and own.rate != usual and (left_out.rate - usual) / (own.rate - usual) >= 1 / 2:
            return True
    return False


def _calls_only_moved(where: Combination, cells: Sequence[Cell]) -> bool:
    def owner(cell: Cell) -> tuple[str | None, ...]:
        return tuple([value for name, value in cell.labels.items() if name not in SWITCHABLE])

    own = inside(cells, where)
    calls, owners = calls_of(own), set(map(owner, own))
    if abs(calls.rate) < max(MIN_CONTRAST, abs(cost_of(own).rate) / 2):
        return False
    others = calls_of([cell for cell in outside(cells, where) if owner(cell) in owners])
    return -others.change / calls.change >= 1 / 2


def is_switch(where: Combination, cells: Sequence[Cell]) -> bool:
    """Whether its calls only came from, or went to, another model or version of the same work."""
    alone = [{name: value} for name, value in where.items() if name in SWITCHABLE]
    return bool(alone) and any(_calls_only_moved(one, cells) for one in (*alone, where))


def switched_to(cells: Sequence[Cell]) -> dict[str, str]:
    """The models and versions that took over much of these calls."""
    calls, found = calls_of(cells), dict[str, str]()
    for dimension in (name for name in SWITCHABLE if name in cells[0].labels and min(calls) > 0):
        gains = Counter[str]()
        for value, some in _by_value(cells, dimension).items():
            own = calls_of(some)
            gains[value] = round(100 * (own.after / calls.after - own.before / calls.before))
        if max(gains.values(), default=0) >= 100 * MIN_SWITCHED_SHARE:
            found[dimension] = gains.most_common(1)[0][0]
    return found
