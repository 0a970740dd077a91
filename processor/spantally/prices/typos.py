"""Finds the names in price settings that are nearly, but not quite, ones that we know. Such a rule would match no call."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Final, NamedTuple

from spantally.prices.billed_by import split_prefix
from spantally.prices.modifiers import SPEED, TIER, VARIANT
from spantally.prices.patterns import literals
from spantally.prices.pricer import Pricer
from spantally.prices.settings import PriceSettings
from spantally.problems import Problems

USUAL_MODIFIERS: Final = {
    TIER: ("batch", "flex", "priority", "fast", "ultrafast", "default", "standard", "provisioned", "reserved", "scale"),
    SPEED: ("fast", "ultrafast", "optimized", "standard", "normal"),
    VARIANT: ("free", "online", "nitro", "floor"),
}
USUAL_PROVIDERS: Final = ("bedrock", "vertex", "gemini", "copilot", "aws.bedrock", "gcp.vertex_ai", "vertex_ai")
# Shorter names are too often alike by chance.
MIN_LENGTH: Final = 4


class Typo(NamedTuple):
    place: str  # such as cards[0].when.provider
    key: str
    given: str
    meant: str


def likely_typos(settings: PriceSettings, own_names: Mapping[str, Collection[str]]) -> list[Typo]:
    """`own_names` are the providers and models that the user vouches for."""
    # Without the user's rules, which make any name in them a known one.
    plain = Pricer(PriceSettings(list_file=settings.list_file), Problems())
    carded = {
        name.lower() for card in settings.cards if card.discount_percent is None for name in literals(card.when.get("model", []))
    }
    found = []
    for place, key, given in _names(settings, plain):
        name = given.lower()
        is_own = name in map(str.lower, own_names.get(key, ())) or (place.startswith("aliases") and name in carded)
        if not is_own and len(name) >= MIN_LENGTH and (meant := _meant(key, name, plain)):
            found.append(Typo(place, key, given, meant))
    return found


def _names(settings: PriceSettings, plain: Pricer) -> Iterator[tuple[str, str, str]]:
    for section in ("cards", "extra_rates", "estimated"):
        for index, rule in enumerate(getattr(settings, section)):
            for key, patterns in rule.when.items():
                yield from ((f"{section}[{index}].when.{key}", key, name) for name in literals(patterns))
    for alias, target in settings.aliases.items():
        seller, model = split_prefix(target.strip(), plain.planner.namer.sellers)
        if seller is None and "/" in target:
            yield f"aliases.{alias}", "provider", target.strip().partition("/")[0]
        yield f"aliases.{alias}", "model", model


def _meant(key: str, name: str, plain: Pricer) -> str | None:
    if key in USUAL_MODIFIERS:
        return _nearest(name, USUAL_MODIFIERS[key], 0.75)
    if key == "provider":
        sellers = plain.planner.namer.sellers
        return None if sellers.named(name) else _nearest(name, [*sellers.by_name, *USUAL_PROVIDERS], 0.8)
    if key == "model" and not plain.knows(None, name):
        models = {listing.model.lower() for listing in plain.settings.catalog.listings()}
        # Other digits make another version, which the list may not have yet.
        digits = re.findall(r"\d+", name)
        return _nearest(name, [model for model in models if re.findall(r"\d+", model) == digits], 0.92)
    return None


def _nearest(name: str, known: Collection[str], cutoff: float) -> str | None:
    # A known name with something added, such as vllm2, is a name of its own.
    if name in known or any(re.fullmatch(rf"{re.escape(other)}[^a-z].*", name) for other in known):
        return None
    near = get_close_matches(name, sorted(other for other in known if abs(len(other) - len(name)) <= 1), 1, cutoff)
    return near[0] if near else None
