"""One PostgreSQL behind several instances. It needs the `postgres` extra, so only `replica` is imported unless it is configured."""
