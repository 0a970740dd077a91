"""Makes a model's name on a bill comparable with its id in the ledger."""

import re
from functools import cached_property, lru_cache
from typing import Final

from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer
from spantally.prices.patterns import matches

# What an id has and a bill's name lacks.
AROUND_THE_NAME: Final = re.compile(
    r"""^(global|regional|us|us-gov|eu|apac|au|jp|ca)\.  # Bedrock's region
    | -v?\d+:\d+.* | @.* | \[.* | (?<!^ft):.*            # a revision, or a variant
    | (?<!\d)(20\d\d-?\d\d-?\d\d | \d\d-20\d\d | (?<=preview-)\d\d-\d\d | (?<=exp-)\d\d-\d\d)(?!\d)  # a date
    | (?<!\d)(\d{4}|00\d)(?![\da-z])                     # a short date, or Google's 001""",
    re.VERBOSE,
)
# The maker, which only one side may name, and words that do not tell two models apart.
UNTELLING: Final = frozenset((
    "ai", "amazon", "anthropic", "cohere", "google", "meta", "moonshot", "moonshotai", "nvidia", "openai", "writer", "xai", "zai",
    "latest", "preview", "exp", "instruct", "it", "maas", "text", "ft", "0",
))  # fmt: skip
TOKENS_PROBED: Final = 1000
PROBES: Final = {
    "input": Usage(TOKENS_PROBED, 0),
    "cache_read": Usage(TOKENS_PROBED, 0, cache_read=TOKENS_PROBED),
    "cache_write": Usage(TOKENS_PROBED, 0, cache_write=TOKENS_PROBED),
    "output": Usage(0, TOKENS_PROBED),
}


@lru_cache(4096)
def model_key(name: str) -> str:
    """The same for `Claude4.6Sonnet`, `claude-4.6-sonnet-20260217` and `us.anthropic.claude-sonnet-4-6-v1:0`.

    Bills reorder a name's words and run them together, so only its letters count, and its digits in their order.
    """
    text = AROUND_THE_NAME.sub(" ", re.sub(r"^.*/", "", name.strip().lower().replace("+", " plus")))
    text = re.sub(r"-v\d\s*$", "", text) if "claude" in text else re.sub(r"embed(ding)?s?", "embed", text)
    text = re.sub("deepseek|minimax|mistral|qwen", " ", text)  # makers whose names start their models'
    parts = [part for part in re.findall(r"[^\W\d_]+|\d+", text) if part not in UNTELLING]
    letters = sorted("".join(part for part in parts if not part.isdecimal()))
    return "".join([*letters, *(part for part in parts if part.isdecimal())]) or name.lower()


class ModelNames:
    def __init__(self, pricer: Pricer, renamed: dict[str, str]) -> None:
        self._pricer, self._renamed = pricer, renamed

    def key(self, name: str) -> str:
        """With the user's `bills.models` applied."""
        return model_key(next((new for pattern, new in self._renamed.items() if matches(pattern, [name])), name))

    @cached_property
    def _listed(self) -> dict[str, tuple[str, str]]:
        """For each key, the provider and model of the price list that have the shortest name."""
        listings = sorted(self._pricer.settings.catalog.listings(), key=lambda listing: -len(listing.model))
        return {model_key(listing.model): (listing.provider, listing.model) for listing in listings}

    def listed(self, name: str) -> str | None:
        found = self._listed.get(self.key(name))
        return found and found[1]

    def list_price(self, name: str, bucket: str, at: int) -> float | None:
        """Of one token, in billionths of a dollar, at some provider. Only its size is of use."""
        found = self._listed.get(self.key(name))
        tariff = found and self._pricer.quote(Route(*found), at, {}).listed
        cost = tariff.cost(PROBES[bucket]) if tariff else None
        return cost / TOKENS_PROBED if cost else None
