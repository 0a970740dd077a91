"""Format 1 did not keep the settings that priced and labelled a call. Today's stand for them where they give the same."""

from msgspec.structs import replace

from spantally.accounting.engine import Engine
from spantally.cache import Memo
from spantally.model.call import Call
from spantally.model.record import Labels
from spantally.model.route import Terms


def _without_news(terms: Terms) -> Terms:
    return replace(terms, revision="", rates="", family=None)


class RevisionFinder:
    def __init__(self, engine: Engine) -> None:
        self._revisions, self._lookups, self._pricer = engine.revisions, engine.rows.lookups, engine.rules.pricer
        self._looked_up = [lookup.dimension for lookup in reversed(engine.rules.lookups) if lookup.from_dimension]
        self._comparable = Memo(_without_news)
        self._with_family = Memo[Terms, Terms](lambda terms: replace(terms, family=self._pricer.named(terms.route).family))

    def observed_labels(self, call: Call) -> Labels:
        """Its labels without those that today's lookups would give it, for a call whose records are gone."""
        labels = call.labels
        for dimension in self._looked_up:
            fewer = {name: value for name, value in labels.items() if name != dimension}
            if dimension in labels and self._lookups.apply(fewer, call.at) == call.labels:
                labels = fewer
        return labels

    def name_family(self, call: Call) -> None:
        call.terms = self._with_family[call.terms]

    def assign(self, call: Call, observed: list[Labels]) -> None:
        """`observed` are the labels that each of its views has without lookups."""
        cost, ours, terms = self._pricer.price(call.terms.route, call.usage, call.claim, call.at, call.labels, call.failed)
        if (cost, ours) == (call.cost, call.ours) and self._comparable[terms] == self._comparable[call.terms]:
            call.price_revision = self._revisions.current_prices
        self.name_family(call)
        own = {name: value for name, value in call.labels.items() if any(name in labels for labels in observed)}
        if self._lookups.apply(own, call.at) == call.labels:
            call.lookup_revision = self._revisions.current_lookups
