-- What the fleet's ledger has beside the tables of schema/.

CREATE FUNCTION numbers(bigint[]) RETURNS TABLE (value bigint) LANGUAGE sql IMMUTABLE AS 'SELECT unnest($1)';

-- A set of labels can be longer than a row of an index may be.
ALTER TABLE totals DROP CONSTRAINT totals_pkey;
CREATE UNIQUE INDEX totals_by_hour ON totals (hour, basis, hashtextextended(labels, 0));

-- How far each process has copied its data folder's log: see fleet/receipts.py.
CREATE TABLE receipts (
    token text PRIMARY KEY,
    position bigint NOT NULL,
    turns bigint NOT NULL,
    behind_at double precision -- when it last had much more to bring, unless it has caught up since
);
CREATE INDEX receipts_of_laggards ON receipts (behind_at) WHERE behind_at IS NOT NULL;

-- For fleet/amendments.py.
CREATE INDEX amendments ON parts (id) WHERE reason IN ('reprice', 'relabel');

-- So that an instance reads only the budgets' totals that have changed. Writers take turns, so versions appear in order.
CREATE SEQUENCE spend_versions;
ALTER TABLE spend ADD COLUMN version bigint;
CREATE INDEX spend_by_version ON spend (version);
CREATE FUNCTION next_spend_version() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN NEW.version := nextval('spantally.spend_versions'); RETURN NEW; END $$;
CREATE TRIGGER spend_changed BEFORE INSERT OR UPDATE ON spend FOR EACH ROW EXECUTE FUNCTION next_spend_version();

-- The days whose totals a ledger brought along when it joined the fleet.
CREATE TABLE joined_totals (digest bytea PRIMARY KEY);

-- Who is sending each alert, or has sent it: see fleet/alert_claims.py.
CREATE TABLE alert_claims (
    digest bytea PRIMARY KEY,
    sender text NOT NULL,
    at double precision NOT NULL,
    is_sent boolean NOT NULL
);
CREATE INDEX alert_claims_by_age ON alert_claims (at);

-- As in a data folder. PostgreSQL's text cannot hold NUL, so that is replaced.
CREATE VIEW calls AS
SELECT
    encode(parts.run, 'hex') AS trace_id,
    left(entry ->> 1, 16) AS call_id,
    to_timestamp(((entry ->> 2)::numeric / 1e9)::float8) AS time,
    coalesce(own.labels ->> 'tenant', 'unknown') AS tenant,
    coalesce(own.labels ->> 'user', 'unknown') AS "user",
    coalesce(own.labels ->> 'session', 'unknown') AS session,
    coalesce(own.labels ->> 'agent', 'unknown') AS agent,
    b.provider,
    b.model,
    CASE WHEN b.failed = 1 THEN 'error' ELSE 'ok' END AS outcome,
    own.labels,
    coalesce((entry -> 12 ->> 'calls')::bigint, 1) AS calls,
    (entry ->> 6)::bigint AS input_tokens,
    (entry ->> 8)::bigint AS cache_read_tokens,
    (entry ->> 9)::bigint AS cache_write_tokens,
    (entry ->> 7)::bigint AS output_tokens,
    (entry ->> 10)::bigint AS reasoning_tokens,
    (entry ->> 5)::numeric AS cost_nanos,
    b.currency,
    b.provenance,
    b.source,
    b.revision AS price_revision,
    b.estimated = 1 AS estimated
FROM parts
CROSS JOIN LATERAL (
    SELECT
        replace(replace(parts.labels, '\\', '\u005c'), '\u0000', '\ufffd')::jsonb AS label_sets,
        replace(replace(parts.entries, '\\', '\u005c'), '\u0000', '\ufffd')::jsonb AS entries
    OFFSET 0
) AS decoded
CROSS JOIN LATERAL jsonb_array_elements(decoded.entries) WITH ORDINALITY AS entries (entry, place)
CROSS JOIN LATERAL (SELECT decoded.label_sets -> (entry ->> 4)::integer AS labels) AS own
JOIN bases AS b ON b.id = (entry ->> 3)::bigint
WHERE parts.marks LIKE '%1%' AND substr(parts.marks, place::integer, 1) = '1' AND entry ->> 0 = '1';
