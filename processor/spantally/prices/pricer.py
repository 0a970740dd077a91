"""Prices one call. The first of these wins: a reported cost, the user's card, a harness's own figure, the list price."""

from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from spantally.cache import Memo
from spantally.model.call import UNKNOWN, Call
from spantally.model.money import ISO_CURRENCIES
from spantally.model.record import Labels
from spantally.model.route import REPORTED, Claim, Route, Terms
from spantally.model.usage import Usage
from spantally.prices.quote import Plan, Quote
from spantally.prices.quoter import Quoter
from spantally.prices.settings import PriceSettings
from spantally.prices.stored_rates import read_rates
from spantally.prices.tariff import Line, Tariff
from spantally.problems import Cause, Problems

UNPRICED_MODEL = Cause(
    "unpriced_model",
    "Calls were counted, but their model has no price, so they add nothing to the cost.",
    "If the name stands for a listed model, add `prices: {aliases: {NAME: gpt-4o}}`. Otherwise add "
    "`prices: {cards: [{name: own, when: {model: NAME}, per_million: {input: 1, output: 4}}]}`. Then run `spantally reprice`.",
)
UNPRICED_QUANTITY = Cause(
    "unpriced_quantity",
    "Calls used something besides tokens that their model has no rate for, so their cost is too low.",
    "Add a card under `prices.cards` with that rate, such as `per_thousand: {web_searches: 10}`, and run `spantally reprice`.",
)
UNPRICED_TIER = Cause(
    "unpriced_tier",
    "Calls were served in a tier that the list has no rates for, so they have the standard price.",
    "Add a card under `prices.cards`, such as `{name: batch, when: {provider: azure, tier: batch}, discount_percent: 50}`, "
    "and run `spantally reprice`.",
)
COST_DISAGREES = Cause(
    "cost_disagrees",
    "An emitter's own cost differs from ours by more than 2%. The emitter's was counted.",
    "Compare the two with `spantally explain RUN`. If the emitter works from stale prices, add a card under `prices.cards`, "
    "which wins over its arithmetic; `discount_percent: 0` means the list price.",
)
# Emitters round their figures, often to a millionth.
ROUNDING = 1000


class KnownNames(NamedTuple):
    """The most names that can show as labels without an allow-list."""

    providers: int
    models: int
    currencies: int


def _label(route: Route) -> str:
    return f"{route.model or UNKNOWN} ({route.provider})" if route.provider else route.model or UNKNOWN


def _claimed(key: tuple[Terms, str, str, str, bool]) -> Terms:
    terms, currency, provenance, source, has_ours = key
    claimed = replace(terms, currency=currency, provenance=provenance, source=source)
    return claimed if has_ours else replace(claimed, revision="", rates="")


class Pricer:
    def __init__(self, settings: PriceSettings, problems: Problems) -> None:
        self.settings = settings
        self._problems = problems
        self._plans: Memo[Route, Plan] = Memo(lambda route: self._quoter.plan(route))
        self._claimed_terms = Memo(_claimed)
        self._currencies = ISO_CURRENCIES.union(
            [settings.currency],
            (card.currency for card in settings.cards if card.currency),
            *((rate.base, rate.quote) for rate in settings.exchange_rates),
        )
        if settings.list_file:
            self.load()

    @cached_property
    def _quoter(self) -> Quoter:
        return Quoter(self.settings)

    def load(self) -> str:
        """Loads the list prices now, rather than for the first call, and returns their revision."""
        return self.settings.catalog.revision

    def price(
        self,
        route: Route,
        usage: Usage | None,
        claim: Claim | None,
        at_ns: int,
        labels: Labels,
        failed: bool,
        kept: Terms | None = None,
    ) -> tuple[int, int | None, Terms]:
        """A call's cost in billionths, our own figure if the claim won over it, and how it was priced.

        `kept` is how the call was priced before a late record changed it. Its rates hold, even if the list has changed since.
        """
        quote = self.quote(route, at_ns, labels)
        if kept is not None and kept.rates and kept.revision != quote.terms.revision:
            quote = self._quoter.kept_quotes[self._plan(route, labels), quote, kept]
        tariff = quote.tariff
        if tariff is None or usage is None or (ours := tariff.cost(usage)) is None:
            if claim is not None:
                return claim.amount, None, self._terms_of(claim, quote, False)
            if usage is None:
                return 0, None, quote.refused if failed else quote.unpriced
            self._problems.note(UNPRICED_MODEL, detail=_label(route))
            return 0, None, quote.unpriced

        if claim is None or (quote.has_card and claim.provenance != REPORTED):
            if usage.details is not None:
                for name in tariff.unrated(usage.details):
                    self._problems.note(UNPRICED_QUANTITY, detail=f"{name} of {_label(route)}")
            if quote.unlisted_tier is not None:
                self._problems.note(UNPRICED_TIER, detail=f"{quote.unlisted_tier} of {_label(route)}")
            return ours, None, quote.terms

        if claim.currency != tariff.currency:
            return claim.amount, None, self._terms_of(claim, quote, False)
        if abs(claim.amount - ours) > ours // 50 + ROUNDING:
            self._problems.note(COST_DISAGREES, claim.source, route.model or UNKNOWN)
        return claim.amount, ours, self._terms_of(claim, quote, True)

    def quote(self, route: Route, at_ns: int, labels: Labels) -> Quote:
        """The prices that hold for a call. Its `terms` name their source, revision and currency."""
        plan = self._plan(route, labels)
        quote = plan.latest
        if quote is None or not quote.since <= at_ns < quote.until:
            quote = plan.latest = self._quoter.quote(plan, at_ns)
        return quote

    def _plan(self, route: Route, labels: Labels) -> Plan:
        plan = self._plans[route]
        if plan.dimensions:
            plan = self._quoter.narrowed[plan, tuple(map(labels.get, plan.dimensions))]
        return plan

    def _terms_of(self, claim: Claim, quote: Quote, has_ours: bool) -> Terms:
        return self._claimed_terms[quote.terms, claim.currency, claim.provenance, claim.source, has_ours]

    def explain(self, call: Call, *, listed: bool = False) -> list[Line]:
        """Our own figure for a call, or with `listed` its list price, in disjoint parts. Empty when there is none.

        It comes from the call's stored rates, and from today's settings for a call that has none.
        """
        tariff = self._tariff_of(call, listed)
        return tariff.lines(call.usage) if tariff and call.usage else []

    def list_cost(self, call: Call) -> int | None:
        """In billionths of a US dollar; None when the call has no list price."""
        tariff = self._tariff_of(call, listed=True)
        return tariff.cost(call.usage) if tariff and call.usage else None

    def _tariff_of(self, call: Call, listed: bool) -> Tariff | None:
        if call.terms.rates:
            stored = read_rates(call.terms.rates)
            return stored.listed if listed else stored.ours
        quote = self.quote(call.terms.route, call.at, call.labels)
        return quote.listed if listed else quote.tariff

    def canonical(self, route: Route) -> tuple[str | None, str | None]:
        """The provider's and the model's names, each None unless the list or the config knows it."""
        named = self._plans[route].named
        return named.provider, named.model

    def knows(self, provider: str | None, model: str) -> bool:
        return self._plans[Route(provider, model)].named.model is not None

    def known_currency(self, code: str) -> bool:
        return code in self._currencies

    def known_names(self) -> KnownNames:
        catalog, namer = self.settings.catalog, self._quoter.namer
        models = {model for _, model in catalog.model_names} | set(namer.own_models.values())
        return KnownNames(len(catalog.provider_names | namer.own_providers), len(models), len(self._currencies))
