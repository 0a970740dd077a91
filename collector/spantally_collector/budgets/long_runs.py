"""What a bound token's calls have spent in a long run. The run's stored totals tell only tenants apart, so this reads the log."""

import asyncio
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Final

from spantally.cache import Memo
from spantally.model.budget_context import Spent
from spantally.model.sums import Sums
from spantally_collector.config.binding import Binding
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.run_log import PARTS_AT_ONCE, positions_of

MAX_REMEMBERED: Final = 1000


@dataclass
class _Progress:
    position: int = 0
    spent: Spent = field(default_factory=Spent)


class LongRuns:
    """A policy asks before each call, so each answer reads only what the run has gained since the last."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._progress = Memo[tuple[bytes, Binding, object], _Progress](lambda _: _Progress(), MAX_REMEMBERED)

    async def spent(self, run: bytes, binding: Binding) -> Spent:
        progress = self._progress[run, binding, self._ledger.tables.get("erasures")]
        positions = positions_of(self._ledger, [run])
        while (first := bisect_right(positions, progress.position)) < len(positions):
            some = positions[first : first + PARTS_AT_ONCE]
            for part in self._ledger.parts(some, with_records=False):
                for call in part.entries if part.run == run else ():
                    if call.is_spend() and binding.holds(call):
                        signed = Sums()
                        signed.add(call.sums(), call.sign)
                        progress.spent.add(signed, call.terms.currency, call.terms.provenance)
            progress.position = some[-1]
            await asyncio.sleep(0)
        return progress.spent
