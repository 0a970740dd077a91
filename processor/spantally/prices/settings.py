"""The config's `prices:` section. Pydantic validates the YAML straight into these classes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from spantally.model.money import Conversion, ExchangeRate, convert, currency_code
from spantally.prices.modifiers import MODIFIERS, RESIDENCY

if TYPE_CHECKING:
    from spantally.prices.catalog import Catalog

# Conditions that must all hold: a key, and a pattern or a list of them. `*` stands for any text, and case is ignored.
When = dict[str, str | list[str]]
# The keys that describe where a call went. Any other is a dimension.
ROUTE_KEYS = frozenset({"provider", "model", "model_family", "requested_model", "server", *MODIFIERS})
LIST_CURRENCY = "USD"
MAX_RATE = 10**12
MAX_MULTIPLIER = 100


def _check_rates(rates: "TokenRates | RequestRates | AudioRates") -> None:
    for name, rate in vars(rates).items():
        if rate is not None and not 0 <= rate <= MAX_RATE:
            raise ValueError(f"the rate for {name} must be between 0 and {MAX_RATE:,}")


def _check_conditions(when: When) -> None:
    for key, patterns in when.items():
        if key == "outcome":
            raise ValueError("a price cannot depend on the outcome")
        if not patterns:
            raise ValueError(f"when.{key} is empty, so it would match no call")


def _check_days(since: date | None, until: date | None) -> None:
    if since and until and until <= since:
        raise ValueError("until is the first day without this price, so it must be after since")


def _has_rates(rule: "Card | ExtraRate") -> bool:
    return bool(rule.per_million or rule.per_thousand or rule.per_minute)


@dataclass(frozen=True)
class TokenRates:
    """The price of a million tokens."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    reasoning: Decimal | None = None
    input_audio: Decimal | None = None
    output_audio: Decimal | None = None
    input_image: Decimal | None = None
    output_image: Decimal | None = None

    def __post_init__(self) -> None:
        _check_rates(self)


@dataclass(frozen=True)
class RequestRates:
    """The price of a thousand of each."""

    requests: Decimal | None = None
    web_searches: Decimal | None = None
    social_searches: Decimal | None = None
    storage_searches: Decimal | None = None
    rerank_searches: Decimal | None = None
    code_executions: Decimal | None = None
    input_characters: Decimal | None = None
    input_document_pages: Decimal | None = None
    input_text_messages: Decimal | None = None
    output_images: Decimal | None = None

    def __post_init__(self) -> None:
        _check_rates(self)


@dataclass(frozen=True)
class AudioRates:
    """The price of a minute."""

    audio: Decimal
    output_audio: Decimal | None = None

    def __post_init__(self) -> None:
        _check_rates(self)


@dataclass(frozen=True)
class LongContext:
    """The rates of a whole call whose inclusive input is more than `above` tokens."""

    above: int
    per_million: TokenRates

    def __post_init__(self) -> None:
        if self.above <= 0:
            raise ValueError("above must be a positive number of tokens")


@dataclass(frozen=True)
class Card:
    """The user's own price for the calls that match, from the UTC day `since` to the day before `until`."""

    name: str
    when: When = field(default_factory=dict)
    since: date | None = None
    until: date | None = None
    currency: str | None = None
    per_million: TokenRates | None = None
    per_thousand: RequestRates | None = None
    long_context: LongContext | None = None
    discount_percent: Decimal | None = None
    per_minute: AudioRates | None = None

    def __post_init__(self) -> None:
        _check_conditions(self.when)
        if not self.name.strip():
            raise ValueError("a card needs a name, which the ledger keeps as the source of its prices")
        if self.currency is not None:
            object.__setattr__(self, "currency", currency_code(self.currency))
        _check_days(self.since, self.until)
        if (self.discount_percent is not None) == _has_rates(self):
            raise ValueError("give either discount_percent, or rates under per_million, per_thousand or per_minute")
        if self.long_context and not self.per_million:
            raise ValueError("long_context needs per_million, the rates of shorter calls")
        if self.discount_percent is not None:
            if not -1000 <= self.discount_percent <= 100:
                raise ValueError("discount_percent is at most 100; a surcharge is negative, down to -1000")
            if self.currency not in (None, LIST_CURRENCY):
                raise ValueError(f"a discount is off list prices, which are in {LIST_CURRENCY}: give rates, or no currency")

    def holds_on(self, day: date) -> bool:
        return (self.since or date.min) <= day < (self.until or date.max)

    @property
    def modifiers(self) -> set[str]:
        """Those that it gives the price for. A server's host is one way to name a residency."""
        return {RESIDENCY if key == "server" else key for key in self.when}.intersection(MODIFIERS)


@dataclass(frozen=True)
class ExtraRate:
    """A list price that the list lacks, in US dollars. Once the list has it, the list's wins."""

    when: When
    since: date | None = None
    until: date | None = None
    multiplier: Decimal | None = None  # of the standard rates, for the one modifier that `when` names
    per_million: TokenRates | None = None
    per_thousand: RequestRates | None = None
    per_minute: AudioRates | None = None
    source: str | None = None
    checked: date | None = None

    def __post_init__(self) -> None:
        _check_conditions(self.when)
        _check_days(self.since, self.until)
        if (self.multiplier is not None) == _has_rates(self):
            raise ValueError("give either multiplier, or rates under per_million, per_thousand or per_minute")
        if self.multiplier is not None:
            if not 0 <= self.multiplier <= MAX_MULTIPLIER:
                raise ValueError(f"multiplier is between 0 and {MAX_MULTIPLIER}: 0.5 is half the price, and 1.1 is 10% more")
            if sum(key in self.when for key in MODIFIERS) != 1:
                raise ValueError(f"a multiplier is for exactly one of {', '.join(MODIFIERS)}: name it under when")

    def holds_on(self, day: date) -> bool:
        return (self.since or date.min) <= day < (self.until or date.max)

    @property
    def modifier(self) -> str | None:
        return next(filter(self.when.__contains__, MODIFIERS), None)


@dataclass(frozen=True)
class Estimate:
    """Marks spend that will not be on a vendor's invoice."""

    reason: Literal["self-hosted", "subscription"]
    when: When

    def __post_init__(self) -> None:
        _check_conditions(self.when)


Rule = Card | ExtraRate | Estimate


def _repeated(values: Iterable[str]) -> str | None:
    return next((value for value, count in Counter(values).items() if count > 1), None)


@dataclass(frozen=True)
class PriceSettings:
    currency: str = LIST_CURRENCY  # of unpriced calls, and of rates on cards that name none
    list_file: Path | None = None  # a genai-prices data.json, in place of the installed list
    aliases: dict[str, str] = field(default_factory=dict)  # a pattern, and the `model` or `provider/model` that it means
    cards: list[Card] = field(default_factory=list)
    estimated: list[Estimate] = field(default_factory=list)
    exchange_rates: list[ExchangeRate] = field(default_factory=list)
    extra_rates: list[ExtraRate] = field(default_factory=list)

    _is_restored = False  # by from_json

    def __post_init__(self) -> None:
        object.__setattr__(self, "currency", currency_code(self.currency))
        if name := _repeated(card.name for card in self.cards):
            raise ValueError(f"two cards are named {name!r}: give each a name of its own, such as one with its date")
        if pair := _repeated(f"{rate.base} to {rate.quote} since {rate.since}" for rate in self.exchange_rates):
            raise ValueError(f"two exchange rates are given for {pair}")
        for pattern, model in self.aliases.items():
            if not model.strip() or "*" in model:
                raise ValueError(f"the alias {pattern!r} must name one model, such as gpt-4o or azure/gpt-4o")

    @cached_property
    def catalog(self) -> "Catalog":
        """The list prices, loaded at first use. Raises ValueError if `list_file` cannot be used."""
        from spantally.prices import catalog

        if self.list_file:
            try:
                return catalog.from_file(self.list_file)
            except ValueError:
                if not self._is_restored:
                    raise
        return catalog.installed()

    def with_catalog(self, catalog: "Catalog") -> "PriceSettings":
        """To try a list that is in no file yet."""
        copy = replace(self)
        vars(copy)["catalog"] = catalog
        return copy

    def to_json(self) -> str:
        """Equal for equal settings. It names the list file, and does not read it."""
        document = {part.name: getattr(self, part.name) for part in fields(self)}
        # The first alias that matches wins, so their order must outlast the sorting of keys.
        document["aliases"] = list(self.aliases.items())
        document["list_file"] = self.list_file and str(self.list_file.absolute())
        return msgspec.json.encode(document, order="sorted").decode()

    @classmethod
    def from_json(cls, text: str) -> "PriceSettings":
        """Reads what `to_json` wrote. If the list file can no longer be used, the installed list stands in."""
        document = msgspec.json.decode(text)
        document["aliases"] = dict(document["aliases"])
        settings = msgspec.convert(document, cls, dec_hook=lambda _, path: Path(path))
        object.__setattr__(settings, "_is_restored", True)
        return settings

    @property
    def rules(self) -> list[Rule]:
        return [*self.cards, *self.extra_rates, *self.estimated]

    @property
    def dimensions(self) -> set[str]:
        """The dimensions that its rules depend on."""
        return {key for rule in self.rules for key in rule.when} - ROUTE_KEYS

    def convert(self, amount: int, source: str, target: str, day: date) -> Conversion:
        """Converts billionths, and says at which rate. Raises NoExchangeRate."""
        return convert(self.exchange_rates, amount, source, target, day)
