"""The labels of a call's series. Their values are bounded by configuration, whatever the telemetry says."""

from collections.abc import Mapping, Sequence
from typing import Final

from spantally.model.call import UNKNOWN
from spantally.model.record import Labels
from spantally.model.route import Route, Terms
from spantally.prices import Pricer

OTHER: Final = "other"
ALWAYS: Final = ("tenant", "agent", "task_class")
OF_TERMS: Final = ("provider", "model", "outcome", "estimated", "provenance", "currency")


class SeriesLabels:
    def __init__(self, allow: Mapping[str, Sequence[str]], pricer: Pricer) -> None:
        self._pricer = pricer
        self.dimensions = tuple(dict.fromkeys([*ALWAYS, *(name for name in allow if name not in OF_TERMS)]))
        self.names = (*self.dimensions, *OF_TERMS)
        self._allowed = {name: frozenset(allow.get(name, ())) for name in self.names}

    def shown(self, name: str, value: str | None) -> str:
        return UNKNOWN if value is None or value == UNKNOWN else value if value in self._allowed[name] else OTHER

    def of_terms(self, terms: Terms, failed: bool) -> tuple[str, ...]:
        return (
            terms.provider or self.shown("provider", terms.route.provider),
            terms.model or self.shown("model", terms.route.model),
            "error" if failed else "ok",
            "true" if terms.estimated else "false",
            terms.provenance,
            self.currency(terms.currency),
        )

    def currency(self, code: str) -> str:
        return code if self._pricer.known_currency(code) else self.shown("currency", code)

    def model(self, name: str | None) -> str:
        return self._pricer.canonical(Route(answered=name))[1] or self.shown("model", name)

    def can_produce(self, labels: Labels) -> bool:
        """Whether a series that an earlier config made could be made by this one."""
        return (
            labels.keys() == set(self.names)
            and all(labels[name] in (OTHER, self.shown(name, labels[name])) for name in self.dimensions)
            and (labels["model"] in (OTHER, self.shown("model", labels["model"])) or self._knows(labels))
        )

    def _knows(self, labels: Labels) -> bool:
        return self._pricer.knows(labels["provider"], labels["model"]) or self._pricer.knows(None, labels["model"])

    def choices(self) -> dict[str, int]:
        """How many values each label can take, for one model at one kind of price."""
        return {name: len(self._allowed[name] | {OTHER, UNKNOWN}) for name in self.dimensions} | {"outcome": 2}
