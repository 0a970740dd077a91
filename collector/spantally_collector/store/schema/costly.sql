-- The costliest runs of each hour, so that the page need not read them all.
CREATE TABLE costly (hour INTEGER NOT NULL, key BLOB NOT NULL, cost REAL NOT NULL, PRIMARY KEY (hour, key)) WITHOUT ROWID;
