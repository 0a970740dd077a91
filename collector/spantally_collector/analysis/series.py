"""Groups' spend by the hour or the day."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from typing import Final

from spantally.prices import PriceSettings
from spantally_collector.errors import UserError
from spantally_collector.query.filters import OPAQUE_IDS
from spantally_collector.query.periods import ONE_DAY, day_of
from spantally_collector.query.source import Filter, Source
from spantally_collector.reports.totals import Query, total_of
from spantally_collector.store.retention import PER_RUN

USUAL_DAYS: Final = 14
MIN_DAYS: Final = 7  # so that they have a weekend
TOKENS: Final = "tokens"

Key = tuple[str, ...]  # a group's values, and then its currency or TOKENS


class TooFewDays(UserError):
    pass


def usual_days(source: Source, query: Query, at: int) -> list[date]:
    """The last whole days, without the ledger's first, which it may have joined late."""
    zone, names = query.zone, {*query.by, *(test.name for test in query.where)}
    since = 0 if names.isdisjoint([*PER_RUN, *OPAQUE_IDS]) else source.calls_kept_since  # retention's totals lack those
    today, first = day_of(at, zone), source.first_call(since)
    days = [today - back * ONE_DAY for back in range(USUAL_DAYS, 0, -1)]
    days = [day for day in days if first is not None and day > day_of(first, zone)]
    if len(days) < MIN_DAYS:
        raise TooFewDays(f"A forecast needs {MIN_DAYS} whole days of calls, and the ledger has {len(days)}.")
    return days


def among_costliest(source: Source, query: Query, prices: PriceSettings, count: int) -> list[Filter]:
    """Filters that keep a query's costliest groups, and perhaps some others."""
    if not query.by:
        return []
    leaders = source.leaders(query.ranking(prices), count)
    return [Filter(name, {values[place] for values in leaders}) for place, name in enumerate(query.by)]


def series(source: Source, query: Query, prices: PriceSettings, unit: str, in_tokens: bool = False) -> dict[Key, Counter[str]]:
    """Each group's amounts, by the names of the hours or days."""
    found: dict[Key, Counter[str]] = defaultdict(Counter)
    for group in source.groups(replace(query, by=[unit, *query.by]).ranking(prices)):
        name, *values = group.values
        totals = total_of(group.pieces, group.currency, prices)
        found[*values, TOKENS if in_tokens else group.currency][name] += totals.sums.tokens if in_tokens else totals.nanos
    return dict(found)
