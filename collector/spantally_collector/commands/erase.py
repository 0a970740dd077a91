from contextlib import ExitStack
from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile


def command(
    user: Annotated[str, Option(metavar="ID", help="The value of the `user` dimension.")], config: ConfigFile = None
) -> None:
    """Remove one user's identity from every store, for good. Their spend stays, under the user `erased`."""
    from spantally.extract import Reader
    from spantally.model.call import ERASED, UNKNOWN
    from spantally.problems import Problems
    from spantally_collector.config.load import load_config
    from spantally_collector.errors import UserError
    from spantally_collector.maintenance.erase import bury, erase_from_folder, identities_of
    from spantally_collector.store.columnar.folder import discard_day_files
    from spantally_collector.store.database import FILE_NAME
    from spantally_collector.store.opening import open_fleet, open_folder
    from spantally_collector.store.tombstones import tombstone_of

    settings, user = load_config(config), user.strip()
    if user in ("", UNKNOWN, ERASED):
        raise UserError(f"{user!r} is not a user.")
    with ExitStack() as stack:
        fleet = stack.enter_context(open_fleet(settings)) if settings.ledger.postgres else None
        has_folder = fleet is None or (settings.data_dir / FILE_NAME).is_file()
        database = stack.enter_context(open_folder(settings, "write", fsync=True)) if has_folder else None
        stores = [(fleet, ("parts",)), (database, ("journal", "unresolved", "parts"))]
        identities = {found for tables, sources in stores if tables for found in identities_of(user, tables, sources)}
        tombstones = list(map(tombstone_of, identities))
        for tables, _ in stores:  # at once, so that a running service does not take the work for its own
            if tables:
                bury(tables, tombstones)
        if fleet:
            from spantally_collector.fleet.erasing import erase_from_fleet

            print(f"Calls changed in PostgreSQL: {erase_from_fleet(fleet, tombstones):,}. Instances follow by themselves.")
            discard_day_files(settings.data_dir, settings)
        if database:
            calls = erase_from_folder(
                database, tombstones, {value for _, value in identities}, Reader(settings.reading, Problems()).user_keys
            )
            print(f"Calls changed in {settings.data_dir}: {calls:,}.")
            if not database.empty_log():
                raise UserError(
                    "The identity is gone from every table, but a long report holds old pages on disk. "
                    "Run erase again when it ends."
                )
    print("Backups, exports and your trace backend are not changed.")
    if any(user in (*lookup.values, *lookup.values.values()) for lookup in settings.lookups):
        print("A lookup in your config still names this user: remove that line.")
