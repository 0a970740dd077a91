"""What a view says beside its numbers. Few combinations occur, so each is worked out once."""

import re

from msgspec import Struct

from spantally.dialects.vocabulary import COUNT_QUIRKS, INPUT_EXCLUDES_CACHE, RUNNING_TOTALS
from spantally.model.route import CATALOG, HARNESS, REPORTED, UNPRICED, Route

# An emitter's word for where its cost came from. Another spantally's own pricing is no claim.
PROVENANCES = {"provider": REPORTED, "gateway": REPORTED, REPORTED: REPORTED, CATALOG: None, UNPRICED: None}
YES = ("true", "1", "yes", "estimated")
NO = ("false", "0", "no")
HOST = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/?#]*@)?(?:\[([^\]]*)\]|([0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*$)|([^:/?#]*))")


class Traits(Struct, frozen=True, gc=False):
    route: Route
    quirks: frozenset[str]  # those that bear on counts
    one_hour_cache: bool
    running: bool
    failed: bool
    currency: str
    provenance: str | None


def host_of(address: str) -> str | None:
    """The host in a name, a name and port, or a URL."""
    found = HOST.match(address.lower())
    return (found[1] or found[2] or found[3] or None) if found else None


def traits_of(texts: dict[str, str], quirks: frozenset[str]) -> Traits:
    word = {name: text.lower() for name, text in texts.items()}.get
    counting = quirks & COUNT_QUIRKS
    if word("input_includes_cache") in YES:
        counting -= {INPUT_EXCLUDES_CACHE}
    elif word("input_includes_cache") in NO:
        counting |= {INPUT_EXCLUDES_CACHE}
    route = Route(
        provider=texts.get("provider"),
        answered=texts.get("answered_model"),
        requested=texts.get("requested_model") or texts.get("fallback_model"),
        server=host_of(texts["server"]) if "server" in texts else None,
        tier=word("tier"),
        speed=word("speed"),
        unlisted=word("unlisted") in YES,
        guessed=word("guessed") in YES,
    )
    return Traits(
        route=route,
        quirks=counting,
        one_hour_cache=word("cache_ttl") == "1h",
        running=word("covers") == "session" if "covers" in texts else RUNNING_TOTALS in quirks,
        failed=word("error", "false") not in NO,
        currency=texts.get("currency", "USD").upper(),
        provenance=PROVENANCES.get(word("cost_source", ""), HARNESS),
    )
