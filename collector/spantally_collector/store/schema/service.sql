-- The records of acknowledged requests, until they are in the ledger.
CREATE TABLE journal (id INTEGER PRIMARY KEY, arrived REAL NOT NULL, records BLOB NOT NULL, labels TEXT NOT NULL);

-- The records of runs that could not be resolved. They are tried again at each start.
CREATE TABLE unresolved (id INTEGER PRIMARY KEY, run BLOB NOT NULL, records BLOB NOT NULL, labels TEXT NOT NULL);

CREATE TABLE series (id INTEGER PRIMARY KEY, state TEXT NOT NULL);

CREATE TABLE problems (
    cause TEXT NOT NULL,
    emitter TEXT NOT NULL,
    detail TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_at REAL NOT NULL,
    PRIMARY KEY (cause, emitter, detail)
) WITHOUT ROWID;
