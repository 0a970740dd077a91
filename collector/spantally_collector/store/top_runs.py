"""Keeps the costliest runs of each hour. Amounts are ranked as they are, whatever their currency."""

from collections import defaultdict
from heapq import nlargest
from typing import Final

from spantally_collector.store.database import Database

PER_HOUR: Final = 50


def rank(database: Database, runs: list[tuple[int, int, bytes]]) -> None:
    """Takes each run's last hour, its cost and its key."""
    by_hour: dict[int, list[tuple[int, int, bytes]]] = defaultdict(list)
    for run in runs:
        by_hour[run[0]].append(run)
    for hour, some in by_hour.items():
        best = [(hour, key, float(cost)) for _, cost, key in nlargest(PER_HOUR, some)]
        database.insert("INSERT OR REPLACE INTO costly VALUES {}", best)
        cheapest = f"SELECT key FROM costly WHERE hour = ?1 ORDER BY cost DESC LIMIT -1 OFFSET {PER_HOUR}"
        database.execute(f"DELETE FROM costly WHERE hour = ?1 AND key IN ({cheapest})", (hour,))
