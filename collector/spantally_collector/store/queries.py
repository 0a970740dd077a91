"""Reads a ledger's calls from its log."""

from collections.abc import Iterator, Sequence

from spantally.model.call import Call
from spantally.model.money import NANOS
from spantally.model.sums import Sums, sums_from
from spantally_collector.query.periods import Period
from spantally_collector.query.source import EXPIRED, Filter, Slice, dimension_of
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.record_codec import from_json
from spantally_collector.store.retention import HOUR, PER_RUN, TOTALLED


class LedgerSource:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.calls_kept_since: int = ledger.tables.get("calls_kept_since") or 0

    def calls(self, where: Sequence[Filter], period: Period) -> Iterator[Call]:
        cursor, end = 0, self.ledger.last_part()
        while cursor < end:
            ids, cursor = self.ledger.parts_between(period.since, period.until, cursor, end, 2000)
            for part in self.ledger.parts(ids):
                for call in part.entries:
                    is_wanted = call.is_current and call.is_spend() and period.since <= call.at < period.until
                    if is_wanted and all(test.holds(call) for test in where):
                        yield call

    def _reduced(self, period: Period) -> Iterator[tuple[Call, Sums]]:
        query = f"SELECT hour, basis, labels, {', '.join(TOTALLED)} FROM totals WHERE hour >= ? AND hour < ?"
        rows = self.ledger.tables.execute(query, [-(-edge // HOUR) for edge in period]).fetchall()
        for hour, number, labels, *values, units in rows:
            basis, sums = self.ledger.dictionary.basis(number), sums_from(values)
            sums.cost += units * NANOS
            named = from_json(labels) | dict.fromkeys(PER_RUN, EXPIRED)
            yield (
                Call(b"", [], hour * HOUR, named, basis.emitters, None, basis.failed, basis.sampled, None, 0, None, basis.terms),
                sums,
            )

    def slices(self, by: Sequence[str], where: Sequence[Filter], period: Period) -> Iterator[Slice]:
        found: dict[tuple[tuple[str, ...], str, str, bool, bool, bool], Sums] = {}
        reduced = [(call, sums) for call, sums in self._reduced(period) if all(test.holds(call) for test in where)]
        for call, sums in (*reduced, *((call, call.sums()) for call in self.calls(where, period))):
            terms, values = call.terms, tuple(dimension_of(call, name) for name in by)
            found.setdefault((values, terms.currency, terms.provenance, terms.estimated, call.failed, call.sampled), Sums()).add(
                sums
            )
        return (Slice(*key, sums) for key, sums in found.items() if not sums.is_zero())

    def first_call(self, since: int) -> int | None:
        period = Period(since)
        return min([call.at for call, _ in self._reduced(period)] + [call.at for call in self.calls([], period)], default=None)
