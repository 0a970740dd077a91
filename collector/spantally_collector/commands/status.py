import json

from spantally_collector.commands._options import ConfigFile, TextFormat


def command(config: ConfigFile = None, format: TextFormat = TextFormat.table) -> None:
    """Show what was counted, what was not and why, and the YAML that would fix it."""
    from spantally_collector.config.load import load_config
    from spantally_collector.reports.status import read_status
    from spantally_collector.reports.status.text import as_text
    from spantally_collector.store.database import Database
    from spantally_collector.store.health import read_health
    from spantally_collector.store.ledger import Ledger
    from spantally_collector.store.queries import LedgerSource

    settings = load_config(config)
    with Database(settings.data_dir) as database, database.transaction("DEFERRED"):
        status = read_status(settings, LedgerSource(Ledger(database)), read_health(database))
    print(json.dumps(status, indent=2) if format is TextFormat.json else as_text(status))
