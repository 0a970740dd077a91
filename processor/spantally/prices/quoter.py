"""Decides, once for each route and period, everything about a price except the counts."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta

from msgspec.structs import replace

from spantally.cache import Memo
from spantally.model.call import UNKNOWN
from spantally.model.money import NANOS, exact
from spantally.model.route import CATALOG, UNPRICED, Route, Terms
from spantally.prices import cards
from spantally.prices.model_names import Named, Namer
from spantally.prices.patterns import literals, matches
from spantally.prices.quote import Plan, Quote
from spantally.prices.settings import LIST_CURRENCY, ROUTE_KEYS, Card, PriceSettings, When
from spantally.prices.stored_rates import StoredRates, read_rates, write_rates
from spantally.prices.tariff import Steps, Tariff

LIST_SOURCE = "genai-prices"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Beyond any time in OTLP, where times are 64 bits.
FOREVER = 1 << 65
# Tiers and speeds that cost something else than the standard one.
SPECIAL = frozenset({"batch", "flex", "priority", "fast", "ultrafast"})


def _nanos(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(seconds=1) * NANOS


def _moment(nanos: int) -> datetime:
    return EPOCH + timedelta(seconds=nanos // NANOS)


def _within(since: int, until: int) -> int:
    return since if since > -FOREVER else min(0, until - 1)


def _offer(plan: Plan) -> object:
    """All that picks a list price, whatever its spelling."""
    route = plan.route
    return plan.named.provider, plan.named.model, _tier(route), route.speed, route.region, route.unlisted


def _tier(route: Route) -> str | None:
    # Vertex AI says ON_DEMAND_FLEX and ON_DEMAND_PRIORITY.
    return route.tier.lower().removeprefix("on_demand_") if route.tier else None


class Quoter:
    def __init__(self, settings: PriceSettings) -> None:
        self.namer = Namer(settings)
        self._settings = settings
        self._catalog = settings.catalog
        self._rules = settings.rules
        self.narrowed = Memo(self._narrow)
        self._plans_by_rules: Memo[tuple[Plan, tuple[int, ...]], Plan] = Memo(
            lambda key: Plan(key[0].route, key[0].named, key[1])
        )
        self._quotes = Memo(self._quote)
        self.kept_quotes = Memo(self._kept_quote)

    def plan(self, route: Route) -> Plan:
        named = self.namer.name(route)
        rules = tuple(index for index, rule in enumerate(self._rules) if self._fits(rule.when, route, named))
        dimensions = {key for index in rules for key in self._rules[index].when} - ROUTE_KEYS
        return Plan(route, named, rules, tuple(dimensions))

    def quote(self, plan: Plan, at: int) -> Quote:
        days = [day for card in self._cards(plan) for day in (card.since, card.until) if day]
        changes = [datetime.combine(day, time(), UTC) for day in days]
        if plan.named.listing:
            changes += plan.named.listing.changes(_moment(at).date())
        edges = list(map(_nanos, changes))
        since = max((edge for edge in edges if edge <= at), default=-FOREVER)
        until = min((edge for edge in edges if edge > at), default=FOREVER)
        return self._quotes[plan, since, until]

    def _fits(self, when: When, route: Route, named: Named) -> bool:
        values: dict[str, Iterable[str | None]] = {
            "provider": [named.provider or route.provider],
            "model": named.spellings or [None],
            "requested_model": [route.requested],
            "server": [route.server],
            "tier": [_tier(route)],
            "speed": [route.speed],
        }
        return all(
            matches(patterns, [value or UNKNOWN for value in values[key]])
            or (key == "provider" and named.provider and named.provider in map(self.namer.provider, literals(patterns)))
            for key, patterns in when.items()
            if key in ROUTE_KEYS
        )

    def _narrow(self, key: tuple[Plan, tuple[str | None, ...]]) -> Plan:
        """The plan for calls with these values of its dimensions."""
        plan, values = key
        labels = dict(zip(plan.dimensions, values, strict=True))

        def holds(index: int) -> bool:
            when = self._rules[index].when
            return all(matches(when[name], [labels[name] or UNKNOWN]) for name in when if name in labels)

        return self._plans_by_rules[plan, tuple(filter(holds, plan.rules))]

    def _cards(self, plan: Plan) -> list[Card]:
        return [rule for index in plan.rules if isinstance(rule := self._rules[index], Card)]

    def _quote(self, key: tuple[Plan, int, int]) -> Quote:
        plan, since, until = key
        route, named, catalog = plan.route, plan.named, self._catalog
        when = _moment(_within(since, until))
        tier, speed = _tier(route), route.speed and route.speed.lower()
        steps: Steps = {0: {}}
        standard = steps
        if named.listing and not route.unlisted:
            steps, standard = catalog.steps(named.listing, when, tier, speed), catalog.steps(named.listing, when)
        tariff = listed = Tariff(steps, LIST_CURRENCY) if steps[0] else None
        source, revision = (LIST_SOURCE, catalog.revision) if listed else ("", "")

        card = self._card(plan, when.date(), listed is not None)
        if card:
            tariff = self._card_tariff(card, steps, steps if card.when.keys() & {"tier", "speed"} else standard)
            source, revision = card.name, " + ".join(filter(None, [cards.revision(card, tariff.currency), revision]))

        marked = len(self._cards(plan)) < len(plan.rules)
        estimated = marked or named.self_hosted or route.guessed or route.unlisted
        currency = tariff.currency if tariff else self._settings.currency
        rates = write_rates(StoredRates(tariff, listed, card is not None)) if tariff else ""
        special = next((name for name in (tier, speed) if name in SPECIAL), None)
        return Quote(
            since,
            until,
            tariff,
            listed,
            has_card=card is not None,
            terms=Terms(route, named.provider, named.model, currency, CATALOG, source, revision, estimated, rates),
            unpriced=Terms(route, named.provider, named.model, self._settings.currency, UNPRICED, "", "", True),
            refused=Terms(route, named.provider, named.model, currency, CATALOG, source, revision, False, rates),
            unlisted_tier=special if listed and not card and steps == standard else None,
        )

    def _kept_quote(self, key: tuple[Plan, Quote, Terms]) -> Quote:
        """The quote with a call's stored rates, where only the list has changed since. Otherwise it is today's."""
        plan, quote, kept = key
        stored = read_rates(kept.rates)
        if kept.route != plan.route and (plan.named.listing is None or _offer(plan) != _offer(self.plan(kept.route))):
            return quote
        day = _moment(_within(quote.since, quote.until)).date()
        card = self._card(plan, day, stored.listed is not None)
        card_revision = cards.revision(card, stored.ours.currency) if card else ""
        if stored.has_card != (card is not None) or not kept.revision.startswith(card_revision):
            return quote
        terms = replace(
            quote.terms,
            provider=kept.provider,
            model=kept.model,
            family=kept.family,
            currency=stored.ours.currency,
            source=card.name if card else LIST_SOURCE,
            revision=kept.revision,
            rates=kept.rates,
        )
        refused = replace(terms, estimated=False)
        return Quote(quote.since, quote.until, stored.ours, stored.listed, stored.has_card, terms, quote.unpriced, refused, None)

    def _card(self, plan: Plan, day: date, listed: bool) -> Card | None:
        """The card that sets the price. A discount needs a list price to be taken off."""
        return next((card for card in cards.in_order(self._cards(plan), day) if listed or card.discount_percent is None), None)

    def _card_tariff(self, card: Card, listed: Steps, standard: Steps) -> Tariff:
        if card.discount_percent is not None:
            return Tariff(cards.discounted(listed, exact(card.discount_percent)), LIST_CURRENCY)
        currency = card.currency or self._settings.currency
        return Tariff(cards.negotiated(card, listed, standard[0], currency == LIST_CURRENCY), currency)
