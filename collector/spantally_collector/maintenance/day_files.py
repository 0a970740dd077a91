"""The process in which the service has its day files written. It is sent the config, and prints why it failed."""

import os
import pickle
import sys

from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.store.columnar.folder import FLEET, folder_of
from spantally_collector.store.columnar.writing import update
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.opening import open_fleet, open_folder


def update_day_files(config: Config) -> None:
    """Only an instance that has been asked for a fleet's report keeps a copy of the whole fleet's entries."""
    with open_folder(config) as database:
        update(folder_of(config, local=True), Ledger(database))
    if config.ledger.postgres and (config.data_dir / FLEET).is_dir():
        with open_fleet(config) as tables:
            update(folder_of(config), Ledger(tables))


if __name__ == "__main__":
    os.nice(10)
    try:
        update_day_files(pickle.load(sys.stdin.buffer))
    except (OSError, UserError) as error:
        print(error)
        sys.exit(1)
