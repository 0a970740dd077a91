"""All that configuration decides about accounting."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spantally.lookups import Lookup
from spantally.prices import Pricer
from spantally.runs import Waits


@dataclass(frozen=True)
class Rules:
    pricer: Pricer
    waits: Waits = field(default_factory=Waits)
    lookups: Sequence[Lookup] = ()
    across_processes: bool = True
    # The dimensions with an allow-list. A call settles early once these are sure.
    listed: frozenset[str] = frozenset()
