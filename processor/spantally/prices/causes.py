"""The problems of pricing, and the details that they are noted with. advice.py reads those details back."""

import re
from fractions import Fraction
from functools import cache
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.route import Route
from spantally.prices.model_names import Named
from spantally.prices.modifiers import RESIDENCY, TIER
from spantally.prices.quote import MissingRate
from spantally.prices.settings import LIST_CURRENCY
from spantally.prices.tariff import Tariff
from spantally.prices.units import all_units
from spantally.problems import Cause

UNPRICED_MODEL: Final = Cause(
    "unpriced_model",
    "Calls were counted, but their model has no price, so they add nothing to the cost.",
    "For a new model, run `spantally prices update`. If the name stands for a listed model, add "
    "`prices: {aliases: {NAME: gpt-4o}}`. Otherwise add a card with its rates. Then run `spantally reprice`.",
)
UNPRICED_QUANTITY: Final = Cause(
    "unpriced_quantity",
    "Calls used something besides tokens that their model has no rate for, so their cost is too low.",
    "Add that rate under `prices.extra_rates`, or to the model's card if that is not in dollars. Then run `spantally reprice`.",
)
UNPRICED_TIER: Final = Cause(
    "unpriced_tier",
    "Calls were served in a tier that has no known rates, so they have the standard price.",
    "Add the tier's multiplier under `prices.extra_rates`, such as 0.5 for half the price. Then run `spantally reprice`.",
)
UNPRICED_MODIFIER: Final = Cause(
    "unpriced_modifier",
    "Calls had a speed, a data residency or a model variant that has no known rates, so they have the standard price.",
    "Add its multiplier under `prices.extra_rates`: 1.1 for a premium of 10%, or 1 for none. Then run `spantally reprice`.",
)
COST_DISAGREES: Final = Cause(
    "cost_disagrees",
    "An emitter's own cost differs from ours by more than 2%. The emitter's was counted.",
    "Compare the two with `spantally explain RUN`. If the emitter works from stale prices, add a card under `prices.cards`, "
    "which wins over its arithmetic; `discount_percent: 0` means the list price.",
)

OWN_CONNECTION: Final = ", own connection"
_DETAIL: Final = re.compile(
    rf"(?:(?P<what>(?:[a-z]+ )?[a-z0-9_:.-]+) of )?(?P<model>.+?)(?: \((?P<provider>[^()]*?)(?P<unlisted>{OWN_CONNECTION})?\))?"
)
# In US dollars for as many as each unit is quoted for. They only say what a missing rate may be worth.
TYPICAL_RATES: Final = {
    "input_tokens": "1", "cache_read_tokens": "0.1", "output_tokens": "4", "input_characters": "15", "audio_seconds": "0.36",
    "output_images": "40", "input_document_pages": "2", "web_searches": "10", "social_searches": "5", "storage_searches": "2.5",
    "rerank_searches": "2", "code_executions": "5",
}  # fmt: skip


class Detail(NamedTuple):
    """Such as `batch of gpt-5 (databricks)`, `residency eu of claude-opus-5 (anthropic)` or `tuned-7 (acme)`."""

    what: str | None  # a tier, a unit, or another modifier and its value
    route: Route


def subject_of(route: Route, named: Named) -> str:
    model = named.model or route.model or UNKNOWN
    provider = (named.provider or route.provider or "") + (OWN_CONNECTION if route.unlisted else "")
    return f"{model} ({provider})" if provider else model


def missing_rate(modifier: str, value: str, subject: str) -> MissingRate:
    if modifier == TIER:
        return MissingRate(UNPRICED_TIER, f"{value} of {subject}", 50 if value in ("batch", "flex") else 100)
    return MissingRate(UNPRICED_MODIFIER, f"{modifier} {value} of {subject}", 10 if modifier == RESIDENCY else 100)


def read_detail(text: str) -> Detail | None:
    found = _DETAIL.fullmatch(text)
    if found is None:
        return None
    model = None if found["model"] == UNKNOWN else found["model"]
    server = "server.invalid" if found["provider"] == UNKNOWN else None  # the call went to a host that nobody knows
    return Detail(found["what"], Route(found["provider"] or None, model, server=server, unlisted=bool(found["unlisted"])))


@cache
def typical_tariff() -> Tariff:
    return Tariff({0: {name: Fraction(rate) / all_units()[name].per for name, rate in TYPICAL_RATES.items()}}, LIST_CURRENCY)
