from spantally_collector.commands._options import ConfigFile


def command(config: ConfigFile = None) -> None:
    """Validate a config, and say how many series it can produce."""
    from spantally.accounting.series_labels import SeriesLabels
    from spantally.problems import Problems
    from spantally_collector.config.load import find_config, load_config
    from spantally_collector.server.preflight import check_config
    from spantally_collector.web.prometheus import COUNTERS

    settings = load_config(config)
    check_config(settings)
    labels = SeriesLabels(settings.metrics.allow, settings.rules(Problems()).pricer)
    choices = labels.choices()
    per_model = 1
    for name in (*labels.dimensions, "outcome"):
        per_model *= choices[name]
    print(f"{find_config(config) or 'The default config'} is valid.")
    print("Values that each label can take:", ", ".join(f"{name} {count:,}" for name, count in choices.items()))
    print(
        f"At most {labels.most_series() * len(COUNTERS):,} series over the {len(COUNTERS)} counters, if every combination occurs."
    )
    print(
        f"A series exists only once it has a call: up to {per_model * len(COUNTERS):,} for each model and kind of price in use."
    )
