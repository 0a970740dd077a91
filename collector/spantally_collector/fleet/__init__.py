"""One PostgreSQL behind several instances. psycopg is an extra, so it is imported only when a fleet is configured."""
