-- Redacted requests that are waiting for their twins and stragglers. `body` is a plain protobuf export request.
-- A row is looked at one grace after `arrived`. That time is moved on for a row whose spans have to wait longer.
CREATE TABLE held (id INTEGER PRIMARY KEY, arrived REAL NOT NULL, signal TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX held_by_arrival ON held (arrived);

-- The rows of `held` that wait for an aggregate to be decided, by its run.
CREATE TABLE deferred (run BLOB NOT NULL, held INTEGER NOT NULL, PRIMARY KEY (run, held)) WITHOUT ROWID;
CREATE INDEX deferred_by_row ON deferred (held);

-- Corrected requests, in gzip, until the backend takes them.
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, signal TEXT NOT NULL, records INTEGER NOT NULL, body BLOB NOT NULL);

-- Runs that may need a provisional summary, and when to look at them again. A needless row does no harm.
CREATE TABLE summary_timers (run BLOB PRIMARY KEY, due REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX summary_timers_by_due ON summary_timers (due);
