"""Where a call went, and on what terms it was priced. These are shared by many calls, and are stored field by field."""

from typing import Final

from msgspec import Struct

REPORTED: Final = "reported"
HARNESS: Final = "harness"
CATALOG: Final = "catalog"
UNPRICED: Final = "unpriced"
MIXED: Final = "mixed"


class Route(Struct, array_like=True, omit_defaults=True, frozen=True, cache_hash=True, gc=False):
    """Where a call went, as the emitter spelled it, with all else that picks its price."""

    provider: str | None = None
    answered: str | None = None
    requested: str | None = None
    server: str | None = None  # a bare host name, in lower case
    tier: str | None = None  # the tier that was served: flex, priority, batch
    speed: str | None = None
    unlisted: bool = False  # the emitter says that list prices do not apply
    guessed: bool = False  # the emitter estimated the counts
    region: str | None = None  # where the vendor was asked to keep the call, such as Anthropic's `inference_geo`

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
