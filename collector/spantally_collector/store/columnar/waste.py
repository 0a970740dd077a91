"""The queries behind `savings`. Each call gets at most one kind of waste, and never more of it than the call cost."""

from collections.abc import Collection, Iterator, Sequence
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.times import DAY
from spantally.prices.stored_rates import read_rates
from spantally.prices.tariff import ENDLESS
from spantally.prices.units import CACHE_READ, CACHE_WRITE, INPUT, OUTPUT
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.store.columnar.columns import UTC_DAY, moment
from spantally_collector.store.columnar.snapshot import Snapshot

ROWS_AT_ONCE: Final = 500_000  # or else one day's
MIN_SAME_CALLS: Final = 3
MIN_TELLING_OUTPUT: Final = 20  # shorter answers have equal lengths by chance
MIN_LOOP_CALLS: Final = 25
LOOP_TIMES: Final = 5  # the length that 95% of the agent's runs stay within
MIN_RUNS_TO_COMPARE: Final = 20
MIN_TURNS: Final = 3
UPS_BEYOND_CHANCE: Final = 5
MIN_CACHED_TOKENS: Final = 1024
CACHE_SECONDS: Final = 300
MIN_WRITES_FOR_A_READ: Final = 10
CLIFF_PERCENT: Final = 10

_RATES: Final = ("fresh_rate", "read_rate", "write_rate", "output_rate")
_STEPS: Final = {
    "rates": "VARCHAR", "above": "BIGINT", "up_to": "BIGINT",
    **dict.fromkeys([*_RATES, *(f"lower_{name}" for name in _RATES)], "DOUBLE"),
}  # fmt: skip
_COST: Final = "(fresh * {0}fresh_rate + reads * {0}read_rate + writes * {0}write_rate + answer * {0}output_rate)"

# Names are left out of the calls, which are then twice as quick to go through.
_NAMES: Final = "tenant, service, agent, model, currency"
_WHOSE: Final = f"hash({_NAMES})"
_THREAD: Final = "hash(run_id, agent, model)"

# A thread is one agent's calls to one model in a run. A conversation is the same in a session, which may span runs.
_CALLS: Final = f"""
    SELECT {_THREAD} AS thread, hash(service, agent, model) AS job,
        hash(if(session = '{UNKNOWN}', run_id, session), tenant, agent, model) AS conversation,
        hash(tenant, service, agent, model, {UTC_DAY}) AS cache, hash(emitter, provider) AS reporter,
        epoch_us(called_at) AS micros, hash(trace_id, call_id) AS id, outcome = 'error' AS failed, calls = 1 AS is_single,
        coalesce(input_tokens, 0) AS size, fresh_input_tokens AS fresh, coalesce(output_tokens, 0) AS answer,
        coalesce(cache_read_tokens, 0) AS reads, coalesce(cache_write_tokens, 0) AS writes,
        cache_read_tokens IS NOT NULL AS is_measured, cost_nanos AS cost, hash(rates) AS tariff,
        {_WHOSE} AS whose, position"""

_WASTE: Final = f"""
    WITH calls AS MATERIALIZED ({{calls}}),
    answered AS NOT MATERIALIZED (FROM calls WHERE NOT failed AND is_single AND answer > 0 AND size > 0),
    threads AS MATERIALIZED (
        SELECT job, thread, count(*) AS length, arg_max(size, micros) >= 1.5 * arg_min(size, micros) AS grows,
            bit_count(bit_or(1::UBIGINT << (hash(size) % 64))) AS sizes  -- at most as many as it has
        FROM answered GROUP BY job, thread),
    repeats AS (
        SELECT thread, size, arg_min(id, micros) AS first_id
        FROM answered JOIN (FROM threads WHERE length - sizes >= {MIN_SAME_CALLS - 1}) USING (thread)
        GROUP BY thread, size, length
        HAVING count(*) >= {MIN_SAME_CALLS} AND (min(answer) = max(answer) AND min(answer) >= {MIN_TELLING_OUTPUT}
            OR count(*) > {MIN_SAME_CALLS} AND 4 * count(*) >= length)),
    usual AS (SELECT job, quantile_disc(length, 0.95) AS most FROM threads GROUP BY job HAVING count(*) >= {MIN_RUNS_TO_COMPARE}),
    loops AS (
        SELECT id FROM answered JOIN (
            SELECT thread, most FROM threads JOIN usual USING (job)
            WHERE grows AND length >= greatest({MIN_LOOP_CALLS}, {LOOP_TIMES} * most)) USING (thread)
        QUALIFY row_number() OVER (PARTITION BY thread ORDER BY micros, id) > most),
    uncached AS (
        SELECT conversation FROM answered SEMI JOIN (SELECT DISTINCT reporter FROM answered WHERE is_measured) USING (reporter)
        GROUP BY conversation HAVING count(*) >= {MIN_TURNS} AND max(reads + writes) = 0),
    turns AS (
        SELECT id, job, conversation, size, lag(size) OVER in_order AS earlier, micros - lag(micros) OVER in_order AS pause,
            thread = lag(thread) OVER in_order AS is_same_run
        FROM answered SEMI JOIN uncached USING (conversation)
        WINDOW in_order AS (PARTITION BY conversation ORDER BY micros, id)),
    trends AS MATERIALIZED (
        SELECT job, conversation, count(*) AS length,
            count(*) FILTER (size > earlier) AS ups, count(*) FILTER (size < earlier) AS downs,
            count(*) FILTER (size > earlier AND is_same_run) AS ups_in_runs,
            count(*) FILTER (size < earlier AND is_same_run) AS downs_in_runs
        FROM turns GROUP BY job, conversation),
    -- Unrelated prompts grow as often as they shrink. So growth must be the job's habit, or go on for too long to be chance.
    habits AS (
        SELECT job, sum(ups_in_runs + downs_in_runs) > 0 AS has_runs,
            if(has_runs, sum(ups_in_runs), sum(ups)) AS all_ups, if(has_runs, sum(downs_in_runs), sum(downs)) AS all_downs
        FROM trends GROUP BY job),
    growing AS (
        SELECT conversation FROM trends JOIN habits USING (job)
        WHERE ups >= greatest({MIN_TURNS - 1}, 0.6 * length) AND ups >= 4 * downs_in_runs AND (
            all_ups >= 4 * all_downs OR all_ups - all_downs >= 3 * sqrt(all_ups + all_downs)
            OR ups >= {UPS_BEYOND_CHANCE} + 3 * downs)),
    reusable AS (
        SELECT id, earlier, size - earlier AS added,
            row_number() OVER (PARTITION BY conversation ORDER BY size, id) = 1 AS is_first
        FROM turns SEMI JOIN growing USING (conversation)
        WHERE size > earlier AND earlier >= {MIN_CACHED_TOKENS} AND pause <= {CACHE_SECONDS * 10**6}),
    unread AS (
        SELECT cache FROM calls GROUP BY cache
        HAVING sum(writes) > 0 AND sum(writes) >= {MIN_WRITES_FOR_A_READ} * sum(reads)),
    judged AS (
        SELECT whose, thread, position, cost,
            CASE WHEN failed THEN 'paid_failures'
                WHEN is_single AND first_id <> call.id THEN 'repeated_calls'
                WHEN loops.id IS NOT NULL THEN 'long_loops'
                WHEN earlier IS NOT NULL AND read_rate < fresh_rate THEN 'cache_unused'
                WHEN unread.cache IS NOT NULL AND write_rate > fresh_rate AND reads + writes > 0 THEN 'cache_never_read'
                WHEN is_single AND above > 0 AND 100 * call.size <= {100 + CLIFF_PERCENT} * above THEN 'context_cliff'
            END AS kind,
            CASE kind
                WHEN 'cache_unused' THEN
                    earlier * (fresh_rate - read_rate) - (added + if(is_first, earlier, 0)) * greatest(write_rate - fresh_rate, 0)
                WHEN 'cache_never_read' THEN writes * (write_rate - fresh_rate) - reads * (fresh_rate - read_rate)
                WHEN 'context_cliff' THEN {_COST.format("")} - {_COST.format("lower_")}
            END / nullif({_COST.format("")}, 0) AS part,
            if(kind IN ('paid_failures', 'repeated_calls', 'long_loops'), cost, (coalesce(part, 0) * cost)::BIGINT) AS amount
        FROM calls AS call
        LEFT JOIN repeats USING (thread, size) LEFT JOIN loops ON loops.id = call.id LEFT JOIN reusable ON reusable.id = call.id
        LEFT JOIN unread ON unread.cache = call.cache
        LEFT JOIN {{steps}} ON tariff = hash(rates) AND call.size > above AND call.size <= up_to)
    SELECT kind, whose, sum(amount), sum(calls), max((amount, position, thread))
    FROM (SELECT kind, whose, thread, min(position) AS position, sum(amount) AS amount, count(*) AS calls
          FROM judged WHERE kind IS NOT NULL AND cost > 0 GROUP BY ALL)
    GROUP BY ALL"""


class Spender(NamedTuple):
    tenant: str
    service: str
    agent: str
    model: str
    currency: str


class Example(NamedTuple):
    """A run, whose id `run_ids` finds."""

    amount: int
    position: int
    thread: int


class Waste(NamedTuple):
    kind: str
    spender: Spender
    amount: int  # billionths
    calls: int
    worst: Example


class Prepaid(NamedTuple):
    """Calls that a fixed cost pays for, so that fewer tokens would save nothing."""

    where: Sequence[Filter]
    period: Period


def _step_rows(texts: Sequence[str]) -> Iterator[list[object]]:
    """Each size of call that has its own rates, with those and the rates of the size below."""
    for text in texts:
        steps, lower = read_rates(text).ours.steps, None
        for (above, rates), up_to in zip(steps.items(), [*list(steps)[1:], ENDLESS], strict=True):
            fresh = rates.get(INPUT, 0)
            own = list(map(float, [fresh, rates.get(CACHE_READ, fresh), rates.get(CACHE_WRITE, fresh), rates.get(OUTPUT, 0)]))
            yield [text, above, up_to, *own, *(lower or own)]
            lower = own


def _pieces(snapshot: Snapshot, period: Period) -> Iterator[Period]:
    since, rows = period.since, 0
    for day in snapshot.days(period):
        if rows >= ROWS_AT_ONCE:
            yield Period(since, day * DAY)
            since, rows = day * DAY, 0
        rows += snapshot.rows_in_files(day)
    yield Period(since, period.until)


def _condition(snapshot: Snapshot, prepaid: Prepaid) -> str:
    since, until = map(moment, prepaid.period)
    return " AND ".join([f"called_at >= {since}", f"called_at < {until}", *map(snapshot.condition, prepaid.where)])


def find_waste(
    snapshot: Snapshot, where: Sequence[Filter], period: Period, prepaid: Sequence[Prepaid]
) -> tuple[dict[Spender, int], list[Waste]]:
    """What each spender spent, and wasted. A large ledger is read a few days at a time, so one may come several times."""
    duck, entries = snapshot.duck, snapshot.entries(where, period)
    spent = duck.run(f"SELECT {_WHOSE}, {_NAMES}, sum(cost_nanos) FROM {entries} GROUP BY {_NAMES}")
    spenders = {whose: Spender(*names) for whose, *names, _ in spent}
    texts = duck.run(f"SELECT DISTINCT rates FROM {entries} WHERE rates <> ''")
    steps = duck.table(_STEPS, _step_rows([text for (text,) in texts]))
    is_metered = " AND ".join(["true", *(f"NOT ({_condition(snapshot, one)})" for one in prepaid)])
    queries = [
        _WASTE.format(calls=f"{_CALLS} FROM {snapshot.calls(where, piece)} WHERE {is_metered}", steps=steps)
        for piece in _pieces(snapshot, period)
    ]
    wastes = [
        Waste(kind, spenders[whose], amount, calls, Example(*worst))
        for kind, whose, amount, calls, worst in duck.run_side_by_side(queries)
    ]
    return {spenders[whose]: cost for whose, *_, cost in spent}, wastes


def run_ids(snapshot: Snapshot, period: Period, examples: Collection[Example]) -> dict[Example, str]:
    positions = ", ".join(["-1", *(str(example.position) for example in examples)])
    query = f"SELECT DISTINCT {_THREAD}, run_id FROM {snapshot.entries(period=period)} WHERE position IN ({positions})"
    by_thread = dict(snapshot.duck.run(query))
    return {example: by_thread[example.thread] for example in examples}


def example_runs(snapshot: Snapshot, dimension: str, prepaid: Prepaid) -> dict[str, str]:
    """For each value of a dimension, the run of its largest call."""
    largest = "arg_max(run_id, coalesce(input_tokens, 0))"
    return dict(snapshot.duck.run(f"SELECT {snapshot.column(dimension)}, {largest} FROM {snapshot.calls(*prepaid)} GROUP BY 1"))
