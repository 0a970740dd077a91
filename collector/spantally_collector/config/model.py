"""The whole config. Every key is optional."""

from pathlib import Path

from spantally.call import DIMENSIONS
from spantally.dialects import DialectRow
from spantally.lookups import Lookup
from spantally.prices import PriceSettings
from spantally_collector.config.access import Auth, Limits, Listen, Tls
from spantally_collector.config.budgets import Budgets
from spantally_collector.config.counting import Inheritance, Metrics, Runs
from spantally_collector.config.forward import Forward, Push, Redaction
from spantally_collector.config.ledger import Ledger
from spantally_collector.config.section import Section


class Config(Section):
    listen: Listen = Listen()
    tls: Tls | None = None
    auth: Auth = Auth()
    limits: Limits = Limits()
    data_dir: Path = Path("spantally-data")
    runs: Runs = Runs()
    attribution: dict[str, list[str]] = {}
    inheritance: Inheritance = Inheritance()
    lookups: list[Lookup] = []
    dialects: list[DialectRow] = []
    prices: PriceSettings = PriceSettings()
    metrics: Metrics = Metrics()
    forward: Forward | None = None
    redaction: Redaction = Redaction()
    push_metrics: Push | None = None
    budgets: Budgets = Budgets()
    ledger: Ledger = Ledger()

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The built-in dimensions, then the user's own."""
        return tuple(dict.fromkeys([*DIMENSIONS, *self.attribution, *(lookup.dimension for lookup in self.lookups)]))
