CREATE SCHEMA IF NOT EXISTS spantally;
SET search_path = spantally;

CREATE TABLE format (version integer NOT NULL, calls_kept_since bigint NOT NULL);
INSERT INTO format VALUES (1, 0);

-- One row for each call, whichever instance saw it. Past retention, rows with no `call` hold an hour's totals.
CREATE TABLE calls (
    trace_id bytea,
    call_id bytea,
    at bigint NOT NULL,
    labels jsonb NOT NULL,
    emitter text NOT NULL,
    provider text NOT NULL,
    model text NOT NULL,
    canonical_model text NOT NULL,
    currency text NOT NULL,
    provenance text NOT NULL,
    source text NOT NULL,
    revision text NOT NULL,
    estimated boolean NOT NULL,
    failed boolean NOT NULL,
    sampled boolean NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cost numeric NOT NULL,
    fresh_input_tokens bigint NOT NULL,
    measured_input_tokens bigint NOT NULL,
    calls_without_usage bigint NOT NULL,
    call bytea,
    UNIQUE (trace_id, call_id)
);
CREATE INDEX calls_by_time ON calls (at);

-- `writer` is the instance that has all of a run, if one has. `records` let a run that was split be resolved whole.
CREATE TABLE runs (
    trace_id bytea PRIMARY KEY,
    writer text,
    ended text,
    closed boolean NOT NULL,
    visited timestamptz NOT NULL DEFAULT now(),
    records bytea,
    links bytea
);
CREATE INDEX remembered_runs ON runs (visited) WHERE records IS NOT NULL;
CREATE INDEX open_runs ON runs (visited) WHERE NOT closed;

CREATE TABLE erased (digest bytea PRIMARY KEY);
