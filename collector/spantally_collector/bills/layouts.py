"""Which columns hold what in each kind of bill, and the charges that they make."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Final, NamedTuple

from spantally.model.money import ISO_CURRENCIES
from spantally.prices import to_nanos
from spantally_collector.bills import parsing
from spantally_collector.bills.files import BillFile, plain_name
from spantally_collector.errors import UserError

DAYS: Final = "start_time_iso start_time starting_at usage_date_utc date day usage_date"
ENDS: Final = "end_time_iso end_time ending_at"
MODELS: Final = "model model_version model_name line_item"
ACCOUNTS: Final = "account project_id project_name workspace_id workspace api_key_id api_key organization_id organization_name"
CURRENCIES: Final = "currency amount_currency"
SUMMARY_ROWS: Final = ("total", "totals", "grandtotal", "subtotal", "sum")


def _names(spelled: str) -> list[str]:
    return [plain_name(name) for name in spelled.split()]


@dataclass(frozen=True)
class Layout:
    name: str
    provider: str | None
    marks: str  # columns that it must have
    amount: str = ""  # the first of these that it has
    is_in_cents: bool = False
    inputs: str = ""  # these add up to the inclusive input
    outputs: str = ""


LAYOUTS: Final = (
    Layout("OpenAI costs", "openai", "amount_value", amount="amount_value"),
    Layout("OpenAI usage", "openai", "input_tokens num_model_requests", inputs="input_tokens", outputs="output_tokens"),
    Layout("Anthropic costs", "anthropic", "starting_at amount", amount="amount", is_in_cents=True),
    Layout("Anthropic costs", "anthropic", "usage_date_utc cost_usd", amount="cost_usd"),
    Layout(
        "Anthropic usage", "anthropic", "uncached_input_tokens", outputs="output_tokens",
        inputs="uncached_input_tokens cache_read_input_tokens cache_creation.ephemeral_5m_input_tokens "
        "cache_creation.ephemeral_1h_input_tokens",
    ),
    Layout(
        "Anthropic usage", "anthropic", "usage_input_tokens_no_cache", outputs="usage_output_tokens",
        inputs="usage_input_tokens_no_cache usage_input_tokens_cache_write_5m usage_input_tokens_cache_write_1h "
        "usage_input_tokens_cache_read",
    ),
    *(
        Layout("models and amounts", None, f"{model} {amount}", amount=amount, inputs="input_tokens", outputs="output_tokens")
        for model in ("model", "model_name")
        for amount in ("amount", "cost", "amount_usd", "cost_usd")
    ),
)  # fmt: skip


class Charge(NamedTuple):
    day: date | None
    accounts: dict[str, str]  # by column
    model: str | None
    currency: str
    cost: int | None  # billionths
    tokens: int | None  # inclusive input and output


@dataclass(frozen=True)
class Spelling:
    decimal_mark: str | None = None
    day_first: bool | None = None


def _layout(names: set[str]) -> Layout | None:
    return next((layout for layout in LAYOUTS if names.issuperset(_names(layout.marks))), None)


class Bill:
    def __init__(self, path: Path, spelling: Spelling) -> None:
        self.file = BillFile(path, lambda names: _layout(names) is not None)
        names = set(chain.from_iterable(row for _, row in self.file.rows()))
        layout = _layout(names)
        if layout is None:
            raise UserError(f"{path} has no usage or cost in it.")
        self.layout = layout
        self._days, self._ends, self._models, self.account_columns, self._currencies, self._amounts, self._counts = (
            [name for name in _names(spelled) if name in names]
            for spelled in (DAYS, ENDS, MODELS, ACCOUNTS, CURRENCIES, layout.amount, f"{layout.inputs} {layout.outputs}")
        )
        self._mark = (
            "."
            if self.file.is_json
            else spelling.decimal_mark or parsing.decimal_mark(self._column(self._amounts), self._column(self._counts))
        )
        self._day_first = (
            parsing.is_day_first(self._column(self._days + self._ends)) if spelling.day_first is None else spelling.day_first
        )

    def _column(self, names: list[str]) -> Iterator[str]:
        return (row.get(name, "") for _, row in (self.file.rows() if names else ()) for name in names)

    def charges(self) -> Iterator[Charge]:
        """A row with no figures still says that its day is covered."""
        for place, row in self.file.rows():
            row = {name: text for name, text in row.items() if not parsing.is_blank(text)}
            if plain_name(next(iter(row.values()), "total")) not in SUMMARY_ROWS:
                try:
                    yield self._charge(row)
                except parsing.BadCell as error:
                    raise UserError(f"{self.file.path}, {place}: {error}.") from None

    def _charge(self, row: dict[str, str]) -> Charge:
        def first(names: list[str]) -> str | None:
            return next((row[name] for name in names if name in row), None)

        amount, counts = first(self._amounts), [parsing.number(row[name], self._mark) for name in self._counts if name in row]
        if "quantity" in row and row.get("quantityunit", "").lower() == "tokens" and row.get("tokentype") != "total":
            counts = [parsing.number(row["quantity"], self._mark)]
        # Unix seconds cannot be misread, unless a spreadsheet has rounded them.
        start = row["starttime"] if row.get("starttime", "").isdecimal() else first(self._days)
        if self._days and start is None and (amount or counts):
            raise parsing.BadCell("it has no date")
        day = parsing.utc_day(start, self._day_first) if start else None
        end = row["endtime"] if row.get("endtime", "").isdecimal() else first(self._ends)
        if day and end and (parsing.utc_time(end, self._day_first) - timedelta(seconds=1)).date() > day:
            raise parsing.BadCell("it covers more than one UTC day: export the report by day")
        currency = (first(self._currencies) or parsing.currency_in(amount or "") or "USD").upper()
        if (currency := parsing.SYMBOLS.get(currency, currency)) not in ISO_CURRENCIES:
            raise parsing.BadCell(
                f"{currency!r} is not a currency" if first(self._currencies) else f"{amount!r} is not an amount"
            )
        cost = None if amount is None else parsing.number(amount, self._mark) / Decimal(100 if self.layout.is_in_cents else 1)
        model = first(self._models)
        if model is not None and "model" not in row and "lineitem" in row:
            model = model.split("|")[-1].partition(",")[0].strip()
        elif model is None and row.get("costtype", "tokens").lower() not in ("tokens", "token"):
            model = row["costtype"]
        accounts = {name: row[name] for name in self.account_columns if name in row}
        return Charge(
            day, accounts, model, currency, None if cost is None else to_nanos(cost), int(sum(counts)) if counts else None
        )
