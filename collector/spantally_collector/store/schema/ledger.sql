CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- The records of acknowledged requests, until their runs have been visited.
CREATE TABLE journal (id INTEGER PRIMARY KEY, arrived REAL NOT NULL, records BLOB NOT NULL);

-- What many calls have in common. `labels` has every dimension but user, session and run_id.
CREATE TABLE groups (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    labels TEXT NOT NULL,
    terms TEXT NOT NULL,
    emitter TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    canonical_model TEXT NOT NULL,
    currency TEXT NOT NULL,
    provenance TEXT NOT NULL,
    source TEXT NOT NULL,
    revision TEXT NOT NULL,
    estimated INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    sampled INTEGER NOT NULL
);

-- A row for each run is half the work of a row for each call. `calls` is a JSON list of the arrays that rows.py defines, and
-- `labels` a list of the objects with user, session and run_id that they point to.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL,
    part INTEGER NOT NULL,
    first_at INTEGER,
    last_at INTEGER,
    ended TEXT,
    closed INTEGER NOT NULL,
    due REAL,
    records INTEGER,
    calls TEXT NOT NULL,
    labels TEXT NOT NULL,
    seen BLOB NOT NULL,
    state BLOB
);
CREATE UNIQUE INDEX runs_by_key ON runs (key, part);
CREATE INDEX runs_by_time ON runs (last_at, first_at) WHERE last_at IS NOT NULL;
CREATE INDEX runs_by_due ON runs (due) WHERE due IS NOT NULL;

-- A run's records, to resolve it again. A visit moves them to the end, so the oldest are forgotten from the front.
CREATE TABLE records (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, visited REAL NOT NULL, data BLOB NOT NULL);

-- Sums by UTC hour and day. `start` counts hours since 1970. Cost is in two parts, so that 64 bits hold any sum.
CREATE TABLE rollups (
    hours INTEGER NOT NULL,
    start INTEGER NOT NULL,
    group_id INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    reasoning_tokens INTEGER NOT NULL,
    cost_nanos INTEGER NOT NULL,
    fresh_input_tokens INTEGER NOT NULL,
    measured_input_tokens INTEGER NOT NULL,
    calls_without_usage INTEGER NOT NULL,
    cost_units INTEGER NOT NULL,
    PRIMARY KEY (hours, start, group_id)
) WITHOUT ROWID;

-- The totals of aggregates that run over a session.
CREATE TABLE running_totals (
    series BLOB NOT NULL, end_at INTEGER NOT NULL, run BLOB NOT NULL, total BLOB NOT NULL, PRIMARY KEY (series, end_at)
) WITHOUT ROWID;

CREATE TABLE series (id INTEGER PRIMARY KEY, state TEXT NOT NULL);

CREATE TABLE problems (
    cause TEXT NOT NULL,
    emitter TEXT NOT NULL,
    detail TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_at REAL NOT NULL,
    PRIMARY KEY (cause, emitter, detail)
) WITHOUT ROWID;

CREATE VIEW call_rows AS
SELECT
    runs.key,
    runs.first_at,
    runs.last_at,
    substr(json_extract(value, '$[0]'), 1, 16) AS call_id,
    json_extract(value, '$[1]') AS at,
    json_extract(value, '$[2]') AS group_id,
    json_extract(runs.labels, '$[' || json_extract(value, '$[3]') || ']') AS own_labels,
    json_extract(value, '$[4]') AS cost,
    json_extract(value, '$[6][0]') AS input_tokens,
    json_extract(value, '$[6][1]') AS output_tokens,
    json_extract(value, '$[6][2]') AS cache_read_tokens,
    json_extract(value, '$[6][3]') AS cache_write_tokens,
    json_extract(value, '$[6][4]') AS reasoning_tokens,
    json_extract(value, '$[6]') IS NOT NULL AS has_usage,
    coalesce(json_extract(value, '$[7]'), 1) AS calls,
    json_extract(value, '$[9]') AS own_cost
FROM runs, json_each(runs.calls);

-- Documented in docs/ledger.md.
CREATE VIEW calls AS
SELECT
    lower(hex(c.key)) AS trace_id,
    c.call_id,
    strftime('%Y-%m-%dT%H:%M:%fZ', c.at / 1e9, 'unixepoch') AS time,
    coalesce(json_extract(g.labels, '$.tenant'), 'unknown') AS tenant,
    coalesce(json_extract(c.own_labels, '$.user'), 'unknown') AS "user",
    coalesce(json_extract(c.own_labels, '$.session'), 'unknown') AS session,
    coalesce(json_extract(g.labels, '$.agent'), 'unknown') AS agent,
    g.provider,
    g.model,
    iif(g.failed, 'error', 'ok') AS outcome,
    json_patch(g.labels, c.own_labels) AS labels,
    c.calls,
    c.input_tokens,
    c.cache_read_tokens,
    c.cache_write_tokens,
    c.output_tokens,
    c.reasoning_tokens,
    c.cost AS cost_nanos,
    g.currency,
    g.provenance,
    g.source,
    g.revision AS price_revision,
    g.estimated
FROM call_rows AS c JOIN groups AS g ON g.id = c.group_id;
