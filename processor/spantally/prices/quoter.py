"""Decides, once for each route and period, everything about a price except the counts."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Final

from msgspec.structs import replace

from spantally.cache import Memo
from spantally.model.money import NANOS, exact
from spantally.model.route import CATALOG, UNPRICED, Terms
from spantally.prices import cards
from spantally.prices.causes import missing_rate, subject_of
from spantally.prices.list_prices import ListPrice, completed, list_price
from spantally.prices.quote import Plan, Quote
from spantally.prices.settings import LIST_CURRENCY, Card, Estimate, ExtraRate, PriceSettings
from spantally.prices.stored_rates import StoredRates, read_rates, write_rates
from spantally.prices.tariff import Steps, Tariff

LIST_SOURCE: Final = "genai-prices"
EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
# Beyond any time in OTLP, where times are 64 bits.
FOREVER: Final = 1 << 65


def nanos_of(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(seconds=1) * NANOS


def _moment(nanos: int) -> datetime:
    return EPOCH + timedelta(seconds=nanos // NANOS)


def _moment_within(since: int, until: int) -> datetime:
    return _moment(since if since > -FOREVER else min(0, until - 1))


def _card(plan: Plan, day: date, is_listed: bool) -> Card | None:
    """The card that sets the price. A discount needs a list price to be taken off."""
    ranked = cards.in_order([rule for rule in plan.rules if isinstance(rule, Card)], day)
    return next((card for card in ranked if is_listed or card.discount_percent is None), None)


class Quoter:
    def __init__(self, settings: PriceSettings) -> None:
        self._currency = settings.currency
        self._catalog = settings.catalog
        self._quotes = Memo(self._quote)

    def quote(self, plan: Plan, at: int) -> Quote:
        days = [day for rule in plan.rules if not isinstance(rule, Estimate) for day in (rule.since, rule.until) if day]
        changes = [datetime.combine(day, time(), UTC) for day in days]
        if plan.named.listing:
            changes += plan.named.listing.changes(_moment(at).date())
        edges = list(map(nanos_of, changes))
        since = max((edge for edge in edges if edge <= at), default=-FOREVER)
        until = min((edge for edge in edges if edge > at), default=FOREVER)
        return self._quotes[plan, since, until]

    def _quote(self, key: tuple[Plan, int, int]) -> Quote:
        plan, since, until = key
        route, named, when = plan.route, plan.named, _moment_within(since, until)
        extras = [rule for rule in plan.rules if isinstance(rule, ExtraRate)]
        if route.unlisted:
            price = list_price(
                named._replace(listing=None), [extra for extra in extras if not extra.per_million], self._catalog, when
            )
        else:
            price = list_price(named, extras, self._catalog, when)
        min_seconds = named.seller.min_seconds if named.seller else 0

        tariff = listed = None
        source, revisions, missing = "", [], price.missing
        if price.standard[0]:
            tariff = listed = Tariff(
                completed(price.served.steps, price.gaps, list(price.multipliers.values())), LIST_CURRENCY, min_seconds
            )
            source, revisions = LIST_SOURCE, [self._catalog.revision]
        if card := _card(plan, when.date(), listed is not None):
            currency = LIST_CURRENCY if card.discount_percent is not None else card.currency or self._currency
            tariff = Tariff(_card_steps(card, price, currency), currency, min_seconds)
            source, revisions = card.name, [cards.revision(card, currency), *revisions]
            missing = [modifier for modifier in missing if modifier not in card.modifiers]
        if tariff and extras:
            revisions.append(cards.extra_revision(extras))

        is_marked = any(isinstance(rule, Estimate) for rule in plan.rules)
        terms = Terms(
            route=route,
            provider=named.provider,
            model=named.model,
            currency=tariff.currency if tariff else self._currency,
            provenance=CATALOG,
            source=source,
            revision=" + ".join(revisions),
            estimated=is_marked or named.estimated or route.guessed or route.unlisted,
            rates=write_rates(StoredRates(tariff, listed, card is not None)) if tariff else "",
            family=named.family,
        )
        unpriced = replace(terms, currency=self._currency, provenance=UNPRICED, source="", revision="", estimated=True, rates="")
        subject = subject_of(route, named)
        # What costs nothing, or is served by oneself, has no surcharge to miss.
        is_billed = 0 not in price.multipliers.values() and not (named.seller and named.seller.kind == "self-hosted")
        notes = tuple(missing_rate(modifier, named.modifiers[modifier], subject) for modifier in missing if is_billed)
        return Quote(
            since, until, tariff, listed, card is not None, terms, unpriced, replace(terms, estimated=False), subject, notes
        )


def _card_steps(card: Card, price: ListPrice, currency: str) -> Steps:
    """A card that names a modifier gives the whole price for it, so no multiplier is applied again."""
    in_list_currency = currency == LIST_CURRENCY
    gaps = price.gaps if in_list_currency else {}
    multipliers = [multiplier for modifier, multiplier in price.multipliers.items() if modifier not in card.modifiers]
    is_for_the_tier = not card.modifiers.isdisjoint(price.served.modifiers)
    if card.discount_percent is not None:
        listed = price.standard if is_for_the_tier and price.served.is_inferred else price.served.steps
        return cards.discounted(completed(listed, gaps, multipliers), exact(card.discount_percent))
    replaced = price.served.steps if is_for_the_tier else price.standard
    return completed(cards.negotiated(card, price.served.steps, replaced[0], in_list_currency), gaps, multipliers)


def with_kept_rates(quote: Quote, plan: Plan, kept: Terms) -> Quote:
    """The quote with a call's stored rates, unless another card now holds for the call."""
    stored = read_rates(kept.rates)
    card = _card(plan, _moment_within(quote.since, quote.until).date(), stored.listed is not None)
    card_revision = cards.revision(card, stored.ours.currency) if card else ""
    if stored.has_card != (card is not None) or not kept.revision.startswith(card_revision):
        return quote
    terms = replace(
        kept,
        route=plan.route,
        currency=stored.ours.currency,
        provenance=CATALOG,
        source=card.name if card else LIST_SOURCE,
        estimated=quote.terms.estimated,
    )
    refused = replace(terms, estimated=False)
    return Quote(
        quote.since, quote.until, stored.ours, stored.listed, stored.has_card, terms, quote.unpriced, refused, quote.subject, ()
    )
