"""How long and how safely the ledger is kept, and where it is copied."""

from typing import Annotated

from pydantic import Field

from spantally_collector.config.section import Duration, Section


class Postgres(Section):
    url_env: str = "SPANTALLY_POSTGRES_URL"  # the config never holds a password


class Ledger(Section):
    retention: Annotated[Duration, Field(ge=3600)] | None = None
    fsync: bool = True
    ephemeral: bool = False
    postgres: Postgres | None = None
