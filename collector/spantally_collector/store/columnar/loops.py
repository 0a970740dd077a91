"""The latest runs' calls, in order, for checks on how counts move from one call to the next."""

from typing import Final, NamedTuple

from spantally.model.times import DAY
from spantally_collector.query.periods import Period
from spantally_collector.store.columnar.snapshot import Snapshot

MAX_DAYS: Final = 7
MAX_CALLS: Final = 20_000


class Turn(NamedTuple):
    input: int
    output: int
    worth: int  # its cost in billionths, if that is in US dollars
    at: float  # Unix seconds


def latest_sequences(snapshot: Snapshot, min_length: int) -> list[tuple[str, list[Turn]]]:
    """With its emitter, each sequence of one agent's answered calls to one model.

    A sequence lies in one trace. Traces of only one call make a sequence by their session, or else by their service.
    """
    first_day, rows = None, 0
    for day in reversed(snapshot.days()[-MAX_DAYS:]):
        if rows < MAX_CALLS:
            first_day, rows = day, rows + snapshot.rows_in_files(day)
    if first_day is None:
        return []
    found = snapshot.duck.run(f"""
        SELECT emitter, list(
            (input_tokens, output_tokens, if(currency = 'USD', cost_nanos, 0), epoch(called_at)) ORDER BY called_at, call_id)
        FROM (SELECT *, if(count(*) OVER (PARTITION BY trace_id) > 1, [trace_id], [service, session]) AS thread FROM (
            FROM {snapshot.calls(period=Period(first_day * DAY))}
            WHERE calls = 1 AND outcome = 'ok' AND input_tokens > 0 AND output_tokens > 0
            ORDER BY called_at DESC LIMIT {MAX_CALLS}))
        GROUP BY emitter, thread, agent, model HAVING count(*) >= {min_length}""")
    return [(emitter, [Turn(*turn) for turn in turns]) for emitter, turns in found]
