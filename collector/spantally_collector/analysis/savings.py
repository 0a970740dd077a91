"""Lists waste in money, from the counts that the ledger holds. It never sees a prompt, so each finding states its assumption."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import Final, NamedTuple

from spantally.model.call import UNKNOWN
from spantally.model.money import NANOS
from spantally.prices import Pricer
from spantally.problems import Problems
from spantally_collector.analysis.findings import Finding
from spantally_collector.analysis.seats import paid_by, seat_findings
from spantally_collector.config.model import Config
from spantally_collector.query import periods
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.statements.model import Month
from spantally_collector.store.columnar.waste import Spender, Waste, find_waste, run_ids
from spantally_collector.store.queries import LedgerSource

USUAL_PERIOD: Final = "30d"
MIN_AMOUNT: Final = NANOS // 100
# Chance alone makes a few calls look wasteful. So a finding needs this share of its agent's spend on the model, or this amount.
MIN_SHARE: Final = 0.005
LARGE_AMOUNT: Final = 10 * NANOS


class Savings(NamedTuple):
    spend: dict[str, int]  # by currency
    findings: list[Finding]  # the largest first
    notes: list[str]


def period_of(month: str | None, since: str | None, until: str | None, zone: tzinfo) -> Period:
    return periods.period_of(month, since or (None if month or until else USUAL_PERIOD), until, zone)


def _grouped(wastes: Iterable[Waste], spend: Mapping[Spender, int]) -> Iterator[list[Waste]]:
    """By kind, over all tenants, and only those that are large enough."""
    by_job, groups = Counter[Spender](), defaultdict[tuple[str, Spender], list[Waste]](list)
    for spender, cost in spend.items():
        by_job[spender._replace(tenant="")] += cost
    for waste in wastes:
        groups[waste.kind, waste.spender._replace(tenant="")].append(waste)
    for (_, job), group in groups.items():
        if sum(waste.amount for waste in group) >= min(LARGE_AMOUNT, MIN_SHARE * by_job[job]):
            yield group


def _finding(group: list[Waste], run_id: str) -> Finding:
    labels, tenants = group[0].spender._asdict(), {waste.spender.tenant for waste in group}
    currency = labels.pop("currency")
    where = {name: value for name, value in labels.items() if value != UNKNOWN and (name != "tenant" or len(tenants) == 1)}
    return Finding(
        group[0].kind, where, sum(waste.amount for waste in group), currency, sum(waste.calls for waste in group), run_id
    )


def find_savings(source: LedgerSource, config: Config, where: Sequence[Filter], period: Period) -> Savings:
    pricer, notes, by_currency = Pricer(config.prices, Problems()), [], Counter[str]()
    prepaid = [paid_by(cost, source, period, pricer) for cost in config.fixed_costs if cost.replaces_calls]
    spend, wastes = find_waste(source.snapshot, where, period, prepaid)
    for spender, cost in spend.items():
        by_currency[spender.currency] += cost
    groups = [(max(waste.worst for waste in group), group) for group in _grouped(wastes, spend)]
    runs = run_ids(source.snapshot, period, [worst for worst, _ in groups])
    findings = [_finding(group, runs[worst]) for worst, group in groups]
    month = Month(*periods.around(period.since, "month", UTC))
    seats = [cost for cost in config.fixed_costs if cost.per_seat is not None]
    if not where and month.period == period and period.until <= periods.now():
        findings += [finding for cost in seats for finding in seat_findings(cost, source, month, config, pricer)]
    elif seats and not where:
        notes.append("Seats are judged only over a whole UTC month that has ended, such as --month last.")
    if period.since < source.calls_kept_since:
        notes.append(f"Calls before {periods.timestamp(source.calls_kept_since)} are kept only as totals, which show no waste.")
    findings.sort(key=lambda finding: (-finding.amount, finding.kind, list(finding.where.values())))
    return Savings(dict(by_currency), [finding for finding in findings if finding.amount >= MIN_AMOUNT], notes)
