CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- The log. A part is what one step added to one run; part_codec.py says what is in each column.
CREATE TABLE parts (
    id INTEGER PRIMARY KEY,
    run BLOB NOT NULL,
    written REAL NOT NULL,
    reason TEXT NOT NULL,
    due REAL NOT NULL, -- when a wait ends, or 0
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    idle_bytes INTEGER NOT NULL, -- of records that are to be forgotten
    marks TEXT NOT NULL, -- for each entry, 1 if it is current
    counting BLOB NOT NULL, -- for each entry, what the counters have had
    labels TEXT NOT NULL, -- a JSON list of the label sets that its records and entries point to
    entries TEXT NOT NULL,
    records BLOB NOT NULL
);
CREATE INDEX parts_by_due ON parts (due) WHERE due > 0;
CREATE INDEX parts_to_forget ON parts (id) WHERE idle_bytes > 0;

-- How parts are found: see spantally/model/keys.py.
CREATE TABLE keys (key INTEGER NOT NULL, part INTEGER NOT NULL, PRIMARY KEY (key, part)) WITHOUT ROWID;
-- Those of the latest steps, as 64-bit words, until they are merged into `keys`: see key_index.py.
CREATE TABLE key_batches (part INTEGER PRIMARY KEY, pairs BLOB NOT NULL);

-- The twin index: see spantally/matching/index.py.
CREATE TABLE slots (slot INTEGER NOT NULL, part INTEGER NOT NULL, views BLOB NOT NULL);
CREATE INDEX slots_by_time ON slots (slot, part);

-- Of long runs, and of those that the counters have had too much of.
CREATE TABLE summaries (run BLOB PRIMARY KEY, summary TEXT NOT NULL);

-- Parts of long runs whose records have new ancestors, and are yet to be resolved again.
CREATE TABLE revisits (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run BLOB NOT NULL, part INTEGER NOT NULL, parent BLOB NOT NULL, since INTEGER NOT NULL
);

-- The prices and the lookups that entries were derived by.
CREATE TABLE revisions (digest TEXT PRIMARY KEY, settings TEXT NOT NULL);

-- Emitters, dialects and routes.
CREATE TABLE shared (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, value TEXT NOT NULL);

-- What calls that were made and priced alike have in common. The columns after `value` repeat parts of it, for SQL.
CREATE TABLE bases (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    value TEXT NOT NULL,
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

-- What retention has left of older calls. `hour` counts from 1970. Cost is in two parts, so that 64 bits hold any sum.
CREATE TABLE totals (
    hour INTEGER NOT NULL,
    basis INTEGER NOT NULL,
    labels TEXT NOT NULL,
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
    PRIMARY KEY (hour, basis, labels)
) WITHOUT ROWID;

-- The current entries, by the places that entry_codec.py gives their fields.
CREATE VIEW call_rows AS
SELECT
    parts.run,
    parts.first_at,
    parts.last_at,
    substr(json_extract(entry.value, '$[1]'), 1, 16) AS call_id,
    json_extract(entry.value, '$[2]') AS at,
    json_extract(entry.value, '$[3]') AS basis,
    json_extract(parts.labels, '$[' || json_extract(entry.value, '$[4]') || ']') AS labels,
    json_extract(entry.value, '$[5]') AS cost,
    json_extract(entry.value, '$[6]') AS input_tokens,
    json_extract(entry.value, '$[7]') AS output_tokens,
    json_extract(entry.value, '$[8]') AS cache_read_tokens,
    json_extract(entry.value, '$[9]') AS cache_write_tokens,
    json_extract(entry.value, '$[10]') AS reasoning_tokens,
    coalesce(json_extract(entry.value, '$[12].calls'), 1) AS calls
FROM parts, json_each(parts.entries) AS entry
WHERE substr(parts.marks, entry.key + 1, 1) = '1' AND json_extract(entry.value, '$[0]') = 1;

-- Documented in docs/open-data.md.
CREATE VIEW calls AS
SELECT
    lower(hex(c.run)) AS trace_id,
    c.call_id,
    strftime('%Y-%m-%dT%H:%M:%fZ', c.at / 1e9, 'unixepoch') AS time,
    coalesce(json_extract(c.labels, '$.tenant'), 'unknown') AS tenant,
    coalesce(json_extract(c.labels, '$.user'), 'unknown') AS "user",
    coalesce(json_extract(c.labels, '$.session'), 'unknown') AS session,
    coalesce(json_extract(c.labels, '$.agent'), 'unknown') AS agent,
    b.provider,
    b.model,
    iif(b.failed, 'error', 'ok') AS outcome,
    c.labels,
    c.calls,
    c.input_tokens,
    c.cache_read_tokens,
    c.cache_write_tokens,
    c.output_tokens,
    c.reasoning_tokens,
    c.cost AS cost_nanos,
    b.currency,
    b.provenance,
    b.source,
    b.revision AS price_revision,
    b.estimated
FROM call_rows AS c JOIN bases AS b ON b.id = c.basis;
