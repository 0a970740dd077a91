"""Which of the user's rules hold for a call, and the rates that a card gives it."""

import hashlib
from collections.abc import Iterable
from datetime import date
from fractions import Fraction

import msgspec

from spantally.model.money import exact
from spantally.prices.patterns import literals
from spantally.prices.settings import Card, RequestRates, TokenRates
from spantally.prices.tariff import Rates, Steps, rates_at
from spantally.prices.units import REASONING, all_units


def in_order(cards: Iterable[Card], day: date) -> list[Card]:
    """The cards in force on a day. The first has the most conditions, then the fewest `*`, then is the latest."""

    def rank(card: Card) -> tuple[int, int, date]:
        return len(card.when), sum(bool(literals(patterns)) for patterns in card.when.values()), card.since or date.min

    return sorted((card for card in cards if (card.since or date.min) <= day < (card.until or date.max)), key=rank)[::-1]


def revision(card: Card, currency: str) -> str:
    """Changes when the card's prices are edited, but not when it is given an end."""
    prices = (currency, card.per_million, card.per_thousand, card.long_context, card.discount_percent)
    return f"{card.name}@{hashlib.sha256(msgspec.json.encode(prices)).hexdigest()[:8]}"


def discounted(listed: Steps, percent: Fraction) -> Steps:
    return {above: {name: rate * (100 - percent) / 100 for name, rate in rates.items()} for above, rates in listed.items()}


def negotiated(card: Card, listed: Steps, standard: Rates, in_list_currency: bool) -> Steps:
    """A card's rates, where all that it leaves out keeps the list's proportions.

    Vendors define cache, batch and long-context rates as multiples of the standard ones, so a contract seldom spells them out.
    `listed` is what the list asks for this call's tier, and `standard` is what the card's rates take the place of.
    """
    fees = _given(card.per_thousand, 1000)
    own = _given(card.per_million, 10**6)
    if not own:
        return {0: fees}
    if card.long_context:
        above = card.long_context.above
        longer = _given(card.long_context.per_million, 10**6)
        steps = {0: _in_proportion(own, listed[0], standard), above: _in_proportion(longer, listed[0], standard)}
    else:
        steps = {above: _in_proportion(own, rates_at(listed, above + 1), standard) for above in listed}
    # What is not a part of the tokens, such as a web search, has no proportion to keep.
    others = {name: rate for name, rate in listed[0].items() if in_list_currency and not name.endswith("_tokens")}
    return {above: others | rates | fees for above, rates in steps.items()}


def _given(rates: TokenRates | RequestRates | None, per: int) -> Rates:
    given = {name: exact(rate) / per for name, rate in vars(rates).items() if rate is not None} if rates else {}
    if isinstance(rates, TokenRates):
        return {REASONING if name == "reasoning" else f"{name}_tokens": rate for name, rate in given.items()}
    return given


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
