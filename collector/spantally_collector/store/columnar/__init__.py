"""The ledger's entries as columns: Parquet files by day that follow the log, and DuckDB to query them.

The files are only a copy. `manifest` says how much of them still holds, `writing` brings them up to date, and a `Snapshot` joins
them with whatever it has to read from the log. So an answer is the same with no files at all, only slower.
"""
