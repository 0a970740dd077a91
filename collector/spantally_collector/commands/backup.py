from pathlib import Path
from typing import Annotated

from typer import Argument

from spantally_collector.commands._options import ConfigFile


def command(
    folder: Annotated[Path, Argument(help="A new folder. To restore, make it the data_dir.")], config: ConfigFile = None
) -> None:
    """Copy the store as it is at one moment, while the service runs or without it. The day files are rebuilt from it."""
    from spantally_collector.config.load import load_config
    from spantally_collector.store.database import Database

    with Database(load_config(config).data_dir, any_format=True) as database:
        print(f"Wrote {database.back_up(folder)}.")
