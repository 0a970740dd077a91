"""What the webhook is sent. `text` is for Slack."""

from collections.abc import Mapping
from typing import Any

from spantally.model.budget_context import COMPANY, EVERYONE
from spantally.prices import from_nanos
from spantally_collector.analysis.projection import Range
from spantally_collector.budgets.forecasts import FIELDS
from spantally_collector.config.budgets import Budget
from spantally_collector.query.periods import Period, described, timestamp
from spantally_collector.reports.formats import money, printable

Message = dict[str, Any]


def amount_of(budget: Budget, amount: int) -> str:
    return str(amount) if budget.tokens else f"{from_nanos(amount):f}"


def forecast_fields(budget: Budget, end: Range | None) -> dict[str, str | None]:
    return {name: amount_of(budget, end[place]) if end else None for place, name in enumerate(FIELDS)}


def _quoted(value: str) -> str:
    """These characters are Slack's markup."""
    return "`" + printable(value).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("`", "'") + "`"


def _who(where: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {_quoted(value)}" for name, value in where.items() if name != COMPANY) or f"the {COMPANY}"


def _for_people(budget: Budget, amount: int) -> str:
    return f"{amount:,}" if budget.tokens else money(from_nanos(amount))


def _of_budget(budget: Budget, period: str, value: str, used: int) -> Message:
    return {
        "budget": budget.name, "per": budget.per, "value": value, "period": period or None, "threshold": None,
        "spent": amount_of(budget, used), "limit": amount_of(budget, budget.limit), "unit": budget.unit,
    }  # fmt: skip


def threshold_message(budget: Budget, period: str, value: str, used: int, threshold: object) -> Message:
    amounts = f"{_for_people(budget, used)} of {_for_people(budget, budget.limit)} {budget.unit}"
    when, share = f" in {period}" if period else "", used * 100 // budget.limit
    text = f"Budget {budget.name}: {_who({budget.per: value})} has used {amounts}{when} ({share}%)."
    return {"text": text, "kind": "threshold", **_of_budget(budget, period, value, used), "threshold": str(threshold)}


def overrun_message(budget: Budget, period: str, value: str, used: int, end: Range) -> Message:
    expected, low, high, limit, so_far = (_for_people(budget, amount) for amount in (*end, budget.limit, used))
    text = (
        f"Budget {budget.name}: {_who({budget.per: value})} is on course for {expected} {budget.unit} in {period} "
        f"({low} to {high}), against a limit of {limit}. It has used {so_far}."
    )
    return {"text": text, "kind": "forecast", **_of_budget(budget, period, value, used), **forecast_fields(budget, end)}


def spike_message(where: Mapping[str, str], currency: str, period: Period, cost: int, usual: int) -> Message:
    text = (
        f"Spike: {_who(where)} spent {money(from_nanos(cost))} {currency} from {described(period)} UTC, "
        f"where up to {money(from_nanos(usual))} is usual."
    )
    per, value = next(iter(where.items()), (COMPANY, EVERYONE))
    return {
        "text": text, "kind": "spike", "budget": None, "per": per, "value": value, "period": None, "threshold": None,
        "spent": f"{from_nanos(cost):f}", "limit": None, "unit": currency, "usual": f"{from_nanos(usual):f}",
        "since": timestamp(period.since), "until": timestamp(period.until),
    }  # fmt: skip


def with_cause(message: Message, cause: Message | None, effect: str = "") -> Message:
    """Takes a row of `why`, and the name of its largest effect."""
    if cause is None:
        return message | {"text": f"{message['text']} No single cause stands out.", "cause": None}
    whose = _who(cause["where"]) if cause["where"] else "all spend alike"
    text = f"{message['text']} First cause: {whose}, up {money(cause['change'])} {cause['currency']}, mostly from {effect}."
    return message | {"text": text + (f" Example run: {_quoted(cause['run_id'])}." if cause["run_id"] else ""), "cause": cause}
