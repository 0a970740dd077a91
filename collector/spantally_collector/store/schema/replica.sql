-- The runs that PostgreSQL has yet to hear of. Triggers fill it while a replica is configured.
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL);
