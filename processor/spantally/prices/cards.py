"""Which of the user's cards wins, and the rates that it gives."""

import hashlib
from collections.abc import Iterable
from datetime import date
from fractions import Fraction

import msgspec

from spantally.model.money import exact
from spantally.prices.patterns import literals
from spantally.prices.settings import Card, ExtraRate, TokenRates
from spantally.prices.tariff import Rates, Steps, rates_at
from spantally.prices.units import REASONING, REQUESTS, all_units


def in_order(cards: Iterable[Card], day: date) -> list[Card]:
    """The cards in force on a day. The first has the most conditions, then the fewest `*`, then is the latest."""

    def rank(card: Card) -> tuple[int, int, date]:
        return len(card.when), sum(bool(literals(patterns)) for patterns in card.when.values()), card.since or date.min

    return sorted((card for card in cards if card.holds_on(day)), key=rank)[::-1]


def _digest(prices: object) -> str:
    return hashlib.sha256(msgspec.json.encode(prices)).hexdigest()[:8]


def revision(card: Card, currency: str) -> str:
    """Changes when the card's prices are edited, but not when it is given an end."""
    prices = (currency, card.per_million, other_rates_text(card), card.long_context, card.discount_percent)
    return f"{card.name}@{_digest(prices)}"


def other_rates_text(rule: Card | ExtraRate) -> dict[str, str] | None:
    return {name: str(rate) for name, rate in other_rates(rule).items()} or None


def extra_revision(extras: Iterable[ExtraRate]) -> str:
    prices = [(extra.since, extra.until, extra.multiplier, extra.per_million, other_rates_text(extra)) for extra in extras]
    return f"extra_rates@{_digest(prices)}"


def token_rates(given: TokenRates | None) -> Rates:
    rates = {name: exact(rate) / 10**6 for name, rate in vars(given).items() if rate is not None} if given else {}
    return {REASONING if name == "reasoning" else f"{name}_tokens": rate for name, rate in rates.items()}


def other_rates(rule: Card | ExtraRate) -> Rates:
    """Those for all but tokens."""
    rates: Rates = {}
    if rule.per_thousand:
        rates |= {name: exact(rate) / 1000 for name, rate in vars(rule.per_thousand).items() if rate is not None}
    if rule.per_minute:
        rates |= {f"{name}_seconds": exact(rate) / 60 for name, rate in vars(rule.per_minute).items() if rate is not None}
    return rates


def discounted(listed: Steps, percent: Fraction) -> Steps:
    return {above: {name: rate * (100 - percent) / 100 for name, rate in rates.items()} for above, rates in listed.items()}


def negotiated(card: Card, listed: Steps, standard: Rates, in_list_currency: bool) -> Steps:
    """A card's rates, where all that it leaves out keeps the list's proportions.

    Vendors define cache, batch and long-context rates as multiples of the standard ones, so a contract seldom spells them out.
    `listed` is what the list asks for this call's tier, and `standard` is what the card's rates take the place of.
    """
    own, others = token_rates(card.per_million), other_rates(card)
    if not own and (REQUESTS in others or not in_list_currency):  # a price for each request is the whole price
        return {0: others}
    if not own:
        steps = {
            above: {name: rate for name, rate in rates.items() if name.endswith("_tokens")} for above, rates in listed.items()
        }
    elif card.long_context:
        longer = token_rates(card.long_context.per_million)
        steps = {
            0: _in_proportion(own, listed[0], standard),
            card.long_context.above: _in_proportion(longer, listed[0], standard),
        }
    else:
        steps = {above: _in_proportion(own, rates_at(listed, above + 1), standard) for above in listed}
    # What is not a part of the tokens, such as a web search, has no proportion to keep.
    units = all_units()
    kept = {
        name: rate
        for name, rate in listed[0].items()
        if in_list_currency and not name.endswith("_tokens") and others.keys().isdisjoint(units[name].wholes)
    }
    return {above: kept | rates | others for above, rates in steps.items()}


def _in_proportion(own: Rates, listed: Rates, standard: Rates) -> Rates:
    units = all_units()

    def rate_of(rates: Rates, name: str) -> Fraction | None:
        return next((rates[key] for key in (name, *units[name].wholes) if key in rates), None)

    rates = {}
    for name in own | listed:
        if whole := next((key for key in (name, *units[name].wholes) if key in own), None):
            asked, usual = rate_of(listed, name), rate_of(standard, whole)
            rates[name] = own[whole] * asked / usual if usual and asked is not None else own[whole]
    return rates
