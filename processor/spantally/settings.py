"""All that configuration decides about accounting."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spantally.model.lookups import Lookup
from spantally.prices import Pricer


@dataclass(frozen=True)
class Waits:
    grace: float = 10
    remote_wait: float = 120
    max_wait: float = 3600


@dataclass(frozen=True)
class Rules:
    pricer: Pricer
    waits: Waits = field(default_factory=Waits)
    lookups: Sequence[Lookup] = ()
    across_processes: bool = True
    # The dimensions with an allow-list. A call settles early once these are sure.
    listed: frozenset[str] = frozenset()
