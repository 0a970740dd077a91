"""What every section of the config is built from."""

import re
from collections.abc import Iterable
from datetime import UTC, tzinfo
from difflib import get_close_matches
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from spantally_collector.errors import UserError

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _seconds(text: object) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)", str(text).strip().lower())
    if not found:
        raise ValueError("a duration is a number and a unit, such as 500ms, 10s, 2m, 1h or 30d")
    return float(found[1]) * SECONDS[found[2]]


Duration = Annotated[float, BeforeValidator(_seconds)]


def zone_named(name: str) -> tzinfo:
    if name.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        if known := next((zone for zone in available_timezones() if zone.lower() == name.lower()), None):
            return ZoneInfo(known)
        raise UserError(f"{name!r} is not a time zone. Use a name such as UTC, Europe/Paris or America/New_York.") from None


def _zone(name: str) -> str:
    try:
        return str(zone_named(name))
    except UserError as error:
        raise ValueError(str(error)) from None


ZoneName = Annotated[str, AfterValidator(_zone)]


def suggest(word: str, valid: Iterable[str]) -> str:
    names = list(valid)
    near = get_close_matches(word.lower(), names, 1)
    return f"Did you mean `{near[0]}`?" if near else f"The valid ones are: {', '.join(names)}"
