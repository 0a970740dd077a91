"""Prices one call. The first of these wins: a reported cost, the user's card, a harness's own figure, the list price."""

from typing import Final, final

from msgspec.structs import replace

from spantally.cache import Memo
from spantally.model.call import UNKNOWN, Call
from spantally.model.money import ISO_CURRENCIES
from spantally.model.record import Labels
from spantally.model.route import REPORTED, Claim, Route, Terms
from spantally.model.usage import Usage
from spantally.prices.causes import COST_DISAGREES, UNPRICED_MODEL, UNPRICED_QUANTITY, typical_tariff
from spantally.prices.model_names import Named
from spantally.prices.planner import Planner
from spantally.prices.quote import Plan, Quote
from spantally.prices.quoter import Quoter, with_kept_rates
from spantally.prices.settings import LIST_CURRENCY, PriceSettings
from spantally.prices.stored_rates import read_rates
from spantally.prices.tariff import Line, Tariff
from spantally.problems import Problems

# Emitters round their figures, often to a millionth.
ROUNDING: Final = 1000


def _claimed(key: tuple[Terms, str, str, str, bool]) -> Terms:
    terms, currency, provenance, source, has_ours = key
    claimed = replace(terms, currency=currency, provenance=provenance, source=source)
    return claimed if has_ours else replace(claimed, revision="", rates="")


@final
class Pricer:
    """The price list is loaded for the first call, unless it is a file: then a bad one raises ValueError at once."""

    def __init__(self, settings: PriceSettings, problems: Problems) -> None:
        self.settings = settings
        self._problems = problems
        self._planner: Planner | None = None
        self._latest_plan: Plan | None = None
        self._quoter: Quoter | None = None
        self._claimed_terms = Memo(_claimed)
        self._currencies = ISO_CURRENCIES.union(
            [settings.currency],
            [card.currency for card in settings.cards if card.currency],
            [code for rate in settings.exchange_rates for code in (rate.base, rate.quote)],
        )
        if settings.list_file:
            self.load()

    def load(self) -> str:
        """Loads the list prices now, and returns their revision."""
        return self.settings.catalog.revision

    def warm_up(self) -> None:
        """Loads the tables and compiles the hosts' patterns, which a service would otherwise do with senders waiting."""
        self.named(Route(answered=UNKNOWN, server="unknown.invalid"))

    @property
    def planner(self) -> Planner:
        if self._planner is None:
            self._planner = Planner(self.settings)
        return self._planner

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
        if kept is not None and kept.rates and kept.revision != quote.terms.revision and self._buys_the_same(route, kept.route):
            quote = with_kept_rates(quote, self._narrowed(self.planner.plan_as_stored(route, kept), labels), kept)
        tariff = quote.tariff
        if tariff is None or usage is None or (ours := tariff.cost(usage)) is None:
            if claim is not None:
                return claim.amount, None, self._terms_of(claim, quote, False)
            if usage is None:
                return 0, None, quote.refused if failed else quote.unpriced
            self._note_unpriced(quote, usage)
            return 0, None, quote.unpriced

        if claim is None or (quote.has_card and claim.provenance != REPORTED):
            if usage.details is not None or quote.missing:
                self._note_missing_rates(quote, tariff, usage, ours)
            return ours, None, quote.terms

        if claim.currency != tariff.currency:
            return claim.amount, None, self._terms_of(claim, quote, False)
        difference = abs(claim.amount - ours)
        if difference > ours // 50 + ROUNDING:
            worth = difference if claim.currency == LIST_CURRENCY else 0
            self._problems.note(COST_DISAGREES, claim.source, route.model or UNKNOWN, worth=worth)
        return claim.amount, ours, self._terms_of(claim, quote, True)

    def quote(self, route: Route, at_ns: int, labels: Labels) -> Quote:
        """The prices that hold for a call. Its `terms` name their source, revision and currency."""
        plan = self._latest_plan
        if plan is None or plan.route is not route:
            plan = self._latest_plan = self.planner.plans[route]
        if plan.dimensions:
            plan = self._narrowed(plan, labels)
        quote = plan.latest
        if quote is None or not quote.since <= at_ns < quote.until:
            if self._quoter is None:
                self._quoter = Quoter(self.settings)
            quote = plan.latest = self._quoter.quote(plan, at_ns)
        return quote

    def _narrowed(self, plan: Plan, labels: Labels) -> Plan:
        return self.planner.narrowed[plan, tuple([labels.get(name) for name in plan.dimensions])]

    def _buys_the_same(self, route: Route, other: Route) -> bool:
        """Whether two routes differ at most in spelling, as when a late view adds a model's date."""
        if route == other:
            return True
        one, two = self.named(route), self.named(other)
        is_one_model = one.model is not None and one.model == two.model and one.provider == two.provider
        return is_one_model and one.modifiers == two.modifiers and route.unlisted == other.unlisted

    def _terms_of(self, claim: Claim, quote: Quote, has_ours: bool) -> Terms:
        return self._claimed_terms[quote.terms, claim.currency, claim.provenance, claim.source, has_ours]

    def _note_unpriced(self, quote: Quote, usage: Usage) -> None:
        detail = quote.subject
        if usage.details and not usage.total:  # its advice must ask for the rate of another unit
            detail = f"{min(usage.details)} of {detail}"
        worth = 0 if quote.terms.estimated else typical_tariff().cost(usage) or 0
        self._problems.note(UNPRICED_MODEL, detail=detail, worth=worth)

    def _note_missing_rates(self, quote: Quote, tariff: Tariff, usage: Usage, cost: int) -> None:
        for name, count in tariff.unrated(usage).items():
            worth = typical_tariff().cost(Usage(details={name: count})) or 0
            self._problems.note(UNPRICED_QUANTITY, detail=f"{name} of {quote.subject}", worth=worth)
        for missing in quote.missing:
            dollars = cost if tariff.currency == LIST_CURRENCY else (quote.listed or typical_tariff()).cost(usage) or 0
            self._problems.note(missing.cause, detail=missing.detail, worth=dollars * missing.percent // 100)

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

    def named(self, route: Route) -> Named:
        return self.planner.plans[route].named

    def canonical(self, route: Route) -> tuple[str | None, str | None]:
        """The provider's and the model's names, each None unless the list or the config knows it."""
        named = self.named(route)
        return named.provider, named.model

    def knows(self, provider: str | None, model: str) -> bool:
        return self.named(Route(provider, model)).model is not None

    def known_currency(self, code: str) -> bool:
        return code in self._currencies
