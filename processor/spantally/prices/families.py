"""What a model's name says, whoever sells it: its family, and whether its weights are open."""

import re
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from spantally.prices.catalog import Catalog

BEDROCK_ID: Final = re.compile(
    r"(?:^|/)(?:(?P<region>global|us|us-gov|eu|apac|au|jp|ca|in)\.)?"
    r"(?P<vendor>ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshotai|nvidia|openai|qwen|writer|xai|zai)\."
    r"(?P<model>[a-z][^/]*)$"
)
# Their models cost about the same from any reseller.
CLOSED_MAKERS: Final = frozenset({"openai", "anthropic", "google", "x-ai"})
# Anyone can serve these, each at a price of their own. Only they have a size, or a Hugging Face account, in their name.
_OPEN_WEIGHTS: Final = re.compile(
    r"gpt-oss|gemma|llama|(?:qwen|deepseek-ai|zai-org|minimaxai)/|(?<![a-z])phi-?\d|(?<![a-z0-9])(?:\d+x)?\d+(?:\.\d+)?b(?![a-z0-9])"
)
# As programs on one's own hardware name them: Ollama's tags, files and their quantisations.
LOCAL_NAME: Final = re.compile(r"^[^/:]+:(?:latest$|[\d.x]+b\b)|^/|\.gguf\b|[-:_]q\d_[k01]")

DATE: Final = re.compile(r"[-@](?:20\d\d-?\d\d-?\d\d|latest|default)(?![a-z0-9])")
_SELLERS_MARKS: Final = re.compile(r"^(?:databricks-|system\.ai\.)|-maas$|-v?\d+:\d+$|\[1m\]$")
_SERVING_WORDS: Final = re.compile(r"-(?:instruct|it|versatile|instant|turbo|fast|fp8|fp16|awq|free|latest)(?=-|$)")


def has_open_weights(name: str) -> bool:
    # Only their makers' own APIs have gemini-1.5-flash-8b and ministral-8b-latest.
    return _OPEN_WEIGHTS.search(name) is not None and "gemini" not in name and not name.endswith("-latest")


def last_part(name: str) -> str:
    """Without a routing prefix or an organisation."""
    return name.rpartition("/")[2]


def split_variant(name: str) -> tuple[str, str | None]:
    """Takes off a gateway's suffix, as in `openai/gpt-oss-120b:free`."""
    found = re.fullmatch(r"(?P<base>[^:]+):(?P<variant>[a-z][a-z0-9:-]*)", name)
    return (found["base"], found["variant"]) if found and not name.startswith(("ft:", "arn:")) else (name, None)


def closed_maker(name: str, catalog: "Catalog") -> str | None:
    maker = catalog.maker_of(name)
    return maker if maker in CLOSED_MAKERS and not has_open_weights(name) else None


def without_sellers_marks(name: str) -> str:
    """As its maker would spell it: without a prefix, a region or a variant."""
    if bedrock := BEDROCK_ID.search(name):
        is_only_a_version = re.match(r"[a-z]\d", bedrock["model"])  # deepseek.r1
        name = f"{bedrock['vendor']}-{bedrock['model']}" if is_only_a_version else bedrock["model"]
    elif "/" in name:
        name = last_part(split_variant(name)[0])
    return _SELLERS_MARKS.sub("", name)


def family_of(name: str, catalog: "Catalog") -> str:
    """One name for a model, whatever its seller, region and date. For a closed model it is the maker's."""
    name = without_sellers_marks(name.lower())
    if maker := closed_maker(name, catalog):
        listing = catalog.find(maker, name) or catalog.find(maker, DATE.sub("", name))
        return DATE.sub("", listing.model if listing else name)
    name = _SERVING_WORDS.sub("", DATE.sub("", name).replace(":", "-"))
    name = re.sub(r"^(?:meta-)?llama-?v?(?=\d)", "llama-", name)
    return re.sub(r"(?<=\d)(?:p(?=\d)|-(?=\d(?:-|$)))", ".", name)  # 3p3 and 3-3 are 3.3
