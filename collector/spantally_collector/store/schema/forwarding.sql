-- Redacted requests that are waiting for their twins and stragglers.
CREATE TABLE held (id INTEGER PRIMARY KEY, arrived REAL NOT NULL, signal TEXT NOT NULL, body BLOB NOT NULL);

-- Corrected requests, in gzip, until the backend takes them.
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, signal TEXT NOT NULL, records INTEGER NOT NULL, body BLOB NOT NULL);

-- What has left, for each run. A run that has calls has no `idle_since`, and is kept as long as they are.
CREATE TABLE sent (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, idle_since REAL, state BLOB NOT NULL);
CREATE INDEX sent_by_age ON sent (idle_since) WHERE idle_since IS NOT NULL;
