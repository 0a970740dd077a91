"""Works out who sends the bill for a route. The first of these that shows a seller decides:

1. an alias in the config that names one
2. a program such as vLLM, stated as the provider
3. the server's host
4. the stated provider, unless it is `openai`, `anthropic` or `google`, which often name only the client library
5. the model's id: a routing prefix, or a form that only one seller uses
6. an open model at a host that is not its client library's
"""

import re
from contextlib import suppress
from enum import IntEnum
from ipaddress import ip_address
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.route import Route
from spantally.prices.families import BEDROCK_ID, LOCAL_NAME, has_open_weights
from spantally.prices.sellers import BEDROCK, SELF_HOSTED, Match, Seller, Sellers

ROUTING_PREFIX: Final = re.compile(r"([^/]+)/(.+)|([a-z_-]+):([a-z].+)")
PRIVATE_HOST: Final = re.compile(r"[^.]+|.*\.(?:local|localhost|internal|lan|svc)")
PROXY_HOST: Final = re.compile(r"litellm|gateway|proxy|portkey|router")
NOBODY_KNOWN: Final = Seller(UNKNOWN)


class Evidence(IntEnum):
    """How well a route shows its seller. Of several views of one call, the highest is believed."""

    NONE = 0
    CLIENT = 1  # a client library's name, which the model's name may overrule
    GUESS = 2
    STATED = 3
    GATEWAY = 4  # views from behind a gateway name its suppliers, who bill the gateway
    OWN_SERVER = 5


class Biller(NamedTuple):
    seller: Seller | None
    evidence: Evidence
    residency: str | None = None


def split_prefix(name: str, sellers: Sellers) -> tuple[Seller | None, str]:
    """Takes off a routing prefix that names a seller, as in `openai/gpt-4o` or `openai:gpt-4o`."""
    found = ROUTING_PREFIX.fullmatch(name)
    if found and (seller := sellers.named((found[1] or found[3]).lower())):
        return seller, found[2] or found[4]
    return None, name


def sure(seller: Seller, residency: str | None = None) -> Biller:
    evidence = {"gateway": Evidence.GATEWAY, "self-hosted": Evidence.OWN_SERVER}.get(seller.kind, Evidence.STATED)
    return Biller(seller, evidence, residency)


def billed_by(route: Route, names: list[str], sellers: Sellers) -> Biller:
    """From rule 2 on. `names` are the answered and the requested model, as far as they are known, in lower case."""

    def can_bill(seller: Seller) -> bool:
        return not (route.own_key and seller.kind == "gateway")

    spelled = (route.provider or "").strip().lower()
    stated = sellers.named(spelled)
    if stated and stated.kind == "self-hosted":
        return sure(stated)
    for host in filter(None, (route.server, spelled)):
        if (found := sellers.at_host(host)) and can_bill(found.seller):
            return sure(*found)
    if stated and not can_bill(stated):
        stated = None
    if stated and (stated.kind != "client" or (names and sellers.has_own_id(stated, names[0]))):
        return sure(stated)

    if names and LOCAL_NAME.search(names[0]) and not split_prefix(names[0].partition(":")[0], sellers)[0]:
        return _own_server(route.server, sellers) or Biller(sellers.by_name[SELF_HOSTED], Evidence.GUESS)
    for name in names:
        if (found := _shown_by_id(name, sellers)) and can_bill(found.seller):
            # After a fallback, the requested name's seller is not that of the model that answered.
            if name == names[0] and found.seller.kind != "client":
                return sure(*found)
            stated = found.seller
            break
    if route.server and names and has_open_weights(names[0]) and (stated is None or stated.kind == "client"):
        guess = sellers.by_name[SELF_HOSTED] if _is_own_machine(route.server) else NOBODY_KNOWN
        return _own_server(route.server, sellers) or Biller(guess, Evidence.GUESS)
    return Biller(stated, Evidence.CLIENT if stated else Evidence.NONE)


def _shown_by_id(name: str, sellers: Sellers) -> Match | None:
    prefixed, rest = split_prefix(name, sellers)
    # In `openrouter/google/gemma-3-27b-it:free` the prefix says all. In `google/gemma-3-27b-it:free` it is the maker.
    if prefixed and prefixed.kind != "client" and ("/" in rest or not sellers.of_model(name)):
        return Match(prefixed)
    if BEDROCK_ID.search(name):
        return Match(sellers.by_name[BEDROCK])
    return sellers.of_model(name) or (Match(prefixed) if prefixed else None)


def _own_server(host: str | None, sellers: Sellers) -> Biller | None:
    """A host that is named after its program, such as vllm.models.svc."""
    for word in re.split(r"[-._]", host or ""):
        if (seller := sellers.by_name.get(word)) and seller.kind == "self-hosted":
            return Biller(seller, Evidence.GUESS)
    return None


def _is_own_machine(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_private
    return bool(PRIVATE_HOST.fullmatch(host)) and not PROXY_HOST.search(host)
