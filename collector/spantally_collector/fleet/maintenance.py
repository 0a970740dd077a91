"""Erasure, retention and forgetting in the fleet's ledger."""

from collections.abc import Collection
from typing import Final

from spantally.model.totals import SUMS
from spantally_collector.fleet import rows
from spantally_collector.fleet.connection import Connection
from spantally_collector.maintenance.erase import scrub_run
from spantally_collector.query.source import EXPIRED
from spantally_collector.store.ledger import HOUR
from spantally_collector.store.rows import PER_RUN, to_json
from spantally_collector.store.tombstones import ERASED, Erased, Identity, digest_of

RUNS_AT_ONCE: Final = 200
CALLS_AT_ONCE: Final = 50_000
ALIKE: Final = ", ".join([*rows.TEXTS, "estimated", "failed", "sampled"])


def erased_in(connection: Connection) -> Erased:
    """The lock makes an erasure wait for the writes that began without knowing of it."""
    connection.execute("LOCK erased IN ROW SHARE MODE")
    return Erased(digest for (digest,) in connection.execute("SELECT digest FROM erased"))


def erase_from_fleet(connection: Connection, identities: Collection[Identity]) -> int:
    erased, changed = Erased(map(digest_of, identities)), 0
    with connection.transaction():
        connection.execute("LOCK erased IN EXCLUSIVE MODE")
        connection.execute("INSERT INTO erased SELECT unnest(%s::bytea[]) ON CONFLICT DO NOTHING", (list(erased.digests),))
    labels = [to_json({name: rows.storable(value)}) for name, value in identities]
    query = """SELECT trace_id FROM calls WHERE call IS NOT NULL AND labels @> ANY(%s::jsonb[])
               UNION SELECT trace_id FROM runs, unnest(%s::bytea[]) AS name
               WHERE position(name IN records || coalesce(links, '')) > 0"""
    keys = [key for (key,) in connection.execute(query, (labels, [value.encode() for _, value in identities]))]
    for start in range(0, len(keys), RUNS_AT_ONCE):
        with connection.transaction():
            rows.lock(connection, some := keys[start : start + RUNS_AT_ONCE])
            runs = list(rows.load(connection, some).values())
            changed += sum(scrub_run(shared.run, erased) for shared in runs)
            rows.store(connection, runs)
    for (name, _), label in zip(identities, labels, strict=True):
        connection.execute(
            "UPDATE calls SET labels = labels || %s::jsonb WHERE labels @> %s::jsonb", (to_json({name: ERASED}), label)
        )
    connection.execute("VACUUM calls, runs")
    return changed


def forget(connection: Connection, remember: float, horizon: int) -> None:
    old = "visited < now() - make_interval(secs => %s)"
    some = f"SELECT trace_id FROM runs WHERE records IS NOT NULL AND {old} LIMIT {CALLS_AT_ONCE} FOR UPDATE SKIP LOCKED"
    connection.execute(
        f"UPDATE runs SET records = NULL, links = NULL, closed = true WHERE trace_id IN ({some})".encode(), (remember,)
    )
    if not horizon:
        return
    expired = to_json(dict.fromkeys(PER_RUN, EXPIRED))
    roll_up = f"""
        WITH gone AS (
            DELETE FROM calls WHERE ctid IN (
                SELECT ctid FROM calls WHERE at < %(horizon)s AND call IS NOT NULL
                ORDER BY at LIMIT {CALLS_AT_ONCE} FOR UPDATE SKIP LOCKED
            ) RETURNING *
        ), totals AS (
            INSERT INTO calls SELECT NULL, NULL, at / {HOUR} * {HOUR}, labels || %(expired)s::jsonb, {ALIKE},
                {", ".join(f"sum({name})" for name in SUMS)}
            FROM gone GROUP BY 3, 4, {ALIKE}
        ), noted AS (
            UPDATE format SET calls_kept_since = greatest(calls_kept_since, %(horizon)s) WHERE EXISTS (SELECT FROM gone)
        )
        DELETE FROM runs WHERE trace_id IN (SELECT trace_id FROM gone)
            AND NOT EXISTS (SELECT FROM calls WHERE calls.trace_id = runs.trace_id AND at >= %(horizon)s)
    """
    connection.execute(roll_up.encode(), {"horizon": horizon, "expired": expired})
