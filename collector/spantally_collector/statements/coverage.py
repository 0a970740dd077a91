"""Which calls a bill or a fixed cost covers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spantally.prices import Pricer
from spantally_collector.query.conditions import Condition
from spantally_collector.query.subtotals import Subtotal
from spantally_collector.statements.model import BILLED_BY, BillTerms, Terms


def billed_by(labels: Mapping[str, str]) -> tuple[str, ...]:
    return tuple([labels[name] for name in BILLED_BY])


class BillFinder:
    def __init__(self, bills: Sequence[BillTerms]) -> None:
        self._bills = [(bill, set(map(billed_by, bill.left_out))) for bill in sorted(bills, key=lambda bill: not bill.providers)]

    def bill_of(self, labels: Mapping[str, str]) -> BillTerms | None:
        for bill, left_out in self._bills:
            if (bill.providers is None or labels["provider"] in bill.providers) and billed_by(labels) not in left_out:
                return bill
        return None


class Covered(NamedTuple):
    by_fixed_cost: list[list[Subtotal]]  # in the order of the terms
    replaced: list[Subtotal]  # calls whose own cost a fixed cost takes the place of
    metered: list[Subtotal]  # the others


def covered_by_fixed_costs(usage: Sequence[Subtotal], terms: Terms, pricer: Pricer) -> Covered:
    covered = Covered([[] for _ in terms.fixed_costs], [], [])
    costs = [(cost, Condition(cost, pricer), calls) for cost, calls in zip(terms.fixed_costs, covered.by_fixed_cost, strict=True)]
    for part in usage:
        is_replaced = False
        for cost, condition, calls in costs:
            if condition.holds(part.labels, part.day):
                calls.append(part)
                is_replaced |= cost.replaces_calls
        (covered.replaced if is_replaced else covered.metered).append(part)
    return covered
