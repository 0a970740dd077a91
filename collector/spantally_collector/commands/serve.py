from spantally_collector.commands._options import ConfigFile


def command(config: ConfigFile = None) -> None:
    """Receive OTLP and serve the counters, the budget API and the page. The config is reloaded when it changes."""
    from spantally_collector.config.load import load_config
    from spantally_collector.server.main import run, serve
    from spantally_collector.store.opening import upgrade_folder

    settings = load_config(config)
    upgrade_folder(settings)
    run(serve(settings, config))
