from spantally_collector.commands._options import ConfigFile


def command(config: ConfigFile = None) -> None:
    """Bring what an older spantally stored to this version's format. Other commands do so when they first need it."""
    from spantally_collector.config.load import load_config
    from spantally_collector.fleet.copying import copying_at_end
    from spantally_collector.store.database import FILE_NAME
    from spantally_collector.store.formats import FORMAT
    from spantally_collector.store.opening import open_fleet, open_folder

    settings = load_config(config)
    has_folder = settings.ledger.postgres is None or (settings.data_dir / FILE_NAME).is_file()
    if has_folder:
        open_folder(settings).close()
        print(f"{settings.data_dir} has format {FORMAT}.")
    if settings.ledger.postgres:
        with open_fleet(settings, may_create=True):
            print(f"The ledger in PostgreSQL has format {FORMAT}.")
        if has_folder:
            with open_folder(settings, "write") as database, copying_at_end(settings, database):
                pass
