import json

from spantally_collector.commands._options import ConfigFile, TextFormat


def command(config: ConfigFile = None, format: TextFormat = TextFormat.table) -> None:
    """Show what was counted, what was not and why, and the YAML that would fix it."""
    from spantally_collector.config.load import load_config
    from spantally_collector.reports.status import local_status
    from spantally_collector.reports.status.text import as_text

    status = local_status(load_config(config))
    print(json.dumps(status, indent=2) if format is TextFormat.json else as_text(status))
