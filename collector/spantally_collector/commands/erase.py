from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile


def command(
    user: Annotated[str, Option(metavar="ID", help="The value of the `user` dimension.")], config: ConfigFile = None
) -> None:
    """Remove one user's identity from every store, for good. Their spend stays, under the user `erased`."""
    from spantally.model.call import ERASED, UNKNOWN
    from spantally_collector.config.load import load_config
    from spantally_collector.errors import UserError
    from spantally_collector.maintenance.erase import erase_from_folder, identities_of
    from spantally_collector.store.database import Database
    from spantally_collector.store.tombstones import tombstone_of

    settings, user = load_config(config), user.strip()
    if user in ("", UNKNOWN, ERASED):
        raise UserError(f"{user!r} is not a user.")
    with Database(settings.data_dir, "write", fsync=True) as database:
        identities = identities_of(user, database, ("journal", "unresolved", "parts"))
        calls = erase_from_folder(database, map(tombstone_of, identities), {value for _, value in identities})
        print(f"Calls changed in {settings.data_dir}: {calls:,}.")
        if not database.empty_log():
            raise UserError(
                "The identity is gone from every table, but a long report holds old pages on disk. Run erase again when it ends."
            )
    print("Backups, exports and your trace backend are not changed.")
    if any(user in (*lookup.values, *lookup.values.values()) for lookup in settings.lookups):
        print("A lookup in your config still names this user: remove that line.")
