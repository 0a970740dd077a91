"""The sellers, which are whoever can send the bill for a call, and how to know one by a name, a host or a model's id."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

import msgspec
from msgspec import Struct

from spantally.cache import Memo
from spantally.model.call import UNKNOWN
from spantally.prices.patterns import matches

if TYPE_CHECKING:
    from spantally.prices.catalog import Catalog

BEDROCK: Final = "aws"
GEMINI_API: Final = "google"
VERTEX: Final = "google-vertex"
SELF_HOSTED: Final = "self-hosted"


class Seller(Struct, frozen=True, forbid_unknown_fields=True):
    """A row of data/sellers.yaml. In its patterns `*` is any text, and `{residency}` is the region that keeps the call."""

    name: str  # the `provider` of counters and reports
    kind: Literal["vendor", "client", "gateway", "self-hosted", "own"] = "vendor"  # `own` is known only to the config
    spellings: tuple[str, ...] = ()  # how emitters and routing prefixes name it
    hosts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # ids that only it uses
    plans: tuple[str, ...] = ()  # the hosts and spellings of its subscriptions
    lists: tuple[str, ...] = ()  # the providers in genai-prices that hold its prices, if not `name`
    same_tiers: dict[str, str] = {}  # a tier, and the one whose rates it shares
    prices_as_of: dict[str, date] = {}  # a model, and the last day whose list price holds here
    min_seconds: int = 0  # shorter audio is billed as this long


class Match(NamedTuple):
    seller: Seller
    residency: str | None = None


@cache
def _rows() -> list[Seller]:
    return msgspec.yaml.decode(files(__package__).joinpath("data/sellers.yaml").read_bytes(), type=list[Seller])


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\{residency\}", "(?P<residency>[a-z0-9-]+)"))


def _first_match(patterns: Iterable[tuple[Seller, str]], text: str) -> Match | None:
    for seller, pattern in patterns:
        if found := _regex(pattern).fullmatch(text):
            return Match(seller, found.groupdict().get("residency"))
    return None


class Sellers:
    """Those of our table, of the price list and of the user's config. All texts must be in lower case."""

    def __init__(self, catalog: "Catalog", configured: Iterable[str]) -> None:
        self._catalog = catalog
        rows = _rows()
        self._spellings = [(row, pattern) for row in rows for pattern in (*row.spellings, *row.plans)]
        self._hosts = [(row, pattern) for row in rows for pattern in (*row.hosts, *row.plans)]
        self._models = [(row, pattern) for row in rows for pattern in row.models]
        self.by_name = {row.name: row for row in rows}
        listed = sorted(catalog.provider_names)
        self._lists = {row.name: [name for name in listed if matches(list(row.lists), [name])] for row in rows if row.lists}
        for name in listed:
            if not any(name in lists for lists in self._lists.values()):
                self.by_name.setdefault(name, Seller(name))
        for name in configured:
            if name != UNKNOWN and self._named(name) is None:
                self.by_name[name] = Seller(name, "own")
        self.named = Memo(self._named, 1024).__getitem__
        self.at_host = Memo(self._at_host, 1024).__getitem__

    def _named(self, name: str) -> Seller | None:
        if name in self.by_name:
            return self.by_name[name]
        if "." in name and (at_host := self._at_host(name)):  # LiveKit gives the host as the provider
            return at_host.seller
        # The AI SDK adds the API to the name, as in xai.chat.
        for spelling in (name, name.partition(".")[0]):
            if found := _first_match(self._spellings, spelling):
                return found.seller
            if seller := self.by_name.get(spelling) or self.by_name.get(self._catalog.provider_named(spelling) or ""):
                return seller
        return None

    def _at_host(self, host: str) -> Match | None:
        if found := _first_match(self._hosts, host):
            return found
        listed = self._catalog.provider_at(host)
        # The list takes every host under googleapis.com for the Gemini API.
        return Match(self.by_name[listed]) if listed in self.by_name and listed != GEMINI_API else None

    def of_model(self, model: str) -> Match | None:
        return _first_match(self._models, model)

    def has_own_id(self, seller: Seller, model: str) -> bool:
        """Whether a name with a slash is the seller's own id, as Vertex AI's `xai/grok-4.20-reasoning` is."""
        listing = self._catalog.find(seller.name, model) if "/" in model else None
        return listing is not None and "/" in listing.model

    def lists_of(self, seller: Seller) -> list[str]:
        """The providers in the price list that hold a seller's prices."""
        if seller.lists:
            return self._lists[seller.name]
        return [seller.name] if seller.name in self._catalog.provider_names else []
