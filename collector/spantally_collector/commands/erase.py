from typing import Annotated

from typer import Option

from spantally_collector.commands._options import ConfigFile


def command(
    user: Annotated[str, Option(metavar="ID", help="The value of the `user` dimension.")], config: ConfigFile = None
) -> None:
    """Remove one user's identity from every store, for good. Their spend stays, under the user `erased`."""
    from spantally_collector.config.load import load_config
    from spantally_collector.errors import UserError
    from spantally_collector.maintenance.erase import erase, identities_of
    from spantally_collector.reports import open_source
    from spantally_collector.store.database import FILE_NAME, Database
    from spantally_collector.store.tombstones import ERASED, digest_of

    settings, user = load_config(config), user.strip()
    if user in ("", "unknown", ERASED):
        raise UserError(f"{user!r} is not a user.")
    with open_source(settings) as source:
        identities = identities_of(user, source)
    digests, names = list(map(digest_of, identities)), {value for _, value in identities}
    if postgres := settings.ledger.postgres:
        from spantally_collector.fleet.connection import connected
        from spantally_collector.fleet.maintenance import erase_from_fleet

        with connected(postgres) as connection:
            print(f"Calls changed in PostgreSQL: {erase_from_fleet(connection, identities):,}. Instances follow by themselves.")
    if not postgres or (settings.data_dir / FILE_NAME).is_file():
        with Database(settings.data_dir, "write", fsync=True) as database:
            print(f"Calls changed in {settings.data_dir}: {erase(database, digests, names):,}.")
    print("Backups, exports and your trace backend are not changed.")
