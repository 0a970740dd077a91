"""The scrape. Counters are rendered here, a line at a time, since a generic renderer takes seconds over 50,000 series."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from typing import Final, Protocol

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from spantally.accounting.counters import Counters, Series
from spantally.accounting.inbox import Inbox
from spantally.accounting.series_labels import SeriesLabels
from spantally.model.money import NANOS
from spantally.model.record import Labels
from spantally.model.sums import Sums, add_by_currency
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.problem_log import ProblemTotals
from spantally_collector.tasks import Work

# In the order of `counter_values`.
COUNTERS: Final = {
    "spantally_calls_total": "Model calls, each counted once, failed attempts included.",
    "spantally_input_tokens_total": "Input tokens, including cache reads and writes.",
    "spantally_cache_read_tokens_total": "Input tokens that were read from the cache.",
    "spantally_cache_write_tokens_total": "Input tokens that were written to the cache.",
    "spantally_output_tokens_total": "Output tokens, including reasoning.",
    "spantally_reasoning_tokens_total": "Output tokens that were spent on reasoning.",
    "spantally_tokens_total": "Input and output tokens.",
    "spantally_cost_total": "Cost, in units of the currency label.",
}
SERIES_PER_TURN: Final = 250


def counter_values(sums: Sums) -> tuple[float, ...]:
    return (
        sums.calls, sums.input_tokens, sums.cache_read_tokens, sums.cache_write_tokens, sums.output_tokens,
        sums.reasoning_tokens, sums.tokens, sums.cost / NANOS,
    )  # fmt: skip


def _selector(labels: Labels) -> str:
    escaped = (
        (name, value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")) for name, value in sorted(labels.items())
    )
    return "{" + ",".join(f'{name}="{value}"' for name, value in escaped) + "} "


class Accounts(Protocol):
    """The state that a scrape shows."""

    database: Database
    ledger: Ledger
    inbox: Inbox
    counters: Counters

    def series_labels(self) -> SeriesLabels: ...


class Metrics:
    def __init__(
        self, accounts: Accounts, registry: CollectorRegistry, problems: ProblemTotals, catch_up: Work, flush: Work
    ) -> None:
        self._accounts, self._registry, self._problems, self._catch_up = accounts, registry, problems, catch_up
        self._flush = flush
        self._selectors: dict[int, tuple[Labels, str]] = {}

    async def render(self) -> list[bytes]:
        await self._catch_up()
        # Both are taken in one turn of the loop, so that what has left the pending gauges is in the counters.
        gauges = generate_latest(self._registry)
        shown = [(series, series.shown()) for series in self._accounts.counters.series.values()]
        await self._flush()  # or a power loss could take the counters back below what Prometheus has seen
        chunks: list[list[bytes]] = [
            [f"# HELP {name} {text}\n# TYPE {name} counter\n".encode()] for name, text in COUNTERS.items()
        ]
        for start in range(0, len(shown), SERIES_PER_TURN):
            some = [
                (self._selector_of(series), counter_values(amounts)) for series, amounts in shown[start : start + SERIES_PER_TURN]
            ]
            for place, name in enumerate(COUNTERS):
                chunks[place].append("".join([f"{name}{selector}{values[place]}\n" for selector, values in some]).encode())
            await asyncio.sleep(0)
        return [*chain.from_iterable(chunks), gauges]

    def _selector_of(self, series: Series) -> str:
        known = self._selectors.get(series.id)
        if known is None or known[0] is not series.labels:
            known = self._selectors[series.id] = series.labels, _selector(series.labels)
        return known[1]

    def _pending(self) -> dict[str, Sums]:
        accounts = self._accounts
        pending = accounts.ledger.gauge("pending")
        for series in accounts.counters.hidden():
            add_by_currency(pending, series.labels["currency"], series.sums)
            pending[series.labels["currency"]].calls += not series.sums.calls
        add_by_currency(pending, "USD", Sums(calls=accounts.inbox.views))
        return pending

    def collect(self) -> Iterator[Metric]:
        accounts = self._accounts
        labels = accounts.series_labels()
        yield from _amounts("pending", "acknowledged and not yet in the counters", self._pending(), labels)
        yield from _amounts(
            "excess", "in the counters and since taken out of the ledger", accounts.ledger.gauge("excess"), labels
        )

        used = GaugeMetricFamily("spantally_context_used_tokens", "The latest context occupancy.", labels=["agent", "model"])
        window = GaugeMetricFamily("spantally_context_window_tokens", "The latest context window.", labels=["agent", "model"])
        for latest in accounts.counters.occupancy.values():
            for family, value in ((used, latest.used), (window, latest.window)):
                if value is not None:
                    family.add_metric([latest.agent, latest.model], value)
        yield from (used, window)

        problems = CounterMetricFamily("spantally_problems", "Things that were not counted, or not in full.", labels=["cause"])
        for cause, count in self._problems.counts().items():
            problems.add_metric([cause], count)
        yield problems
        worths = CounterMetricFamily("spantally_problem_worth_usd", "What those things may be worth.", labels=["cause"])
        for cause, worth in self._problems.worths().items():
            worths.add_metric([cause], worth / NANOS)
        yield worths
        yield GaugeMetricFamily("spantally_series", "Series of each counter.", len(accounts.counters.series))
        yield GaugeMetricFamily("spantally_inbox_records", "Records that are stored and not yet resolved.", accounts.inbox.size)
        yield GaugeMetricFamily("spantally_store_bytes", "Size of the database on disk.", accounts.database.size)


def _amounts(kind: str, meaning: str, by_currency: dict[str, Sums], labels: SeriesLabels) -> Iterator[Metric]:
    calls, tokens = sum(sums.calls for sums in by_currency.values()), sum(sums.tokens for sums in by_currency.values())
    yield GaugeMetricFamily(f"spantally_{kind}_calls", f"Calls that are {meaning}.", calls)
    yield GaugeMetricFamily(f"spantally_{kind}_tokens", f"Tokens that are {meaning}.", tokens)
    costs = {"USD": 0}
    for currency, amounts in by_currency.items():
        costs[labels.currency(currency)] = costs.get(labels.currency(currency), 0) + amounts.cost
    cost = GaugeMetricFamily(f"spantally_{kind}_cost", f"Cost that is {meaning}.", labels=["currency"])
    for currency, nanos in costs.items():
        cost.add_metric([currency], nanos / NANOS)
    yield cost
