"""The queries behind lists of runs."""

from collections.abc import Iterator, Sequence

from spantally.model.part import RECEIVED
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.columnar.columns import literal, moment
from spantally_collector.store.columnar.snapshot import Snapshot


def last_calls(snapshot: Snapshot, where: Sequence[Filter], period: Period) -> dict[str, int]:
    """By trace id, in Unix nanoseconds."""
    times = f"SELECT trace_id, called_at FROM {snapshot.entries(where, period)} GROUP BY ALL HAVING sum(sign) > 0"
    return dict(snapshot.duck.run(f"SELECT trace_id, epoch_us(max(called_at)) * 1000 FROM ({times}) GROUP BY ALL"))


def values_starting_with(snapshot: Snapshot, dimension: str, start: str, where: Sequence[Filter], limit: int) -> list[str]:
    """In any case and of all time, the shortest first. This test is made once for each value in a file's dictionary."""
    column = snapshot.column(dimension)
    rows = f"{snapshot.entries(where)} WHERE starts_with(lower({column}), lower({literal(start)}))"
    found = f"SELECT {column} AS value FROM {rows} GROUP BY 1 HAVING sum(sign) > 0"
    query = f"FROM ({found}) ORDER BY length(value), value LIMIT {limit}"
    return [value for (value,) in snapshot.duck.run(query)]


def lately_active(snapshot: Snapshot, where: Sequence[Filter], period: Period, since: int) -> Iterator[str]:
    """The runs that the service has added a call to since a time, the costliest first."""
    recent = snapshot.duck.new_name()
    snapshot.duck.run(
        f"""CREATE TABLE {recent} AS SELECT DISTINCT trace_id FROM {snapshot.entries()}
            WHERE written >= {moment(since)} AND reason = '{RECEIVED}'"""
    )
    query = f"""SELECT trace_id FROM {snapshot.entries(where, period)} SEMI JOIN {recent} USING (trace_id)
                GROUP BY trace_id, currency HAVING sum(sign) > 0 ORDER BY sum(cost_nanos) DESC, trace_id"""
    return (trace for (trace,) in snapshot.duck.stream(query))
