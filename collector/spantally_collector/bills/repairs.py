"""What a file's lines can be seen to mean only together: the true size of a unit, and whose a tax is."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Final, NamedTuple

from spantally.prices import NoExchangeRate, PriceSettings
from spantally_collector.bills.lines import SummedLine
from spantally_collector.bills.model import BillLine, Kind
from spantally_collector.bills.model_names import PROBES, ModelNames
from spantally_collector.bills.tables import plain_name
from spantally_collector.query import periods

UNIT_SIZES: Final = (1, 10**3, 10**6)
# Tiers, regions, modalities and contracts move a price by less than this. A wrong unit moves it by 1,000.
MAX_PRICE_RATIO: Final = 25
# Of any model's token, in billionths of a dollar.
MIN_PRICE, MAX_PRICE = 1, 10**6
# Without a rate, these can stand in for dollars where only the size matters.
NEAR_THE_DOLLAR: Final = ("USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD", "SGD")
NO_SERVICE: Final = ("", "tax", "taxes", "vat", "invoice", "credit", "credits", "adjustment", "billingadjustment", "other")


def _in_dollars(line: BillLine, prices: PriceSettings) -> int | None:
    with suppress(NoExchangeRate):
        day = line.day or periods.day_of(periods.now())
        return line.usd_amount or prices.convert(line.amount, line.currency, "USD", day).amount
    return line.amount if line.currency in NEAR_THE_DOLLAR else None


def with_true_units(lines: Sequence[SummedLine], models: ModelNames, prices: PriceSettings, notes: list[str]) -> list[SummedLine]:
    """Bills differ on whether a quantity counts tokens or blocks of them, so each meter's price settles it."""
    by_meter = defaultdict(list)
    for summed in lines:
        if summed.quantity > 0 and summed.line.amount > 0 and summed.meaning.tokens_per_unit:
            by_meter[summed.meaning].append(summed)
    sizes = {}
    for meaning, group in by_meter.items():
        dollars, stated = [_in_dollars(summed.line, prices) for summed in group], meaning.tokens_per_unit or 1
        if None in dollars:
            continue
        per_unit = float(sum(filter(None, dollars)) / sum(summed.quantity for summed in group))
        bucket = meaning.bucket if meaning.bucket in PROBES else "input"
        listed = meaning.model and models.list_price(meaning.model, str(bucket), group[0].since or periods.now())
        low, high = (listed / MAX_PRICE_RATIO, listed * MAX_PRICE_RATIO) if listed else (MIN_PRICE, MAX_PRICE)
        likely = [size for size in (stated, *UNIT_SIZES) if low <= per_unit / size <= high]
        if likely and likely[0] != stated:
            sizes[meaning] = likely[0] if len(likely) == 1 else None
    if sizes:
        example = next(iter(sizes))
        notes.append(
            f"{lines[0].line.file}: meters whose price shows that their quantity is not in the stated unit: {len(sizes):,}, "
            f"such as `{example.description}`. Their tokens were worked out by their price."
        )

    def resized(summed: SummedLine) -> SummedLine:
        size = sizes[summed.meaning]
        return summed._replace(line=replace(summed.line, tokens=size and round(summed.quantity * size)))

    return [resized(summed) if summed.meaning in sizes else summed for summed in lines]


class _Base(NamedTuple):
    """What a tax or a credit was charged on."""

    issuer: str | None
    service: str | None  # None for all
    currency: str


def with_shares_of_tax(lines: Sequence[SummedLine]) -> Iterator[SummedLine]:
    """Tax and credits on a whole account, or on a service that is only partly models, are split by what they were charged on."""
    charged: Counter[_Base] = Counter()
    on_models: dict[_Base, Counter[str | None]] = defaultdict(Counter)  # by provider
    for line, meaning, *_ in lines:
        if meaning.kind in (Kind.usage, Kind.fixed) and line.amount > 0:
            for base in (_Base(meaning.issuer, service, line.currency) for service in (line.service, None)):
                charged[base] += line.amount
                if meaning.is_about_models:
                    on_models[base][line.provider] += line.amount
    for summed in lines:
        line, meaning = summed.line, summed.meaning
        is_general = plain_name(line.service) in NO_SERVICE
        names_a_meter = plain_name(line.description) not in NO_SERVICE and meaning.kind is Kind.credit and not is_general
        if meaning.is_about_models or meaning.kind not in (Kind.tax, Kind.credit) or names_a_meter:
            yield summed
            continue
        base = _Base(meaning.issuer, None if is_general else line.service, line.currency)
        left, whole = line.amount, charged[base]
        for provider, amount in on_models[base].items():
            share = left * amount // whole
            left, whole = left - share, whole - amount
            yield summed._replace(line=replace(line, provider=provider, kind=meaning.kind, amount=share))
        if left:
            yield summed._replace(line=replace(line, amount=left))
