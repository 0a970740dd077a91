"""How bills are read. The built-in tables in bills/data have the same form as the config's section."""

from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from spantally.model.money import currency_code
from spantally_collector.config.section import Section, ZoneName, suggest

Texts = Annotated[
    tuple[Annotated[str, Field(pattern=r"\w")], ...], BeforeValidator(lambda one: [one] if type(one) is str else one)
]


class Columns(Section):
    """For each thing that a row can say, the columns that may hold it. The first that is not empty counts."""

    start: Texts = ()
    end: Texts = ()
    month: Texts = ()  # for rows that have no start, and for corrections
    provider: Texts = ()
    account: Texts = ()  # all are kept, since any of them may be what the calls name
    request_id: Texts = ()  # likewise

    category: Texts = ()
    service: Texts = ()
    product: Texts = ()
    meter: Texts = ()
    description: Texts = ()
    resource: Texts = ()
    model: Texts = ()
    charge_type: Texts = ()
    charge_class: Texts = ()

    quantity: Texts = ()
    unit: Texts = ()
    tokens: Texts = ()  # all are added up

    amount: Texts = ()
    currency: Texts = ()
    discount: Texts = ()  # is added to `amount`
    net_amount: Texts = ()  # replaces both
    credits: Texts = ()  # beside the amount; a number, or a JSON list of objects with `amount`
    included_credits: Texts = ()  # already taken off the amount; all are added up
    amortized: Texts = ()
    own_key: Texts = ()  # what a gateway's row cost at the provider, under the customer's key
    usd_amount: Texts = ()
    usd_rate: Texts = ()  # how much of the bill's currency a dollar is


class Layout(Section):
    name: str
    like: str | None = None  # a built-in layout that gives all that this one leaves out
    needs: Texts = ()  # the columns by which a file is known; `a|b` is either
    columns: Columns = Columns()
    provider: str | None = None
    currency: Annotated[str, AfterValidator(currency_code)] = "USD"  # of amounts that name none, or only `$`
    amount_unit: Annotated[Decimal, Field(gt=0)] = Decimal(1)
    timezone: ZoneName = "UTC"
    dates: Literal["day-first", "month-first"] | None = None  # where the file's own dates do not show it
    skip: dict[str, str] = {}  # rows that have this value in this column
    has_other_services: bool = False
    is_invoice: bool = True
    end_is_last_day: bool = False
    ends_exactly: bool = False  # it has a row for each period, so it may end at midday
    may_overlap: bool = False  # two downloads can have the same rows, where two chunks cannot

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.like is None and not (self.needs or self.columns.amount or self.columns.tokens):
            raise ValueError("give `columns.amount`, `columns.tokens` or `like`")
        return self


class Service(Section):
    names: Texts = ()  # patterns for a row's category, service or product
    meters: Texts = ()  # or for its meter
    issuers: Texts = ()  # or the providers, as the ledger names them, whose every row it takes
    models: Literal["all", "some", "none"] = "all"  # which of its rows are about models
    provider: str | None = None
    tokens_per_unit: Annotated[int, Field(gt=0)] | None = None
    inexact_names: bool = False  # it may bill a model under another's name


class Words(Section):
    """What the words of a meter's name mean. `*` is any part of a word."""

    families: Texts = ()
    input: Texts = ()
    uncached: Texts = ()
    output: Texts = ()
    cache: Texts = ()
    write: Texts = ()
    tokens: Texts = ()
    not_tokens: Texts = ()
    modalities: Texts = ()
    qualifiers: Texts = ()
    extras: Texts = ()
    usage: Texts = ()
    capacity: Texts = ()
    fixed: Texts = ()
    purchase: Texts = ()
    tax: Texts = ()
    credit: Texts = ()


class Bills(Section):
    layouts: list[Layout] = []
    services: list[Service] = []
    words: Words = Words()
    abbreviations: dict[str, str] = {}
    providers: dict[str, str] = {}  # a pattern for the name on a bill, and the provider in the ledger
    models: dict[str, str] = {}  # a pattern for a model on a bill or in the ledger, and the name to compare it under

    def mistakes(self) -> list[tuple[tuple[str | int, ...], str]]:
        likes = {index: layout.like for index, layout in enumerate(self.layouts) if layout.like}
        names = [layout.name for layout in built_in().layouts] if likes else []
        return [
            (("bills", "layouts", index, "like"), f"`{like}` is not a built-in layout. {suggest(like, names)}")
            for index, like in likes.items()
            if like not in names
        ]


@cache
def built_in() -> Bills:
    tables = (files("spantally_collector") / "bills" / "data" / name for name in ("layouts.yaml", "meters.yaml"))
    return Bills.model_validate(yaml.load("\n".join(table.read_text(encoding="utf-8") for table in tables), yaml.BaseLoader))
