-- What has been forwarded of each run; sent.py says what is in `state`.
-- A row with no `idle_since` is kept as long as the ledger has a part of its run.
CREATE TABLE sent (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, idle_since REAL, state BLOB NOT NULL);
CREATE INDEX sent_by_age ON sent (idle_since) WHERE idle_since IS NOT NULL;

-- The spans of a run that has too many for its `state`. `has_usage` is NULL unless the span is an owner.
CREATE TABLE sent_spans (sent INTEGER NOT NULL, span BLOB NOT NULL, has_usage INTEGER, PRIMARY KEY (sent, span)) WITHOUT ROWID;

CREATE TRIGGER sent_goes_with_parts AFTER DELETE ON parts BEGIN
    UPDATE sent SET idle_since = old.written WHERE key = old.run AND idle_since IS NULL;
END;
