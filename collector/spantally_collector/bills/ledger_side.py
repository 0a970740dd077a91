"""The ledger's calls that a bill should have, summed as the bill can be compared."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, tzinfo
from functools import cache
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.route import UNPRICED, Route
from spantally.prices import Pricer
from spantally_collector.bills.model import Bill, BillLine, Kind
from spantally_collector.bills.model_names import ModelNames
from spantally_collector.config.statements import FixedCost
from spantally_collector.query.conditions import Condition, dimensions_in
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter, Source
from spantally_collector.reports.totals import Query, build_report

ALL: Final = "(all)"
BY: Final = ("provider", "account", "model", "canonical_model", "day", "estimated", "provenance")
# Google's client library often does not say which of the two it called.
LOOKALIKES: Final = {"google": "google-vertex", "google-vertex": "google"}


class Spend(NamedTuple):
    """Of the calls that are alike on one day."""

    provider: str
    account: str
    model: str
    canonical_model: str
    day: date
    is_estimated: bool
    is_unpriced: bool
    currency: str
    calls: int
    cost: int
    tokens: int
    fixed_cost: str | None = None  # the name of one that pays for them


class Ledger:
    """Reads each period once, for all providers."""

    def __init__(self, source: Source, where: Sequence[Filter], pricer: Pricer, fixed_costs: Sequence[FixedCost]) -> None:
        self._source, self._where, self._pricer = source, where, pricer
        replacing = [cost for cost in fixed_costs if cost.replaces_calls]
        self._fixed_costs = [(cost.name, Condition(cost, pricer)) for cost in replacing]
        self._by = list(dict.fromkeys([*BY, *dimensions_in(replacing)]))
        self.spend = cache(self._spend)

    def _spend(self, period: Period, zone: tzinfo) -> list[Spend]:
        report = build_report(self._source, Query(self._by, self._where, period, zone), self._pricer.settings)
        spend = []
        for (values, currency), totals in report.groups.items():
            labels = dict(zip(self._by, values, strict=True))
            day = date.fromisoformat(labels["day"])
            spend.append(
                Spend(
                    labels["provider"], labels["account"], labels["model"], labels["canonical_model"], day,
                    labels["estimated"] == "true", labels["provenance"] == UNPRICED,
                    currency, totals.calls, totals.nanos, totals.input_tokens + totals.output_tokens,
                    next((name for name, condition in self._fixed_costs if condition.holds(labels, day)), None),
                )
            )  # fmt: skip
        return spend


def _spellings(account: str) -> set[str]:
    """Azure changes the case of a resource's id, and the calls may have only its last part."""
    return {account.lower(), account.lower().rpartition("/")[2]}


class Scope:
    """Which calls belong on a bill, and under which account and model the two sides meet."""

    def __init__(
        self, bill: Bill, spend: Sequence[Spend], models: ModelNames, pricer: Pricer, billed: Collection[str | None] | None
    ) -> None:
        """`billed` are the providers of all the invoices, or None if the user has chosen this bill's calls."""
        self._models, self.notes = models, list[str]()
        lines = [line for line in (*bill.lines, *bill.usage_report) if line.kind is Kind.usage]
        self._billed_models = {models.key(line.model) for line in lines if line.model}
        ours = {part.provider for part in spend}
        self._providers: Collection[str | None] | None = {bill.provider}
        self._billed_elsewhere: Collection[str | None] = ()
        self._goes_by_model = False
        if billed is None or bill.provider is None:
            self._providers, self._billed_elsewhere = None, billed or ()
        elif not bill.is_invoice:
            self._providers, self._goes_by_model = {line.provider for line in lines} or None, True
        elif bill.provider not in ours and (other := LOOKALIKES.get(bill.provider)) in ours and other not in billed:
            self._providers = {other}
            self.notes.append(
                f"No call has the provider `{bill.provider}`, so its bill was compared with the calls to `{other}`."
            )
        elif lines and bill.provider not in ours and pricer.canonical(Route(bill.provider))[0] is None:
            self._goes_by_model, self._billed_elsewhere = True, billed
            self.notes.append(
                f"No call has the provider `{bill.provider}`, so its bill was compared with all calls to its models. "
                "bills.providers in the config can give it the ledger's name."
            )
        self._learn_names([part for part in spend if self._is_providers(part)], lines)

    def _learn_names(self, spend: Sequence[Spend], lines: Sequence[BillLine]) -> None:
        self._names: dict[str, str] = {}
        for name in sorted({part.canonical_model for part in spend}, key=lambda name: (len(name), name)):
            self._names.setdefault(self._models.key(name), name)
        self._by_full_name = {self._models.key(part.model): self._models.key(part.canonical_model) for part in spend}

        by_file: dict[str, set[str]] = {}
        values: dict[str, set[str]] = {}
        for line in lines:
            by_file.setdefault(line.file, set()).update(column for column, _ in line.accounts)
            for column, value in line.accounts:
                values.setdefault(column, set()).update(_spellings(value))
        self._accounts = {part.account.lower(): part.account for part in spend}
        shared = [column for column in values if all(column in columns for columns in by_file.values())]
        self._column = next((column for column in shared if values[column] & (self._accounts.keys() - {UNKNOWN})), None)
        self._billed_accounts = values.get(self._column or "", set()) | {UNKNOWN}
        if self._column and (others := sorted(name for key, name in self._accounts.items() if key not in self._billed_accounts)):
            self.notes.append(f"Accounts that the bill does not name were left out: {', '.join(others[:10])}.")
        elif values and spend and not self._column:
            self.notes.append("No call has an `account` that the bill names, so all accounts were compared together.")

    def _is_providers(self, part: Spend) -> bool:
        if part.provider in self._billed_elsewhere:
            return False
        if self._providers is None or part.provider in self._providers:
            return True
        return self._goes_by_model and not self._billed_models.isdisjoint(
            map(self._models.key, (part.model, part.canonical_model))
        )

    def within(self, spend: Iterable[Spend]) -> list[Spend]:
        named = self._billed_accounts
        return [part for part in spend if self._is_providers(part) and (not self._column or part.account.lower() in named)]

    def account_of_calls(self, part: Spend) -> str:
        return self._accounts.get(part.account.lower(), part.account) if self._column else ALL

    def account_of_line(self, line: BillLine) -> str:
        """Calls without an account stand against all the bill's accounts that no call names."""
        if self._column is None:
            return ALL
        value = dict(line.accounts).get(self._column, UNKNOWN)
        known = next((self._accounts[spelling] for spelling in _spellings(value) if spelling in self._accounts), None)
        return known or self._accounts.get(UNKNOWN, value)

    def model_of_calls(self, part: Spend) -> tuple[str, str]:
        """Its key, and the name to show."""
        key = self._models.key(part.canonical_model)
        return key, self._names.get(key, part.canonical_model)

    def model_of_line(self, name: str) -> tuple[str, str]:
        key = self._models.key(name)
        key = key if key in self._names else self._by_full_name.get(key, key)
        return key, self._names.get(key) or name

    def is_known(self, name: str) -> bool:
        return self.model_of_line(name)[0] in self._names or self._models.listed(name) is not None
