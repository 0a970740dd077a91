"""Works out which provider and model a route means.

The provider is the server's if the list knows that host, else the stated one. A stated `openai`, `anthropic` or `google` often
names only the client library, so a routing prefix or the model's name may overrule it. Any other provider stands, since hosts of
open models each have prices of their own. The model is the one that answered if the list has it, else the one requested.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from spantally.model.route import Route
from spantally.prices.patterns import literals, matches
from spantally.prices.settings import PriceSettings

if TYPE_CHECKING:
    from spantally.prices.catalog import Listing

CLIENT_LIBRARIES = frozenset({"openai", "anthropic", "google"})
# Their models cost about the same from any reseller.
CLOSED_MAKERS = frozenset({"openai", "anthropic", "google", "x-ai"})
# Programs that serve models on the user's own hardware, by the ways that emitters spell them.
SELF_HOSTED = {
    "ollama": "ollama", "ollama_chat": "ollama", "vllm": "vllm", "hosted_vllm": "vllm", "sglang": "sglang",
    "lmstudio": "lmstudio", "lm_studio": "lmstudio", "llamacpp": "llama.cpp", "llama_cpp": "llama.cpp", "llama.cpp": "llama.cpp",
    "llamafile": "llamafile", "localai": "localai",
}  # fmt: skip
BEDROCK_ID = re.compile(
    r"(?:^|/)(?P<region>(?:global|us|us-gov|eu|apac|au|jp|ca)\.)?"
    r"(?P<vendor>(?:ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshotai|nvidia|openai|qwen|writer|xai|zai)\.)"
    r"[a-z][^/]*$"
)
ROUTING_PREFIX = re.compile(r"([^/]+)/(.+)|([a-z_-]+):([a-z].+)")


class Named(NamedTuple):
    provider: str | None  # canonical, or None when neither the list nor the config knows it
    model: str | None  # likewise
    listing: "Listing | None"
    spellings: frozenset[str]  # the names that a `model` condition is tried on
    self_hosted: bool


class Seller(NamedTuple):
    provider: str | None
    sure: bool


class Namer:
    def __init__(self, settings: PriceSettings) -> None:
        self._catalog = settings.catalog
        self._aliases = settings.aliases
        stated = [name.lower() for rule in settings.rules for name in literals(rule.when.get("provider", []))]
        self.own_providers = {name for name in stated if not self._catalog.provider_named(name)} | {*SELF_HOSTED.values()}
        models = [name for rule in settings.rules for name in literals(rule.when.get("model", []))]
        models += [self._split(target.strip())[1] for target in settings.aliases.values()]
        self.own_models = {name.lower(): name for name in models}

    def provider(self, name: str) -> str | None:
        """The canonical form of a provider's name."""
        name = name.strip().lower()
        own = SELF_HOSTED.get(name) or SELF_HOSTED.get(name.partition(".")[0]) or (name if name in self.own_providers else None)
        return own or self._catalog.provider_named(name)

    def name(self, route: Route) -> Named:
        answered, requested = self._aliased(route.answered), self._aliased(route.requested)
        seller = self._seller(route, answered, requested)
        spellings = {route.model or "", answered or requested, self._split(answered or requested)[1]} - {""}
        self_hosted = seller.provider in SELF_HOSTED.values()
        # A provider that only the config knows may be a gateway, so naming it must not take list prices away.
        listed_by = Seller(None, sure=False) if seller.provider in self.own_providers else seller
        if not self_hosted and (listing := next(self._listings(listed_by, answered, requested), None)):
            provider = seller.provider if seller.sure else listing.provider
            return Named(provider, listing.model, listing, frozenset({*spellings, listing.model}), False)
        names = [name for full in (answered, requested) for name in (full, self._split(full)[1])]
        model = next((self.own_models[name] for name in names if name in self.own_models), None)
        spellings |= {model} if model else set()
        return Named(seller.provider, model, None, frozenset(spellings), self_hosted)

    def _alias(self, name: str | None) -> str | None:
        found = [pattern for pattern in self._aliases if name and matches(pattern, [name.strip()])]
        return self._aliases[min(found, key=lambda pattern: "*" in pattern)] if found else None

    def _aliased(self, name: str | None) -> str:
        return (self._alias(name) or name or "").strip().lower()

    def _split(self, name: str) -> tuple[str | None, str]:
        """Takes off a routing prefix that names a provider, as in `openai/gpt-4o` or `openai:gpt-4o`."""
        found = ROUTING_PREFIX.fullmatch(name)
        if found and (provider := self.provider(found[1] or found[3])):
            return provider, found[2] or found[4]
        return None, name

    def _seller(self, route: Route, answered: str, requested: str) -> Seller:
        for name in (route.answered, route.requested):
            if (target := self._alias(name)) and (provider := self._split(target.strip())[0]):
                return Seller(provider, sure=True)
        if route.server and (provider := self._catalog.provider_at(route.server)):
            return Seller(provider, sure=True)
        stated = self.provider(route.provider or "")
        if stated and stated not in CLIENT_LIBRARIES:
            return Seller(stated, sure=True)
        # Vertex AI's own ids for other makers' models look like routing prefixes: openai/gpt-oss-120b-maas.
        if "/" in (name := answered or requested) and (own := self._catalog.find(stated, name)) and "/" in own.model:
            return Seller(stated, sure=True)
        for name in (answered, requested):
            if provider := "aws" if BEDROCK_ID.search(name) else self._split(name)[0]:
                # After a fallback, the requested name's prefix is not that of the model that answered.
                return Seller(provider, sure=name == (answered or requested) and provider not in CLIENT_LIBRARIES)
        return Seller(stated, sure=False)

    def _listings(self, seller: Seller, answered: str, requested: str) -> Iterator["Listing"]:
        for name in filter(None, (answered, requested)):
            for provider, spelling in self._guesses(seller, name, requested):
                if listing := self._catalog.find(provider, spelling):
                    yield listing

    def _guesses(self, seller: Seller, name: str, requested: str) -> Iterator[tuple[str | None, str]]:
        """The providers and spellings under which the list may have a model, the likeliest first."""
        _, rest = self._split(name)
        bare = rest.rpartition("/")[2]
        if seller.provider == "aws" and (asked := BEDROCK_ID.search(requested)):
            # Bedrock answers without the region, and Anthropic's SDK without the vendor, but the region sets the price.
            own = BEDROCK_ID.search(bare)
            if not (own and own["region"]):
                yield "aws", f"{asked['region'] or ''}{'' if own else asked['vendor']}{bare}"
        for spelling in dict.fromkeys((name, rest, bare)):
            yield seller.provider, spelling
        maker = self._catalog.maker_of(bare)
        if maker in CLOSED_MAKERS:
            yield maker, bare
        elif not seller.sure:
            # Another host's `deepseek-ai/DeepSeek-V3` must not get DeepSeek's price, so the name is tried whole.
            yield self._catalog.maker_of(rest) or "openai", rest
