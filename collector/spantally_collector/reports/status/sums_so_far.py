"""Finds emitters that give each request of a tool loop the sum so far, and have no row that says so.

The counts of any loop grow. But sums grow by a whole prompt at each turn, and their output never falls. One loop can look like
that by chance, so an emitter is reported only if nearly all of its loops do.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Final

from spantally.problems import Cause
from spantally_collector.query.health import Problem
from spantally_collector.store.columnar.loops import Turn, latest_sequences
from spantally_collector.store.columnar.snapshot import Snapshot

CALLS_LOOK_SUMMED: Final = Cause(
    "calls_accumulate",
    "An emitter's calls in a loop or a session seem to hold the sum so far. They were counted as they are, perhaps too high.",
    "Compare one such run with the provider's own usage. If they are sums, amend the emitter under `dialects` with `quirks: "
    "[calls_accumulate]` and `fields: {finish_reason: [gen_ai.response.finish_reasons]}`. If they are an agent's "
    "totals, the quirk is `running_totals`.",
)
MIN_TURNS: Final = 3  # a short request for a tool and a long answer with its result look like sums in any loop
MIN_SHARE: Final = 0.8
SLOW_GROWTH: Final = 1.5


def summed_calls(snapshot: Snapshot) -> list[Problem]:
    loops: dict[str, list[list[Turn]]] = defaultdict(list)
    for emitter, turns in latest_sequences(snapshot, MIN_TURNS):
        loops[emitter] += [loop for loop in _growing(turns) if len(loop) >= MIN_TURNS]
    problems = []
    for emitter, all_loops in loops.items():
        alike = list(filter(_could_be_sums, all_loops))
        if len(alike) >= MIN_SHARE * len(all_loops) and any(map(_is_hardly_chance, alike)):
            # The last sum is the whole loop's usage, so the others are counted twice.
            worth = sum(turn.worth for loop in alike for turn in loop[:-1])
            problems.append(Problem(CALLS_LOOK_SUMMED, emitter, "", len(alike), max(loop[-1].at for loop in alike), worth))
    return problems


def _growing(turns: list[Turn]) -> Iterator[list[Turn]]:
    """A new loop starts where the input does not grow."""
    loop: list[Turn] = []
    for turn in turns:
        if loop and turn.input <= loop[-1].input:
            yield loop
            loop = []
        loop.append(turn)
    yield loop


def _prompts(loop: list[Turn]) -> list[int]:
    """Their sizes, if the counts are sums."""
    return [loop[0].input] + [later.input - earlier.input for earlier, later in pairwise(loop)]


def _could_be_sums(loop: list[Turn]) -> bool:
    prompts_grow = all(earlier < later for earlier, later in pairwise(_prompts(loop)))
    return prompts_grow and all(earlier.output < later.output for earlier, later in pairwise(loop))


def _is_hardly_chance(loop: list[Turn]) -> bool:
    """Otherwise two tool results in a row were each just a little larger than what was added before."""
    ratios = [later / earlier for earlier, later in pairwise(_prompts(loop))]
    return any(max(pair) <= SLOW_GROWTH for pair in pairwise(ratios))
