"""Under any order of late records, reprices, relabels, closings and retention."""

import os
import random
from collections import Counter
from decimal import Decimal

import pytest

from spantally_collector.errors import UserError
from spantally_collector.statements.books import month_named
from spantally_collector.statements.rows import rows_of
from support.statements import Accounts, focus_bill, spent
from support.telemetry import span

MONTHS = ("2026-09", "2026-10", "2026-11")
TENANTS = ("acme", "globex", "initech", None)
PLAN = {"name": "plan", "per_month": "100.01", "when": {"model": "gpt-4o-mini"}, "capacity": 5_000_000}
SEATS = {"name": "seats", "per_seat": "33.33", "seats": 3, "when": {"provider": "anthropic"}, "since": "2026-09-11"}
MODELS = (
    {"provider": "azure.ai.openai"}, {"provider": "azure.ai.openai"}, {}, {}, {"model": "gpt-4o-mini"},
    {"provider": "anthropic", "model": "claude-haiku-4-5"},
)  # fmt: skip


class Story:
    def __init__(self, folder, seed):
        self.pick, self.folder, self.calls, self.orphans = random.Random(seed), folder, 0, []
        self.config = {"fixed_costs": self.pick.sample([PLAN, SEATS], self.pick.randint(0, 2))}
        self.config["selling"] = self.pick.choice([[], [{"when": {"tenant": "acme"}, "markup_percent": "12.5"}]])
        self.accounts = Accounts(folder / "data", **self.config)
        self.closed, self.billed = {}, {}

    def receive(self):
        pick, requests = self.pick, []
        for _ in range(pick.randint(1, 6)):
            self.calls += 1
            name, tenant, day = f"call-{self.calls}", pick.choice(TENANTS), f"{pick.choice(MONTHS)}-{pick.randint(1, 30):02}"
            self.orphans += [] if tenant else [name]
            user, parent = pick.choice("uvwx"), None if tenant else "root"
            requests.append(
                spent(name, tenant, day, pick.randint(1, 10 ** pick.randint(3, 6)), user, parent, **pick.choice(MODELS))
            )
        self.accounts.import_(*requests)

    def send_root(self):
        if self.orphans:
            self.accounts.import_(span("root", None, {"tenant.id": self.pick.choice(TENANTS[:3])}, trace=self.orphans.pop()))

    def reprice(self):
        prices = {"cards": [{"name": "deal", "discount_percent": self.pick.randint(0, 60)}]}
        self.accounts.restart(**self.config, prices=prices).reprice()

    def relabel(self):
        dimension, values = self.pick.choice([("tenant", TENANTS[:3]), ("user", "uvwx")])
        self.accounts.relabel(dimension, *self.pick.sample(values, 2))

    def close(self):
        pick = self.pick
        if (month := pick.choice(MONTHS)) in self.closed:
            return
        amounts = {"Usage": Decimal(pick.randint(1, 10**7)) / 10**6, "Tax": Decimal(pick.randint(0, 999)) / 1000, "Credit": -1}
        bills = [focus_bill(self.folder, month, **amounts)] if pick.random() < 0.6 else []
        sharing = {name: pick.choice(["spread", "apart"]) for name in ("shared", "unexplained")}
        options = {"by": pick.choice(["tenant,provider", "user,provider,tenant"]), "bills": bills, **sharing}
        draft = self.accounts.rows_of(month, **options)
        self.closed[month] = self.accounts.close(month, **options)
        self.billed[month] = cents(sum(amounts.values())) if bills else None
        assert self.closed[month] == draft

    def reopen(self):
        if self.closed:
            month = self.pick.choice(sorted(self.closed))
            try:
                self.accounts.reopen(month)
            except UserError as error:
                assert "first" in str(error)
            else:
                del self.closed[month], self.billed[month]

    def reduce(self):
        """The earlier months, or a part of them."""
        days = self.pick.randint(1, 60) + (self.accounts.now - month_named(MONTHS[-1]).period.since / 1e9) // 86400
        self.accounts.restart(**self.config, ledger={"retention": f"{days}d"}).settle().apply_retention()

    def fixed_costs(self, month):
        seats = Decimal("99.99") * (20 if month == "2026-09" else 30) / 30
        return (Decimal("100.01") if PLAN in self.config["fixed_costs"] else 0) + (
            seats if SEATS in self.config["fixed_costs"] else 0
        )

    def ledger(self, books, month):
        """The cost of the calls that neither a bill nor a fixed cost takes the place of, by tenant."""
        period, costs = month_named(month).period, Counter()
        seats_since = max(period.since, month_named("2026-09").period.since + 10 * 86400 * 10**9)
        for piece, has_seats in ((period._replace(until=seats_since), False), (period._replace(since=seats_since), True)):
            for part in books.source.slices(["tenant", "provider", "model"], [], piece):
                tenant, provider, model = part.values
                is_fixed = (model == "gpt-4o-mini" and PLAN in self.config["fixed_costs"]) or (
                    provider == "anthropic" and has_seats and SEATS in self.config["fixed_costs"]
                )
                if not is_fixed and not (provider == "azure" and self.billed.get(month) is not None):
                    costs[tenant] += Decimal(part.sums.cost) / 10**9
        return costs


def cents(amount):
    return Decimal(amount).quantize(Decimal("0.01"), "ROUND_HALF_UP")


def total(rows):
    return sum(Decimal(row["amount"]) for row in rows)


def check(story):
    from_each = {month: [] for month in MONTHS}
    with story.accounts.books() as books:
        for month in (*MONTHS, "2026-12"):
            rows = rows_of(books.statement(story.accounts.request(month, None if month in story.closed else "tenant,provider")))
            assert rows == story.closed.get(month, rows), "a closed month never changes"
            for row in rows:
                assert row["tenant"] in ("acme", "(unallocated)") or not Decimal(row.get("margin", 0)), "others pay the cost"
                from_each.get(row["for_month"] or month, []).append(row | {"in": month})
        ledgers = {month: story.ledger(books, month) for month in MONTHS}
    for month, rows in from_each.items():
        billed = story.billed.get(month)
        if billed is not None:
            on_bill = [row for row in rows if row["provider"] == "azure"]
            assert total(row for row in on_bill if row["in"] == month) == billed, "a statement adds up to its bill"
            for adjustment in {(row["in"], row["reason"]) for row in on_bill if row["reason"]}:
                assert total(row for row in on_bill if (row["in"], row["reason"]) == adjustment) == 0
        expected = cents(sum(ledgers[month].values()) + story.fixed_costs(month)) + (billed or 0)
        assert total(rows) == expected, "all statements together are the ledger, with its fixed and shared costs"
        if billed is None and not story.config["fixed_costs"]:
            for tenant, cost in ledgers[month].items():
                own = [row for row in rows if row["tenant"] == tenant]
                roundings = max(1, len(rows), len(story.closed) * 3)
                assert abs(total(own) - cost) < Decimal("0.01") * roundings, "and so is each tenant's part"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SPANTALLY_TEST_SEEDS", 8))))
def test_the_books_add_up_and_a_closed_month_never_changes(tmp_path, seed):
    story = Story(tmp_path, seed)
    steps = [story.receive, story.close] * 4 + [story.send_root, story.reprice, story.relabel] * 2 + [story.reopen, story.reduce]
    story.receive()
    for number, step in enumerate(story.pick.sample(steps, len(steps)), 1):
        step()
        if number % 4 == 0:
            check(story)
