"""The counters' series, and the gauges beside them. They follow the ledger and only grow."""

from collections.abc import Iterable
from typing import Final, NamedTuple, final

from spantally.accounting.series_labels import SeriesLabels
from spantally.cache import Memo
from spantally.model.call import HISTORY, Call
from spantally.model.record import Context, Labels
from spantally.model.route import Terms
from spantally.model.sums import Sums

MEMO_SIZE: Final = 50_000


@final
class Series:
    def __init__(self, id: int, labels: Labels, sums: Sums, hidden_until: float | None = None, retired_at: float | None = None):
        self.id = id
        self.labels = labels
        self.sums = sums
        # Until then it shows as zero, since Prometheus's increase() misses a series' first value. None once it has shown.
        self.hidden_until = hidden_until
        self.retired_at = retired_at  # since when the config cannot make it
        self.has_grown = False

    def shown(self) -> Sums:
        return self.sums.copy() if self.hidden_until is None else Sums()


class Occupancy(NamedTuple):
    agent: str
    model: str
    at: int
    used: int | None
    window: int | None


@final
class _Match:
    def __init__(self, call: Call, series: int) -> None:
        self.labels, self.terms, self.failed, self.series = call.labels, call.terms, call.failed, series


@final
class Counters:
    def __init__(self, labels: SeriesLabels, zero_for: float, now: float, stored: Iterable[Series] = ()) -> None:
        self.series = {series.id: series for series in stored}
        self.occupancy: dict[tuple[str, str], Occupancy] = {}
        self._ids = {frozenset(series.labels.items()): series.id for series in self.series.values()}
        self._next_id = max(self.series, default=HISTORY) + 1
        self._grown: list[Series] = []
        self._changed: set[int] = set()
        self._hidden = {series.id for series in self.series.values() if series.hidden_until is not None}
        for number in self._hidden:  # it may not have been scraped yet
            self.series[number].hidden_until = now + zero_for
        self.configure(labels, zero_for, now)

    def configure(self, labels: SeriesLabels, zero_for: float, now: float) -> None:
        self._labels, self._zero_for = labels, zero_for
        self._dimensions: list[str] = list(labels.dimensions)
        self._found = Memo(self._find, MEMO_SIZE)
        self._latest: _Match | None = None  # most calls are of the same series as the one before
        for series in self.series.values():
            retired_at = None if labels.can_produce(series.labels) else series.retired_at or now
            if retired_at != series.retired_at:
                series.retired_at = retired_at
                self._changed.add(series.id)

    def series_of(self, call: Call) -> int:
        last, labels = self._latest, call.labels
        if last is None or labels is not last.labels or call.terms is not last.terms or call.failed != last.failed:
            series = self._found[tuple([labels.get(name) for name in self._dimensions]), call.terms, call.failed]
            last = self._latest = _Match(call, series)
        return last.series

    def _find(self, key: tuple[tuple[str | None, ...], Terms, bool]) -> int:
        values, terms, failed = key
        rule = self._labels
        shown = (*map(rule.shown, rule.dimensions, values), *rule.of_terms(terms, failed))
        return self._with_labels(dict(zip(rule.names, shown, strict=True)))

    def _with_labels(self, labels: Labels) -> int:
        number = self._ids.setdefault(frozenset(labels.items()), self._next_id)
        if number == self._next_id:
            self._next_id += 1
            self.series[number] = Series(number, labels, Sums())
            self._changed.add(number)
            self._hidden.add(number)
        return number

    def count(self, call: Call) -> None:
        """Adds a call that has just been given its series."""
        call.add_to(self._growing(self.series[call.series]))

    def grow(self, call: Call, growth: Sums) -> None:
        series = self.series.get(call.series) or self.series[self.series_of(call)]
        if series.labels["currency"] != call.terms.currency and growth.cost:
            # A late view can bring a cost in another currency, which must not be added to this one's.
            series = self.series[self._with_labels(series.labels | {"currency": self._labels.currency(call.terms.currency)})]
        self._growing(series).add(growth)

    def _growing(self, series: Series) -> Sums:
        if not series.has_grown:
            series.has_grown = True
            self._grown.append(series)
        return series.sums

    def observe(self, labels: Labels, context: Context, at: int) -> None:
        key = self._labels.shown("agent", labels.get("agent")), self._labels.model(context.model or labels.get("model"))
        known = self.occupancy.get(key)
        if known is None or at >= known.at:
            used = known.used if known and context.used is None else context.used
            self.occupancy[key] = Occupancy(key[0], key[1], at, used, context.window or (known.window if known else None))

    def apply(self, now: float) -> list[Series]:
        """Shows the series whose time has come, and returns all that need storing."""
        changed, self._changed = self._changed, set()
        for series in self._grown:
            series.has_grown = False
            changed.add(series.id)
        self._grown.clear()
        for number in list(self._hidden):
            series = self.series[number]
            if series.hidden_until is None:
                series.hidden_until = now + self._zero_for
            if series.hidden_until <= now:
                series.hidden_until = None
                self._hidden.remove(number)
                changed.add(number)
        return [self.series[number] for number in changed]

    @property
    def has_news(self) -> bool:
        return bool(self._changed or self._hidden)

    def hidden(self) -> list[Series]:
        return [self.series[number] for number in self._hidden]

    def drop_retired(self, before: float) -> list[int]:
        """The newest stays, so that its id is never given to another series."""
        gone = [
            series.id
            for series in self.series.values()
            if series.retired_at is not None and series.retired_at < before and series.id != self._next_id - 1
        ]
        for number in gone:
            del self._ids[frozenset(self.series.pop(number).labels.items())]
            self._hidden.discard(number)
            self._changed.discard(number)
            self._found.clear()
            self._latest = None
        return gone
