"""The problems that today's config has not fixed, by cause, the costliest first."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Final

from spantally.model.money import from_nanos
from spantally.model.route import HARNESS, REPORTED, Claim, Route
from spantally.model.usage import Usage
from spantally.prices import Pricer
from spantally.prices.advice import draft_fix, is_fixed
from spantally.prices.causes import COST_DISAGREES
from spantally.problems import OVERFLOW
from spantally_collector.config.model import Config
from spantally_collector.query.health import Problem
from spantally_collector.query.periods import Period, timestamp
from spantally_collector.query.source import Source
from spantally_collector.reports.status.dialect_advice import DialectAdviser
from spantally_collector.reports.status.sections import Section, as_yaml

MAX_CASES: Final = 20


class Adviser:
    def __init__(self, config: Config, pricer: Pricer, source: Source, emitters_with_calls: Collection[str]) -> None:
        self._dialects = DialectAdviser(config.dialects, emitters_with_calls)
        self._pricer, self._source = pricer, source

    def is_fixed(self, problem: Problem) -> bool:
        if problem.emitter == OVERFLOW:
            return False
        if problem.cause.name == COST_DISAGREES.name:
            claim = Claim(1, "USD", HARNESS, problem.emitter)
            _, _, terms = self._pricer.price(Route(answered=problem.detail), Usage(1, 1), claim, _nanos(problem), {}, False)
            return terms.provenance != HARNESS and problem.emitter not in self._reporting_dialects
        return self._dialects.is_fixed(problem) or is_fixed(problem.cause.name, problem.detail, _nanos(problem), self._pricer)

    @cached_property
    def _reporting_dialects(self) -> set[str]:
        """A card wins over an emitter's own arithmetic, but not over what a provider reports."""
        return {part.values[0] for part in self._source.slices(["source"], [], Period()) if part.provenance == REPORTED}

    def draft(self, problem: Problem) -> Section | None:
        if problem.emitter == OVERFLOW:
            return None
        return self._dialects.draft(problem) or draft_fix(problem.cause.name, problem.detail, _nanos(problem), self._pricer)


def _nanos(problem: Problem) -> int:
    return round(problem.last_at * 1e9)


def _dollars(problems: list[Problem]) -> str:
    return f"{from_nanos(sum(problem.worth for problem in problems)):f}"


def problem_sections(problems: list[Problem], adviser: Adviser) -> list[Section]:
    """Each cause has the YAML for one case. Once that is in the config, the next case's shows."""
    by_cause: dict[str, list[Problem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: (-problem.worth, -problem.times)):
        if not adviser.is_fixed(problem):
            by_cause[problem.cause.name].append(problem)
    sections = []
    for cases in sorted(by_cause.values(), key=lambda cases: -sum(case.worth for case in cases)):
        cause, shown = cases[0].cause, cases[:MAX_CASES]
        fix = next(filter(None, map(adviser.draft, shown)), None)
        sections.append(
            {
                "cause": cause.name,
                "meaning": cause.meaning,
                "advice": cause.advice,
                "count": sum(case.times for case in cases),
                "worth_usd": _dollars(cases),
                "last_seen": timestamp(max(map(_nanos, cases))),
                "cases": [
                    {"emitter": case.emitter, "detail": case.detail, "count": case.times, "worth_usd": _dollars([case])}
                    for case in shown
                ],
                "yaml": as_yaml(fix) if fix else None,
            }
        )
    return sections
