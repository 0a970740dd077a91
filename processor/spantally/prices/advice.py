"""For a problem of pricing: the config that would fix it, and whether the config has.

Both take the problem as `status` holds it: the name of its cause, its detail, and when it was last seen in Unix nanoseconds.
"""

from dataclasses import fields, replace
from itertools import count
from typing import Any, Final

import msgspec

from spantally.model.call import UNKNOWN
from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices.causes import UNPRICED_MODEL, UNPRICED_MODIFIER, UNPRICED_QUANTITY, UNPRICED_TIER, Detail, read_detail
from spantally.prices.modifiers import MODIFIERS, TIER
from spantally.prices.pricer import Pricer
from spantally.prices.quoter import Quoter
from spantally.prices.sellers import GEMINI_API
from spantally.prices.settings import Card, ExtraRate, PriceSettings, RequestRates
from spantally.problems import Problems

# What the user must replace with a number.
PLACEHOLDER: Final = "RATE"
FIXABLE: Final = frozenset(cause.name for cause in (UNPRICED_MODEL, UNPRICED_QUANTITY, UNPRICED_TIER, UNPRICED_MODIFIER))

Entry = dict[str, Any]


def is_fixed(cause: str, detail: str, at_ns: int, pricer: Pricer) -> bool:
    """Whether such a call would now be priced in full. A rule that depends on a call's labels or server does not count."""
    found = read_detail(detail)
    if cause not in FIXABLE or found is None:
        return False
    if modifier := _modifier(cause, found):
        plan = pricer.planner.plan_with_modifier(found.route, *modifier)
        plan = pricer.planner.narrowed[plan, (None,) * len(plan.dimensions)]
        return not Quoter(pricer.settings).quote(plan, at_ns).missing
    tariff = pricer.quote(found.route, at_ns, {}).tariff
    usage = Usage(details={found.what: 1}) if found.what else Usage(1, 1)
    return tariff is not None and tariff.cost(usage) is not None and not tariff.unrated(usage)


def draft_fix(cause: str, detail: str, at_ns: int, pricer: Pricer) -> dict[str, dict[str, list[Entry]]] | None:
    """One entry to add to a list under `prices`, such as `{"prices": {"cards": [...]}}`. It prices only the calls in question.

    None if no such entry would help.
    """
    found = read_detail(detail)
    if cause not in FIXABLE or found is None or found.route.unlisted or not found.route.model or "*" in found.route.model:
        return None
    when = {"provider": _provider_pattern(found.route, pricer), "model": found.route.model}
    entry: Entry
    if modifier := _modifier(cause, found):
        section, entry = "extra_rates", {"when": when | dict([modifier]), "multiplier": PLACEHOLDER}
    elif not (rates := _rates(found.what)):
        return None
    elif cause == UNPRICED_MODEL.name and pricer.named(found.route).listing is None:
        section, entry = "cards", {"name": _unused_name(found.route.model, pricer.settings), "when": when, **rates}
    else:  # a card would displace the user's discount
        section, entry = "extra_rates", {"when": when, **rates}
    tried = Pricer(_with_entry(pricer.settings, section, entry), Problems())
    return {"prices": {section: [entry]}} if is_fixed(cause, detail, at_ns, tried) else None


def _modifier(cause: str, found: Detail) -> tuple[str, str] | None:
    if cause == UNPRICED_TIER.name and found.what:
        return TIER, found.what
    key, _, value = (found.what or "").partition(" ")
    return (key, value) if cause == UNPRICED_MODIFIER.name and key in MODIFIERS else None


def _provider_pattern(route: Route, pricer: Pricer) -> str:
    if route.provider in (None, UNKNOWN):
        return UNKNOWN
    seller = pricer.planner.namer.sellers.named(route.provider.lower())
    if seller is None:  # spelled in full, it would become the provider of every model that passes through it
        return f"{route.provider}*"
    return "gemini" if seller.name == GEMINI_API else seller.name  # `google` would cover Vertex AI too


def _rates(unit: str | None) -> Entry:
    if unit is None or unit.endswith("_tokens"):
        return {"per_million": {"input": PLACEHOLDER, "output": PLACEHOLDER}}
    if unit.endswith("_seconds"):
        return {"per_minute": {"audio": PLACEHOLDER}}
    return {"per_thousand": {unit: PLACEHOLDER}} if unit in [rate.name for rate in fields(RequestRates)] else {}


def _unused_name(model: str, settings: PriceSettings) -> str:
    taken = {card.name for card in settings.cards}
    return next(name for number in count(1) if (name := model if number == 1 else f"{model}-{number}") not in taken)


def _with_entry(settings: PriceSettings, section: str, entry: Entry) -> PriceSettings:
    filled = {key: _filled(value) if key.startswith(("per_", "multiplier")) else value for key, value in entry.items()}
    if section == "cards":
        return replace(settings, cards=[*settings.cards, msgspec.convert(filled, Card)])
    return replace(settings, extra_rates=[*settings.extra_rates, msgspec.convert(filled, ExtraRate)])


def _filled(value: object) -> object:
    return dict.fromkeys(value, 1) if isinstance(value, dict) else 1
