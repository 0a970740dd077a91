"""Whether a fixed cost or a selling price holds for calls with certain labels."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache

from spantally.model.route import Route
from spantally.prices import Pricer
from spantally.prices.patterns import literals, matches
from spantally_collector.config.statements import CallRule


def dimensions_in(rules: Iterable[CallRule]) -> list[str]:
    """The labels that `Condition` needs."""
    names = {name for rule in rules for name in rule.when}
    return sorted(names | {"canonical_model"} if "model" in names else names)


class Condition:
    """As on a price card, `*` is any text, case is ignored, and a provider or a model may go by another of its names."""

    def __init__(self, rule: CallRule, pricer: Pricer) -> None:
        self._rule = rule
        self._patterns = {name: [given] if isinstance(given, str) else list(given) for name, given in rule.when.items()}
        if providers := self._patterns.get("provider"):
            providers += [known for name in literals(providers) if (known := pricer.canonical(Route(name))[0])]
        self.allows = cache(self._allows)
        self._names = dimensions_in([rule])
        self._holds = cache(self._holds_for)

    def _allows(self, dimension: str, value: str) -> bool:
        return dimension not in self._patterns or matches(self._patterns[dimension], [value])

    def holds(self, labels: Mapping[str, str], day: date) -> bool:
        return self._holds(day, *[labels[name] for name in self._names])

    def _holds_for(self, day: date, *values: str) -> bool:
        labels = dict(zip(self._names, values, strict=True))
        return self._rule.holds_on(day) and all(
            self.allows(name, labels[name]) or (name == "model" and self.allows(name, labels["canonical_model"]))
            for name in self._patterns
        )
