"""Works out what a route means: its seller, its model in the price list, and the modifiers of its price."""

from typing import TYPE_CHECKING, NamedTuple

from spantally.model.route import Route
from spantally.prices import modifiers
from spantally.prices.billed_by import Biller, Evidence, billed_by, split_prefix, sure
from spantally.prices.families import BEDROCK_ID, family_of, split_variant
from spantally.prices.listings import Listings
from spantally.prices.modifiers import PREPAID_TIERS, RESIDENCY, SPEED, TIER, VARIANT
from spantally.prices.patterns import literals, matches
from spantally.prices.sellers import BEDROCK, GEMINI_API, VERTEX, Seller, Sellers
from spantally.prices.settings import PriceSettings

if TYPE_CHECKING:
    from spantally.prices.catalog import Listing


class Named(NamedTuple):
    seller: Seller | None  # None when neither we nor the config know it
    evidence: Evidence
    model: str | None  # canonical, or None when neither the list nor the config knows it
    family: str | None
    listing: "Listing | None"
    modifiers: dict[str, str]  # only those that are not the standard
    estimated: bool  # no vendor will bill it by the token
    values: dict[str, list[str]]  # for each key of `when` that describes a route, what its patterns are tried on

    @property
    def provider(self) -> str | None:
        return self.seller.name if self.seller else None


class Namer:
    def __init__(self, settings: PriceSettings) -> None:
        self._catalog = settings.catalog
        self._aliases = settings.aliases
        stated = [name.lower() for rule in settings.rules for name in literals(rule.when.get("provider", []))]
        self.sellers = Sellers(self._catalog, stated)
        self._listings = Listings(self._catalog, self.sellers)
        models = [name for rule in settings.rules for name in literals(rule.when.get("model", []))]
        models += [split_prefix(target.strip(), self.sellers)[1] for target in settings.aliases.values()]
        self.own_models = {name.lower(): name for name in models}

    def name(self, route: Route) -> Named:
        given = [name.strip() for name in (route.answered, route.requested) if name and name.strip()]
        names = [(self._alias(name) or name).lower() for name in given]
        biller = self._aliased_seller(given) or billed_by(route, names, self.sellers)
        if route.own_key:
            names = [self._without_gateway(name) for name in names]
        listing, variant = self._listing(route, biller, names)
        seller = self._seller(biller, listing)

        # `model` conditions see only the model that answered, lest a card for the requested one price its fallback.
        spellings = [route.model or "", *names[:1], *(split_prefix(name, self.sellers)[1] for name in names[:1])]
        model = listing.model if listing else self._own_model(names)
        family = family_of(model or names[0], self._catalog) if names else None
        stated = {TIER: route.tier, SPEED: route.speed, RESIDENCY: self._residency(route, biller, seller, listing, names)}
        special = {key: word for key, spelled in (stated | {VARIANT: variant}).items() if (word := modifiers.special(spelled))}
        values = {
            "provider": self._providers(route, biller, seller, listing),
            "model": [name for name in (*spellings, model) if name],
            "model_family": _present(family),
            "requested_model": _present(route.requested),
            "server": _present(route.server),
            **{key: _present(special.get(key), stated.get(key)) for key in modifiers.MODIFIERS},
        }
        on_a_plan = seller is not None and (route.server in seller.plans or (route.provider or "").lower() in seller.plans)
        estimated = on_a_plan or special.get(TIER) in PREPAID_TIERS or (seller is not None and seller.kind == "self-hosted")
        return Named(seller, biller.evidence, model, family, listing, special, estimated, values)

    def _alias(self, name: str) -> str | None:
        found = [pattern for pattern in self._aliases if matches(pattern, [name])]
        return self._aliases[min(found, key=lambda pattern: "*" in pattern)].strip() if found else None

    def _aliased_seller(self, given: list[str]) -> Biller | None:
        for name in given:
            if (target := self._alias(name)) and (seller := split_prefix(target, self.sellers)[0]):
                return sure(seller)
        return None

    def _without_gateway(self, name: str) -> str:
        seller, rest = split_prefix(name, self.sellers)
        return split_variant(rest if seller and seller.kind == "gateway" else name)[0]

    def _own_model(self, names: list[str]) -> str | None:
        spellings = [spelling for name in names for spelling in (name, split_prefix(name, self.sellers)[1])]
        return next((self.own_models[spelling] for spelling in spellings if spelling in self.own_models), None)

    def _listing(self, route: Route, biller: Biller, names: list[str]) -> tuple["Listing | None", str | None]:
        """With a gateway's variant of the model, unless the list has a price for that variant."""
        seller = biller.seller
        if not names or seller is None or seller.kind != "gateway":
            return self._listings.find(biller, names, None), None
        bases, suffixes = zip(*map(split_variant, names), strict=True)
        # The answer often drops the suffix that was asked for. After a fallback to another model, it does not apply.
        is_one_model = family_of(bases[0], self._catalog) == family_of(bases[-1], self._catalog)
        suffix = suffixes[0]
        if suffix is None and (is_one_model or not self._listings.find(biller, [bases[0]], None)):
            suffix = suffixes[-1]
        if len(self.sellers.lists_of(seller)) > 1:  # there the suffix names a supplier
            return self._listings.find(biller, list(bases), suffix or (route.provider or "").lower()), None
        if suffix is None:
            return self._listings.find(biller, names, None), "free" if names[0].endswith("-free") else None
        listing = self._listings.find(biller, [f"{base}:{suffix}" for base in bases], None)
        if listing and listing.model.endswith(f":{suffix}"):
            return listing, suffix if suffix == "free" else None
        return self._listings.find(biller, list(bases), None), suffix

    def _seller(self, biller: Biller, listing: "Listing | None") -> Seller | None:
        seller = biller.seller
        if listing is None:
            return seller
        if biller.evidence < Evidence.GUESS and not (seller and listing.provider in self.sellers.lists_of(seller)):
            seller = self.sellers.named(listing.provider)
        if seller and seller.name == GEMINI_API and self._is_another_makers(listing.model):
            return self.sellers.by_name[VERTEX]  # only there does Google sell other makers' models
        return seller

    def _is_another_makers(self, model: str) -> bool:
        return "/" in model or self._catalog.maker_of(model) not in (None, GEMINI_API)

    def _residency(
        self, route: Route, biller: Biller, seller: Seller | None, listing: "Listing | None", names: list[str]
    ) -> str | None:
        if seller is None or seller.kind == "self-hosted":
            return None
        if seller.name != BEDROCK:
            in_ids = [found.residency for name in names if (found := self.sellers.of_model(name)) and found.seller is seller]
            stated = route.region if modifiers.is_said(route.region) else None
            return next(filter(None, (biller.residency, *in_ids, stated)), None)
        # The list has Bedrock's global and regional prices as two models, so only the exceptions are left.
        if any("us-gov" in text for text in (route.server or "", route.region or "", *names)):
            return "us-gov"
        if listing and listing.provider != BEDROCK:
            return next((parts["region"] for name in names if (parts := BEDROCK_ID.search(name)) and parts["region"]), None)
        return None

    def _providers(self, route: Route, biller: Biller, seller: Seller | None, listing: "Listing | None") -> list[str]:
        """The seller's name, and the name of the list that it shares, so that `google` covers Vertex AI too."""
        if seller is None:
            return _present(route.provider)
        lists = self.sellers.lists_of(seller)
        shared = [name for name in lists if len(lists) == 1 or (listing and listing.provider == name)]
        if biller.evidence == Evidence.GUESS:  # a user who knows better may go by what the emitter says
            stated = self.sellers.named((route.provider or "").lower())
            shared += _present(stated.name if stated else route.provider)
        return [seller.name, *shared]


def _present(*values: str | None) -> list[str]:
    return [value for value in values if value]
