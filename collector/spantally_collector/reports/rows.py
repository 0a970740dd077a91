"""A report's rows, one at a time, with unit costs, selling prices and the price on another model where those are wanted."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Final

from spantally.model.route import Route
from spantally.model.totals import Totals
from spantally.prices import ExchangeRate, Pricer, from_nanos
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.errors import UserError
from spantally_collector.query.periods import now
from spantally_collector.query.source import Group, OtherModel, Side, Source, Units
from spantally_collector.reports.formats import Amount
from spantally_collector.reports.selling import Seller
from spantally_collector.reports.totals import Query, Row, fields_of, parse_by, total_of

UNIT_FIELDS: Final = ("units", "cost_per_unit", "cost_p50", "cost_p95", "cost_without_unit")


def _amount(nanos: int) -> Amount:
    return Amount(f"{from_nanos(nanos):f}")


def parse_per(text: str | None, config: Config) -> str | None:
    names = parse_by([text or ""], config)
    if len(names) > 1:
        raise UserError("A unit is one dimension, such as run_id, session or user.")
    return names[0] if names else None


def _other_model(name: str, pricer: Pricer) -> OtherModel:
    name = name.strip().encode(errors="replace").decode()
    route = Route(requested=name)
    dimensions = pricer.planner.plans[route].dimensions
    if not (name and (pricer.named(route).model or pricer.quote(route, now(), {}).tariff)):
        raise UserError(
            f"There is no price for the model {name!r}. Check its name, write it as PROVIDER/MODEL, or give it a card under "
            "prices.cards. `spantally prices` shows what a model costs."
        )
    return OtherModel(name, pricer, dimensions)


def _unit_fields(units: Units, totals: Totals) -> Row:
    if not units.number:
        return dict(zip(UNIT_FIELDS, [0, None, None, None, _amount(totals.nanos)], strict=True))
    rest = totals.nanos - units.cost
    rest = 0 if abs(rest) <= totals.calls else rest  # in a conversion, units round each call and totals each sum
    amounts = [round(Fraction(totals.nanos - rest, units.number)), units.median, units.p95, rest]
    return dict(zip(UNIT_FIELDS, [units.number, *map(_amount, amounts)], strict=True))


class Rows:
    def __init__(self, query: Query, config: Config) -> None:
        self._query, self._prices = query, config.prices
        pricer = Pricer(config.prices, Problems())
        self._model = None if query.as_model is None else _other_model(query.as_model, pricer)
        self._seller = Seller(config, pricer) if config.selling else None

    @property
    def columns(self) -> list[str]:
        """A report with no rows still has its header."""
        return list(self._row(Group(("",) * len(self._query.by), "", [], Units(0, 0, 0, 0) if self._query.per else None)))

    def read(self, source: Source, top: int | None = None) -> Iterator[Row]:
        """By time and then by cost. With `top`, only that many of the costliest."""
        ranking = self._query.ranking(self._prices, top)
        if self._model:
            ranking = ranking._replace(sides=[Side(self._query.period, model=self._model), Side(self._query.period, weight=0)])
        if self._seller:
            ranking = ranking._replace(detail=self._seller.dimensions, changes=self._seller.changes)
        return (self._row(group) for group in source.groups(ranking) if any(piece.side == 0 for piece in group.pieces))

    def _row(self, group: Group) -> Row:
        rates, pieces = set[ExchangeRate](), [piece for piece in group.pieces if piece.side == 0]
        totals = total_of(pieces, group.currency, self._prices, rates)
        row = dict(zip(self._query.by, group.values, strict=True)) | fields_of(totals)
        if self._query.currency:
            row["exchange_rates"] = sorted(map(str, rates))
        if group.units:
            row |= _unit_fields(group.units, totals)
        if self._model:
            actual = total_of([piece for piece in group.pieces if piece.side], group.currency, self._prices)
            # It has other calls if some were really paid in another currency.
            is_comparable = (actual.calls, actual.sums.tokens) == (totals.calls, totals.sums.tokens)
            row["actual_cost"] = _amount(actual.nanos) if is_comparable else None
        if self._seller:
            margin = self._seller.margin_of(pieces, group.currency)
            row |= {"price": _amount(totals.nanos + margin), "margin": _amount(margin)}
        return row
