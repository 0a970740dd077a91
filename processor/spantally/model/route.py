"""Where a call went, and on what terms it was priced. These are shared by many calls, and are stored field by field."""

from typing import Final

from msgspec import Struct

REPORTED: Final = "reported"
HARNESS: Final = "harness"
CATALOG: Final = "catalog"
UNPRICED: Final = "unpriced"
MIXED: Final = "mixed"


class Route(Struct, array_like=True, omit_defaults=True, frozen=True, cache_hash=True, gc=False):
    """Where a call went, as the emitter spelled it, with all else that picks its price. prices/ interprets the spellings."""

    # Any name or host. Where the emitter is itself the gateway or the server (OpenRouter, vLLM), it is that, not the maker.
    provider: str | None = None
    answered: str | None = None
    requested: str | None = None  # whole, with any prefix and any suffix such as `:free`
    server: str | None = None  # a bare host name, in lower case
    tier: str | None = None  # the tier that was served, not the one asked for: flex, batch, ON_DEMAND_PRIORITY
    speed: str | None = None  # Anthropic's `fast`, Bedrock's latency `optimized`
    unlisted: bool = False  # the emitter says that list prices do not apply
    guessed: bool = False  # the emitter estimated the counts
    # Where the vendor was asked to keep the call: Anthropic's `inference_geo`, Vertex's location. Never the caller's own region.
    region: str | None = None
    own_key: bool = False  # the gateway used the customer's key, so the vendor behind it sends the bill

    @property
    def model(self) -> str | None:
        return self.answered or self.requested


class Claim(Struct, array_like=True, frozen=True, gc=False):
    """A cost that came with the telemetry."""

    amount: int
    currency: str
    provenance: str  # `reported` or `harness`
    source: str  # the dialect that read it


class Terms(Struct, array_like=True, frozen=True, cache_hash=True, gc=False):
    """How a call was priced. Shared by all calls that were priced alike."""

    route: Route
    provider: str | None  # its canonical name, when the catalog or the config knows it
    model: str | None  # likewise
    currency: str
    provenance: str
    source: str  # a dialect, a price card or `genai-prices`; empty when there is none
    revision: str  # of the prices behind our own figure; empty when there is none
    estimated: bool
    # The rates behind our own figure, as prices/stored_rates.py writes them. Empty without a revision, and in calls from 0.1.
    rates: str = ""
    # One name for the model, whatever its provider, region and date: claude-sonnet-4-5. None in calls from 0.1, for which
    # `Pricer.named(route).family` gives it. Reports group by it as `model_family`.
    family: str | None = None
