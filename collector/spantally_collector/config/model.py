"""The whole config. Every key is optional."""

import re
from pathlib import Path

from spantally.accounting.series_labels import OF_TERMS
from spantally.dialects import DialectRow
from spantally.dialects.source import parse_source
from spantally.dialects.table import Table
from spantally.extract.settings import ReadSettings
from spantally.model.budget_context import COMPANY
from spantally.model.lookups import Lookup, all_dimensions
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally.settings import Rules, Waits
from spantally_collector.config.access import Auth, Limits, Listen, Tls
from spantally_collector.config.bills import Bills
from spantally_collector.config.budgets import Budgets
from spantally_collector.config.counting import Inheritance, Metrics, Runs
from spantally_collector.config.forward import Forward, Push, Redaction
from spantally_collector.config.ledger import Ledger
from spantally_collector.config.section import Section, suggest
from spantally_collector.config.statements import OF_THE_ROUTE, FixedCost, SellingPrice, Statements

# Reports and series use these names for other things.
RESERVED = (
    "hour", "day", "month", "emitter", "canonical_model", "currency", "provenance", "estimated", "outcome", "source", "revision",
    "week", "trace_id", "calls", "cost", "job", "instance", "le",
)  # fmt: skip

Place = tuple[str | int, ...]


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
    fixed_costs: list[FixedCost] = []
    selling: list[SellingPrice] = []
    statements: Statements = Statements()
    budgets: Budgets = Budgets()
    ledger: Ledger = Ledger()
    bills: Bills = Bills()

    @property
    def dimensions(self) -> tuple[str, ...]:
        return all_dimensions(self.attribution, self.lookups)

    @property
    def reading(self) -> ReadSettings:
        return ReadSettings(self.attribution, self.dialects, self.lookups)

    def rules(self, problems: Problems) -> Rules:
        waits = Waits(self.runs.grace, self.runs.remote_wait, self.runs.max_wait)
        pricer = Pricer(self.prices, problems)
        return Rules(pricer, waits, self.lookups, self.inheritance.across_processes, frozenset(self.metrics.allow))

    def mistakes(self) -> list[tuple[Place, str]]:
        """Those that no single section can see."""
        found: list[tuple[Place, str]] = self.bills.mistakes()
        named: list[tuple[Place, str]] = [(("attribution", name), name) for name in self.attribution]
        named += [(("lookups", index, "dimension"), lookup.dimension) for index, lookup in enumerate(self.lookups)]
        for place, name in named:
            if name in RESERVED:
                found.append((place, f"`{name}` cannot be set from telemetry: choose another name"))
            elif not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                found.append((place, "a dimension's name has lower-case letters, digits and underscores, such as cost_center"))

        used: list[tuple[Place, str]] = [
            (("metrics", "allow", name), name) for name in self.metrics.allow if name not in OF_TERMS
        ]
        used += [
            (("lookups", index, "from_dimension"), source)
            for index, lookup in enumerate(self.lookups)
            if (source := lookup.from_dimension)
        ]
        used += [(("budgets", "track", index), name) for index, name in enumerate(self.budgets.track)]
        used += [(("budgets", "spikes", "per", index), name) for index, name in enumerate(self.budgets.spikes.per)]
        used += [
            (("budgets", "limits", index, "per"), budget.per)
            for index, budget in enumerate(self.budgets.limits)
            if budget.per not in ("run", COMPANY)
        ]
        for index, token in enumerate(self.auth.tokens):
            used += [(("auth", "tokens", index, name), name) for name in token.binding.dimensions]
        used += [(("prices",), name) for name in self.prices.dimensions]
        used += [(("statements", "by", index), name) for index, name in enumerate(self.statements.by) if name not in OF_THE_ROUTE]
        used += [(("fixed_costs", index, "seat_of"), cost.seat_of) for index, cost in enumerate(self.fixed_costs)]
        for section, rules in (("fixed_costs", self.fixed_costs), ("selling", self.selling)):
            for index, rule in enumerate(rules):
                used += [((section, index, "when", name), name) for name in rule.when if name not in OF_THE_ROUTE]
        found += [
            (place, f"`{name}` is not a dimension. {suggest(name, self.dimensions)}")
            for place, name in used
            if name not in self.dimensions
        ]

        if self.forward and self.forward.is_at(self.listen.grpc, self.listen.http):
            found.append((("forward", "endpoint"), "this is spantally's own address: give the trace backend's"))
        if self.prices.list_file:
            try:
                Pricer(self.prices, Problems())
            except ValueError as error:
                found.append((("prices", "list_file"), str(error)))
        for name, keys in self.attribution.items():
            for index, key in enumerate(keys):
                try:
                    parse_source(key)
                except ValueError as error:
                    found.append((("attribution", name, index), str(error)))
        for count in range(1, len(self.dialects) + 1):
            try:
                Table(self.dialects[:count])
            except ValueError as error:
                return [*found, (("dialects", count - 1), str(error))]
        return found
