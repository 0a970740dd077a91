from typing import TYPE_CHECKING

from spantally_collector.commands._options import ConfigFile

if TYPE_CHECKING:
    from spantally_collector.config.model import Config


def command(config: ConfigFile = None) -> None:
    """Validate a config, and say how many series it can produce."""
    from math import prod

    from spantally.accounting.series_labels import SeriesLabels
    from spantally.problems import Problems
    from spantally_collector.config.load import find_config, load_config
    from spantally_collector.server.preflight import check_config
    from spantally_collector.web.prometheus import COUNTERS

    settings, name = load_config(config), find_config(config) or "The default config"
    check_config(settings)
    _refuse_typos(settings, str(name))
    pricer = settings.rules(Problems()).pricer
    choices = SeriesLabels(settings.metrics.allow, pricer).choices()
    factors = ", ".join(f"{label} {count:,}" for label, count in choices.items())
    print(f"{name} is valid.")
    for card in settings.prices.cards:
        if (card.discount_percent or 0) >= 50 and "tier" in card.when:
            print(
                f"Note: the card {card.name} takes its discount off the tier's own list price, where there is one, and that is "
                "often halved already. To give a tier's rate only where it is missing, use a multiplier under prices.extra_rates."
            )
    print(f"List prices: {pricer.load()}.")
    print(f"Values that each label can take, for one model: {factors}.")
    print(
        f"At most {prod(choices.values()) * len(COUNTERS):,} series for each model in use, over the {len(COUNTERS)} counters. "
        "A model with a second provider, provenance or currency counts twice. A series exists only once it has a call."
    )


def _refuse_typos(settings: "Config", file: str) -> None:
    """Only here, and not in `serve`: a name that is nearly a known one may still be right."""
    from spantally.prices.typos import likely_typos
    from spantally_collector.errors import UserError

    lines = []
    for typo in likely_typos(settings.prices, settings.metrics.allow):
        line = f"{file}: prices.{typo.place}: `{typo.given}` is not a known {typo.key}. Did you mean `{typo.meant}`?"
        if typo.key in ("provider", "model"):
            line += f" If the name is your own, list it under metrics.allow.{typo.key}."
        lines.append(line)
    if lines:
        raise UserError("\n".join(lines))
