"""Limits on spend, and who is told when one is near."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from spantally.model.budget_context import COMPANY
from spantally.model.money import currency_code, to_nanos
from spantally_collector.config.section import Duration, Section, ZoneName

WHOLE_LIFE = ("run", "session")

AlertKind = Literal["threshold", "forecast", "spike"]


class Budget(Section):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
    per: str = COMPANY  # run, session or a dimension
    period: Literal["day", "week", "month"] | None = None
    values: list[str] = []  # the only values that it holds for
    cost: Annotated[Decimal, Field(gt=0, le=10**12)] | None = None
    currency: Annotated[str, AfterValidator(currency_code)] = "USD"
    tokens: Annotated[int, Field(gt=0)] | None = None
    thresholds: list[Annotated[Decimal, Field(gt=0, le=10)]] = [Decimal("0.8"), Decimal(1)]

    @property
    def limit(self) -> int:
        """In tokens, or billionths of its currency."""
        return self.tokens or to_nanos(self.cost or 0)

    @property
    def unit(self) -> str:
        return "tokens" if self.tokens else self.currency

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.cost is None) == (self.tokens is None):
            raise ValueError("give either cost or tokens")
        if (self.per in WHOLE_LIFE) != (self.period is None):
            raise ValueError("a budget per run or session has no period; any other needs `period`: day, week or month")
        if self.per == COMPANY and self.values:
            raise ValueError("values needs `per`, the dimension that they are of")
        return self


class Spikes(Section):
    per: list[str] = ["tenant"]  # whose spend is watched, beside the whole company's
    times: Annotated[float, Field(gt=1, le=1000)] = 2
    min_cost: Annotated[Decimal, Field(ge=0, le=10**12)] = Decimal(1)


class Budgets(Section):
    timezone: ZoneName = "UTC"
    track: list[str] = []
    limits: list[Budget] = []
    webhook_url_env: str | None = None  # a Slack URL is a secret
    alert_on: list[AlertKind] = ["threshold", "forecast", "spike"]
    spikes: Spikes = Spikes()
    look_ahead_every: Annotated[Duration, Field(ge=1, le=3600)] = 300

    def sends(self, kind: AlertKind) -> bool:
        return bool(self.webhook_url_env) and kind in self.alert_on

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({budget.name for budget in self.limits}) < len(self.limits):
            raise ValueError("two budgets have the same name")
        return self
