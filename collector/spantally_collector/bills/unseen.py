"""Lists the requests on a bill that are no call in the ledger."""

import heapq
import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

from spantally_collector.bills.model import Request
from spantally_collector.query.periods import FOREVER, HOUR, Period
from spantally_collector.query.source import Source

MAX_LISTED: Final = 10_000
# A call is dated by its answer, which for a batch may come a day after its request.
MARGIN: Final = 25 * HOUR
LITELLM_SUFFIX: Final = re.compile(r"_(cache_hit[\d.]*|batch_cost)$")
SHARDS: Final = 256


class Unseen(NamedTuple):
    requests: int
    amounts: dict[str, int]  # by currency
    costliest: list[Request]
    calls_without_ids: int  # some of the requests may be these


class _Ids:
    """Holds only the ids' hashes, in sorted arrays: 80 MB for ten million."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._shards = [array("q") for _ in range(SHARDS)]
        for code in map(hash, ids):
            self._shards[code % SHARDS].append(code)
        for place, shard in enumerate(self._shards):
            self._shards[place] = array("q", sorted(shard))

    def __bool__(self) -> bool:
        return any(self._shards)

    def has(self, text: str) -> bool:
        code = hash(text)
        shard = self._shards[code % SHARDS]
        place = bisect_left(shard, code)
        return place < len(shard) and shard[place] == code


def unseen_requests(source: Source, requests: Iterable[Request], period: Period) -> Unseen | None:
    """None if the ledger has calls, and none of them has an id to compare."""
    without_ids = 0

    def ledger_ids() -> Iterator[str]:
        nonlocal without_ids
        for call in source.calls([], Period(max(0, period.since - MARGIN), min(FOREVER, period.until + MARGIN))):
            without_ids += not call.ids and not call.failed and period.since <= call.at < period.until
            yield from call.ids

    known = _Ids(ledger_ids())
    if without_ids and not known:
        return None
    count, amounts = 0, Counter[str]()

    def unseen() -> Iterator[Request]:
        nonlocal count
        for request in requests:
            if not any(known.has(text) or known.has(LITELLM_SUFFIX.sub("", text)) for text in request.ids):
                count += 1
                amounts[request.currency] += request.amount
                yield request

    costliest = heapq.nlargest(MAX_LISTED, unseen(), key=lambda request: request.amount)
    return Unseen(count, dict(amounts), costliest, without_ids)
