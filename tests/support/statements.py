"""A ledger whose months are closed in process, and bills for it."""

import csv
import io
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal

from spantally.problems import Problems
from spantally_collector.bills import Spelling
from spantally_collector.maintenance.relabel import Relabeller
from spantally_collector.maintenance.reprice import reprice
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter
from spantally_collector.reports import open_source
from spantally_collector.statements import closing
from spantally_collector.statements.books import Books, Request, bills_for, month_named
from spantally_collector.statements.rows import rows_of
from spantally_collector.store.opening import open_ledger
from spantally_collector.store.statements import Act
from support.inside import Inside
from support.telemetry import at, call

MILLION = 10**6
ACT = Act("2027-01-02T09:00:00Z", "finance", "a mistake")


def spent(name, tenant, day="2026-11-10", tokens=MILLION, user=None, parent=None, labels=None, **more):
    """By default, 2.50 on gpt-4o."""
    labels = {"tenant.id": tenant, "user.id": user, **(labels or {})}
    return call(name, parent, tokens, labels, trace=name, start=at(f"{day}T12:00"), **{"out": 0} | more)


def focus_bill(folder, month, provider="Microsoft", currency="USD", **amounts):
    """`amounts` are by category: Usage, Purchase, Tax and Credit."""
    out = io.StringIO()
    first = f"{month}-01T00:00:00Z"
    following = f"{month_named(month).next_first_day}T00:00:00Z"
    columns = ["ChargePeriodStart", "ChargePeriodEnd", "InvoiceIssuerName", "ServiceName", "ServiceSubcategory"]
    writer = csv.writer(out)
    writer.writerow([*columns, "ChargeCategory", "ChargeDescription", "x_ModelId", "BilledCost", "BillingCurrency"])
    for category, amount in amounts.items():
        described = {"Usage": ["gpt-4o input tokens", "gpt-4o"], "Purchase": ["Provisioned throughput", ""]}.get(category)
        service = ["Azure OpenAI" if provider == "Microsoft" else f"{provider} API", "Generative AI"]
        writer.writerow([first, following, provider, *service, category, *(described or [category, ""]), amount, currency])
    (path := folder / f"{provider}-{month}.csv").write_text(out.getvalue())
    return path


def sums(rows, *by, of="amount"):
    """By one column's value, or by several; without those that come to nothing."""
    found = Counter()
    for row in rows:
        found[row[by[0]] if len(by) == 1 else tuple(row[name] for name in by)] += Decimal(row[of])
    return {key: str(amount) for key, amount in found.items() if amount}


class Accounts(Inside):
    @contextmanager
    def books(self):
        with open_source(self.config, warns=False) as source:
            yield Books(source, source.ledger, self.config)

    def request(self, month, by=None, bills=(), **sharing):
        month = month_named(month)
        return Request(month, by and by.split(","), bills_for(month, bills, self.config, Spelling()).bills, **sharing)

    def statement(self, month, **options):
        with self.books() as books:
            return books.statement(self.request(month, **options))

    def rows_of(self, month, **options):
        return rows_of(self.statement(month, **options))

    def adjustments(self, month, **options):
        return [row for row in self.rows_of(month, **options) if row["kind"] == "adjustment"]

    def close(self, month, **options):
        with open_ledger(self.config, "write") as writer, self.books() as books:
            return rows_of(closing.close(books, writer.tables, self.request(month, **options), ACT))

    def reopen(self, month):
        with open_ledger(self.config, "write") as writer:
            closing.reopen(writer.tables, month_named(month), ACT)

    def reprice(self):
        with open_ledger(self.config, "write") as ledger:
            reprice(ledger, self.config.rules(Problems()), [], Period(), apply=True)
        return self

    def relabel(self, dimension, old, new):
        with open_ledger(self.config, "write") as ledger:
            relabeller = Relabeller(ledger, self.config.rules(Problems()), apply=True)
            relabeller.relabel([Filter(dimension, (old,))], Period(), {dimension: new})
        return self
