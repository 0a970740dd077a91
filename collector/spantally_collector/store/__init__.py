"""The data folder: one SQLite database with the journal, the ledger and the counters."""
