"""The same entries, priced on another model. Each call is priced alone, at the rates of its own date, tier and size.

For a call with nothing but the five counts, the price is one line of arithmetic, which DuckDB does. The tariff itself prices the
rest. Retention's totals are priced as so many calls of their average size.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import lcm
from typing import Any, Final

import msgspec

from spantally.model.call import UNKNOWN
from spantally.model.money import NANOS
from spantally.model.route import CATALOG, UNPRICED, Route
from spantally.model.times import DAY
from spantally.model.usage import Usage
from spantally.prices.modifiers import PREPAID_TIERS
from spantally.prices.quote import Quote
from spantally.prices.tariff import ENDLESS, Rates
from spantally.prices.units import CACHE_READ, CACHE_WRITE, INPUT, OUTPUT, REASONING, REQUESTS
from spantally_collector.query.source import OtherModel
from spantally_collector.store.columnar.columns import UTC_DAY
from spantally_collector.store.columnar.snapshot import Snapshot

_COUNTS: Final = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")  # as in Usage
_RATES: Final = ("fresh_rate", "read_rate", "write_rate", "output_rate", "reasoning_rate", "fee", "scale")
_PRICES: Final = {
    **dict.fromkeys(["quote", "quote_day", "since", "until", "above", "up_to"], "BIGINT"),
    **dict.fromkeys(_RATES, "DOUBLE"),
    "quote_currency": "VARCHAR",
    "quote_estimated": "BOOLEAN",
}
_TIMES: Final = "if(position = 0, greatest(calls, 1), 1)"
# A total has zeros where its calls had no counts.
_HAS_USAGE: Final = f"""if(position = 0, input_tokens + output_tokens > 0,
    coalesce({", ".join(_COUNTS)}) IS NOT NULL OR details IS NOT NULL)"""
_IS_UNUSUAL: Final = f"position > 0 AND {_HAS_USAGE} AND (details IS NOT NULL OR scale IS NULL)"
_USAGE: Final = f"json_array(quote, details, {', '.join(f'abs({name})' for name in _COUNTS)})::VARCHAR"
_USAGE_KEY: Final = f"if({_IS_UNUSUAL}, {_USAGE}, NULL)"


def _count(name: str) -> str:
    return f"coalesce({name}, 0)::DOUBLE"


# Doubles hold whole numbers exactly up to 2 ** 53, which no real call comes near. A reversal's counts are all negative.
_ANSWER: Final = f"greatest(abs({_count('output_tokens')}) - abs({_count('reasoning_tokens')}), 0)"
_PLAIN_COST: Final = f"""floor((abs(
    {_count("fresh_input_tokens")} * fresh_rate + {_count("cache_read_tokens")} * read_rate
    + {_count("cache_write_tokens")} * write_rate + {_count("reasoning_tokens")} * reasoning_rate)
    + {_ANSWER} * output_rate + {_TIMES} * fee + floor(scale / 2)) / scale)::BIGINT"""


def _scaled(rates: Rates) -> list[float | None]:
    """As whole numbers, to be divided by the last."""
    if INPUT not in rates:
        return [None] * len(_RATES)
    fresh, output = rates[INPUT], rates.get(OUTPUT, Fraction(0))
    wanted = [fresh, rates.get(CACHE_READ, fresh), rates.get(CACHE_WRITE, fresh), output, rates.get(REASONING, output)]
    wanted.append(rates.get(REQUESTS, Fraction(0)))
    scale = lcm(*((rate * NANOS).denominator for rate in wanted))
    return [*(float(rate * NANOS * scale) for rate in wanted), float(scale)]


def _price_rows(model: OtherModel, situations: Sequence[Any], quotes: dict[Quote, int]) -> Iterator[list[object]]:
    """A row for each day, tier, set of labels, span of time with one price, and size of call."""
    for day, tier, *values in situations:
        route = Route(requested=model.name, tier=None if tier in PREPAID_TIERS else tier)
        labels = {name: value for name, value in zip(model.dimensions, values, strict=True) if value != UNKNOWN}
        since, end = day * DAY, (day + 1) * DAY
        while since < end:
            quote = model.pricer.quote(route, since, labels)
            until, steps = min(quote.until, end), quote.tariff.steps if quote.tariff else {0: {}}
            for (above, rates), up_to in zip(steps.items(), [*list(steps)[1:], ENDLESS], strict=True):
                edges = [day, since // 1000, until // 1000, above or -1, up_to]
                terms = quote.terms if quote.tariff else quote.unpriced
                yield [
                    quotes.setdefault(quote, len(quotes)),
                    *edges,
                    *_scaled(rates),
                    terms.currency,
                    terms.estimated,
                    tier,
                    *values,
                ]
            since = until


def _cost(key: str, quotes: list[Quote]) -> int | None:
    number, details, *counts = msgspec.json.decode(key)
    usage, tariff = Usage(*counts), quotes[number].tariff
    usage.details = details and msgspec.json.decode(details)
    return tariff.cost(usage) if tariff else None


def _join_of(rows: list[dict[str, Any]], conditions: Sequence[str]) -> tuple[list[str], list[dict[str, Any]]]:
    """The tests that give each entry its price, and the rows that they need. A model with one price needs no test."""
    size, tests, telling = f"abs(coalesce(input_tokens, 0)) // {_TIMES}", [], ["above"]
    if any(row["above"] > 0 for row in rows):
        tests.append(f"{size} > above AND {size} <= up_to")
    for place, condition in enumerate(conditions):
        if len({row[f"condition_{place}"] for row in rows}) > 1:
            tests.append(f"condition_{place} = {condition}")
            telling.append(f"condition_{place}")
    timeless = {tuple([row[name] for name in telling]): row for row in rows}
    if all(timeless[tuple([row[name] for name in telling])]["quote"] == row["quote"] for row in rows):
        return tests, list(timeless.values())
    return [*tests, f"quote_day = {UTC_DAY} AND epoch_us(called_at) >= since AND epoch_us(called_at) < until"], rows


def on_another_model(snapshot: Snapshot, entries: str, model: OtherModel) -> str:
    """Takes and gives a table of entries. What they really cost is added, as `paid` and `paid_in`."""
    duck, quotes = snapshot.duck, dict[Quote, int]()
    conditions = ["tier", *map(snapshot.column, model.dimensions)]
    found = duck.run(f"SELECT {UTC_DAY}, {', '.join(conditions)}, count(details) FROM {entries} GROUP BY ALL")
    columns = _PRICES | {f"condition_{place}": "VARCHAR" for place in range(len(conditions))}
    rows = [dict(zip(columns, row, strict=True)) for row in _price_rows(model, [row[:-1] for row in found], quotes)]
    tests, needed = _join_of(rows, conditions)
    prices = duck.table(columns, (list(row.values()) for row in needed))
    quoted = f"{entries} JOIN {prices} ON {' AND '.join(tests) or 'true'}"
    cost = f"if({_HAS_USAGE}, {_PLAIN_COST}, NULL)"
    if any(row[-1] for row in found) or duck.run(f"FROM {prices} WHERE scale IS NULL LIMIT 1"):
        keys, listed = duck.stream(f"SELECT DISTINCT {_USAGE_KEY} FROM {quoted} WHERE {_IS_UNUSUAL}"), list(quotes)
        costs = duck.table({"usage_key": "VARCHAR", "usage_cost": "BIGINT"}, ((key, _cost(key, listed)) for (key,) in keys))
        quoted += f" LEFT JOIN {costs} ON usage_key = {_USAGE_KEY}"
        cost = f"if(usage_key IS NULL, {cost}, usage_cost)"
    # A refusal without usage is neither unpriced nor estimated.
    is_refusal = f"(outcome = 'error' AND NOT {_HAS_USAGE})"
    return f"""(
        SELECT * EXCLUDE (new_cost) REPLACE (
            sign * coalesce(new_cost, 0) AS cost_nanos, quote_currency AS currency,
            if(new_cost IS NOT NULL OR {is_refusal}, '{CATALOG}', '{UNPRICED}') AS provenance,
            NOT {is_refusal} AND (new_cost IS NULL OR quote_estimated) AS estimated)
        FROM (SELECT * EXCLUDE (since, until), cost_nanos AS paid, currency AS paid_in, {cost} AS new_cost FROM {quoted}))"""
