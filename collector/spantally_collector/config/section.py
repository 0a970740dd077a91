"""What every section of the config is built from."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _seconds(text: object) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)", str(text).strip().lower())
    if not found:
        raise ValueError("a duration is a number and a unit, such as 500ms, 10s, 2m, 1h or 30d")
    return float(found[1]) * SECONDS[found[2]]


Duration = Annotated[float, BeforeValidator(_seconds)]


def suggest(word: str, valid: Iterable[str]) -> str:
    names = list(valid)
    near = get_close_matches(word.lower(), names, 1)
    return f"Did you mean `{near[0]}`?" if near else f"The valid ones are: {', '.join(names)}"
