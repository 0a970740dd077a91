"""A modifier is anything but the model and the counts that moves a call's price. Here their spellings are made one."""

import re
from typing import Final

TIER: Final = "tier"
SPEED: Final = "speed"
RESIDENCY: Final = "residency"
VARIANT: Final = "variant"
MODIFIERS: Final = (TIER, SPEED, RESIDENCY, VARIANT)

BATCH: Final = "batch"
# Capacity that was paid for beforehand, so no invoice has these tokens.
PREPAID_TIERS: Final = frozenset({"provisioned", "scale", "reserved"})

# These leave the choice to the vendor, or say that it is not known.
_UNSAID: Final = frozenset({"", "auto", "unspecified", "none", "null", "unknown", "not_available", "not_given"})
_STANDARD: Final = frozenset({"default", "standard", "standard_only", "normal", "on_demand", "global"})
_SYNONYMS: Final = {"batches": BATCH, "provisioned_throughput": "provisioned", "fedramp": "gov"}
# As in TrafficType.ON_DEMAND_FLEX and SERVICE_TIER_PRIORITY.
_PREFIXES: Final = re.compile(r"^(?:[a-z]+\.)?(?:service_tier_|traffic_type_)?(?:on_demand_)?")
MAX_LENGTH: Final = 40


def _word(spelled: str | None) -> str:
    word = _PREFIXES.sub("", (spelled or "").strip().lower().replace("on-demand", "on_demand"))
    return re.sub(r"[^a-z0-9_:.-]+", "_", _SYNONYMS.get(word, word))[:MAX_LENGTH]


def is_said(spelled: str | None) -> bool:
    return _word(spelled) not in _UNSAID


def special(spelled: str | None) -> str | None:
    """The usual word for a tier, speed, region or variant, or None for the standard one."""
    word = _word(spelled)
    return None if word in _UNSAID or word in _STANDARD else word
