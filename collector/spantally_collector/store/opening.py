"""Opens a data folder, or the ledger that a config names: the fleet's if it has one. An older format is migrated first."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.store.database import Database, OlderFormat
from spantally_collector.store.formats import FORMAT
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.migrations import migrate_fleet, migrate_folder

if TYPE_CHECKING:
    from spantally_collector.store.postgres import PostgresTables


def open_folder(config: Config, mode: Literal["read", "write", "create"] = "read", fsync: bool = False) -> Database:
    try:
        return Database(config.data_dir, mode, fsync or config.ledger.fsync)
    except OlderFormat:
        migrate_folder(config)
    return Database(config.data_dir, mode, fsync or config.ledger.fsync)


def upgrade_folder(config: Config) -> bool:
    """True if it had an older format. Whatever else is wrong with it is left for whoever opens it."""
    try:
        Database(config.data_dir).close()
    except OlderFormat:
        return migrate_folder(config)
    except UserError:
        pass
    return False


def connect_fleet(config: Config, may_create: bool = False) -> "PostgresTables":
    """Raises UserError, or `postgres.Error` as the tables' methods do. `may_create` is for those who add records."""
    from spantally_collector.store.postgres import PostgresTables, newer_format
    from spantally_collector.store.postgres_schema import create_schema, has_older_instances, stored_format

    assert config.ledger.postgres is not None
    tables = PostgresTables(config.ledger.postgres)
    try:
        with tables.transaction("DEFERRED", checks_format=False):
            version = stored_format(tables)
            if version is not None and version < FORMAT and not may_create and has_older_instances(tables):
                raise UserError(
                    "The ledger in PostgreSQL is in use by an older spantally. Upgrade an instance first, or run `spantally "
                    "migrate`. Instances of the older version then keep their changes until they are upgraded."
                )
        if version is None and not may_create:
            raise UserError("PostgreSQL has no spantally ledger yet. Start an instance with this config first.")
        if version != FORMAT:
            with tables.transaction(checks_format=False):
                version = stored_format(tables)  # another instance may have been quicker
                if version is None:
                    create_schema(tables)
                elif version > FORMAT:
                    raise newer_format(version)
                elif version < FORMAT:
                    migrate_fleet(tables, version, config)
    except BaseException:
        tables.close()
        raise
    return tables


@contextmanager
def open_fleet(config: Config, may_create: bool = False) -> Iterator["PostgresTables"]:
    """For a command."""
    from spantally_collector.store import postgres

    try:
        with connect_fleet(config, may_create) as tables:
            yield tables
    except postgres.Error as error:
        raise UserError(f"Cannot use the fleet's ledger in PostgreSQL: {postgres.describe(error)}.") from None


@contextmanager
def open_ledger(config: Config, mode: Literal["read", "write"] = "read", local: bool = False) -> Iterator[Ledger]:
    """A reader gets one unchanging view. A writer begins its own transactions, and keeps them short: all writers take turns."""
    with open_fleet(config) if config.ledger.postgres and not local else open_folder(config, mode) as tables:
        if mode == "write":
            yield Ledger(tables)
        else:
            with tables.transaction("DEFERRED"):
                yield Ledger(tables)
