"""All that configuration decides about accounting."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spantally.model.lookups import Lookup
from spantally.model.run import Waits
from spantally.prices import Pricer


@dataclass(frozen=True)
class Rules:
    pricer: Pricer
    waits: Waits = field(default_factory=Waits)
    lookups: Sequence[Lookup] = ()
    across_processes: bool = True
    # The dimensions with an allow-list. A call settles early once these are sure.
    listed: frozenset[str] = frozenset()
