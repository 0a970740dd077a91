"""Limits on spend, and who is told when one is near."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from spantally.model.budget_context import COMPANY
from spantally.model.money import currency_code
from spantally_collector.config.section import Section, ZoneName

WHOLE_LIFE = ("run", "session")


class Budget(Section):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
    per: str = COMPANY  # run, session or a dimension
    period: Literal["day", "week", "month"] | None = None
    values: list[str] = []  # the only values that it holds for
    cost: Annotated[Decimal, Field(gt=0, le=10**12)] | None = None
    currency: Annotated[str, AfterValidator(currency_code)] = "USD"
    tokens: Annotated[int, Field(gt=0)] | None = None
    thresholds: list[Annotated[Decimal, Field(gt=0, le=10)]] = [Decimal("0.8"), Decimal(1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.cost is None) == (self.tokens is None):
            raise ValueError("give either cost or tokens")
        if (self.per in WHOLE_LIFE) != (self.period is None):
            raise ValueError("a budget per run or session has no period; any other needs `period`: day, week or month")
        if self.per == COMPANY and self.values:
            raise ValueError("values needs `per`, the dimension that they are of")
        return self


class Budgets(Section):
    timezone: ZoneName = "UTC"
    track: list[str] = []
    limits: list[Budget] = []
    webhook_url_env: str | None = None  # a Slack URL is a secret

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({budget.name for budget in self.limits}) < len(self.limits):
            raise ValueError("two budgets have the same name")
        return self
