"""Lists waste in money, from the counts that the ledger holds. It never sees a prompt, so each finding states its assumption."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
from spantally_collector.store.columnar.waste import Waste, find_waste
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


def _findings(wastes: Iterable[Waste], spend: Counter[tuple[str, ...]]) -> Iterator[Finding]:
    groups: dict[tuple[str, ...], list[Waste]] = defaultdict(list)
    for waste in wastes:
        groups[waste.kind, waste.service, waste.agent, waste.model, waste.currency].append(waste)
    for (kind, service, agent, model, currency), group in groups.items():
        amount, tenants = sum(waste.amount for waste in group), {waste.tenant for waste in group}
        if amount >= min(LARGE_AMOUNT, MIN_SHARE * spend[service, agent, model, currency]):
            labels = {
                "tenant": tenants.pop() if len(tenants) == 1 else UNKNOWN,
                "service": service,
                "agent": agent,
                "model": model,
            }
            where = {name: value for name, value in labels.items() if value != UNKNOWN}
            _, run_id = max(waste.worst for waste in group)
            yield Finding(kind, where, amount, currency, sum(waste.calls for waste in group), run_id)


def find_savings(source: LedgerSource, config: Config, where: Sequence[Filter], period: Period) -> Savings:
    pricer, notes = Pricer(config.prices, Problems()), []
    by_job, by_currency = Counter[tuple[str, ...]](), Counter[str]()
    for part in source.slices(["service", "agent", "model"], where, period):
        by_job[*part.values, part.currency] += part.sums.cost
        by_currency[part.currency] += part.sums.cost
    prepaid = [paid_by(cost, source, period, pricer) for cost in config.fixed_costs if cost.replaces_calls]
    findings = list(_findings(find_waste(source.snapshot, where, period, prepaid), by_job))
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
