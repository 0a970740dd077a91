"""The parts of the config that decide what is counted, and the readers and prices that are built from them."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from threading import RLock
from typing import Any

from spantally.accounting.engine import Engine
from spantally.accounting.memory_store import MemoryStore
from spantally.accounting.revisions import Revisions
from spantally.dialects import DialectRow
from spantally.extract import ReadSettings
from spantally.extract.requests import RequestReader
from spantally.model.lookups import Lookup, all_dimensions
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally.settings import Rules


@dataclass(frozen=True)
class Settings:
    """Keep one and pass it to every call: it remembers how to read each shape of span."""

    attribution: dict[str, list[str]] = field(default_factory=dict)
    lookups: Sequence[Lookup] = ()
    dialects: Sequence[DialectRow] = ()
    prices: PriceSettings = field(default_factory=PriceSettings)
    across_processes: bool = True

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Settings":
        """From a loaded spantally.yaml. The service's own sections are ignored. Raises ValueError."""
        from pydantic import TypeAdapter

        given = {**config, **(config.get("inheritance") or {})}
        known = {part.name: given[part.name] for part in fields(cls) if given.get(part.name) is not None}
        return TypeAdapter(cls).validate_python(known, extra="forbid")

    @property
    def dimensions(self) -> tuple[str, ...]:
        return all_dimensions(self.attribution, self.lookups)

    @cached_property
    def runtime(self) -> "Runtime":
        return Runtime(self)


class Runtime:
    """Its caches are not safe to share between threads, so hold `lock` to use it."""

    def __init__(self, settings: Settings) -> None:
        reading = ReadSettings(settings.attribution, settings.dialects, settings.lookups)
        self.lock = RLock()
        self.problems = Problems()
        self.requests = RequestReader(reading, self.problems)
        self.rules = Rules(
            Pricer(settings.prices, self.problems), lookups=settings.lookups, across_processes=settings.across_processes
        )
        self._revisions = Revisions(self.rules, MemoryStore())

    def new_engine(self, store: MemoryStore) -> Engine:
        engine = Engine(self.rules, self.problems, store, revisions=self._revisions)
        engine.has_counters = False
        engine.limits.step_records = sys.maxsize >> 2
        return engine


DEFAULT = Settings()
