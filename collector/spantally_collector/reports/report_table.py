"""A report as a table for people: money first, then as much else as the terminal has room for."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Final

from spantally_collector.query.periods import UNITS, Period, described
from spantally_collector.reports.comparison import CAUSES
from spantally_collector.reports.formats import money, printable, table
from spantally_collector.reports.totals import Query

Row = dict[str, Any]

USUAL_ROWS: Final = 50
USUAL_ROWS_OVER_TIME: Final = 1000
REST: Final = "the rest"
TOTAL: Final = "total"
AMOUNTS: Final = {
    "cost": "cost", "actual_cost": "actual", "price": "price", "margin": "margin", "earlier_cost": "earlier", "change": "change",
    **{name: name.replace("_and_model_", ", ").replace("_", " ") for name in CAUSES},
}  # fmt: skip
PER_UNIT: Final = {"cost_per_unit": "mean", "cost_p50": "median", "cost_p95": "p95"}
COUNTS: Final = {
    "calls": "calls", "input_tokens": "input", "output_tokens": "output", "failed_calls": "failed",
    "cache_read_tokens": "cache read", "cache_write_tokens": "cache write", "reasoning_tokens": "reasoning",
    "fresh_input_tokens": "fresh",
}  # fmt: skip


def usual_rows(query: Query) -> int:
    return USUAL_ROWS if set(UNITS).isdisjoint(query.by) else USUAL_ROWS_OVER_TIME


def _summed(signed: Sequence[tuple[int, Row]]) -> Row:
    first = signed[0][1]
    summed: Row = {name: sum(sign * row[name] for sign, row in signed) for name in COUNTS}
    for name in AMOUNTS.keys() & first.keys():
        if all(row[name] is not None for _, row in signed):
            summed[name] = sum(sign * Decimal(row[name]) for sign, row in signed)
    return summed | {"currency": first["currency"]}


def _footer(rows: list[Row], whole: list[Row] | None) -> tuple[list[Row], list[Row]]:
    """The rest and the total of each currency. The causes of a change do not add up over groups, so those are left out."""
    rests, totals = [], []
    for currency in dict.fromkeys(row["currency"] for row in whole or rows):
        own = [row for row in rows if row["currency"] == currency]
        total = _summed([(1, row) for row in whole or own if row["currency"] == currency])
        rest = _summed([(1, dict.fromkeys(AMOUNTS.keys() & rows[0].keys()) | total), *((-1, row) for row in own)])
        if whole:
            total, rest = ({name: value for name, value in row.items() if name not in CAUSES} for row in (total, rest))
        rests += [rest] if any(rest.get(name) for name in (*COUNTS, *AMOUNTS)) else []
        totals.append(total)
    return rests, totals


def _cells(row: Row, fields: dict[str, Any], total: Decimal) -> list[object]:
    def cell(name: str) -> object:
        if name == "share":
            return f"{Decimal(row['cost']) / total:.1%}" if total else None
        if name not in row:
            return ""
        if name == "hit_ratio":
            return f"{row[name]:.1%}" if row["measured"] else "no data"
        return money(row[name]) if row[name] is not None and (name in AMOUNTS or name in PER_UNIT) else row[name]

    return list(map(cell, fields))


def _notes(query: Query, rows: list[Row], whole: list[Row], earlier: Period | None) -> list[str]:
    notes = [f"The earlier period is {described(earlier, query.zone)}."] if earlier else []
    if query.as_model:
        notes.append(f"`cost` is what the same tokens would cost on {query.as_model}, and `actual` is what they did.")
    notes += [f"Converted at {rate}." for rate in sorted({rate for row in whole for rate in row.get("exchange_rates", ())})]
    if any(Decimal(row.get("cost_without_unit", 0)) for row in rows):
        notes.append(f"Calls without a {query.per} are in the cost, and in no unit.")
    if unpriced := sum(row["unpriced_calls"] for row in whole):
        notes.append(f"Calls without a price, which add nothing to the cost: {unpriced:,}. See `spantally status`.")
    if any(row["estimated"] and row["provenance"] != "unpriced" for row in whole) and not unpriced:
        notes.append("Some of this is estimated, and will be on no invoice. `--by estimated` shows how much.")
    if any(row["sampled_upstream"] for row in whole):
        notes.append("Some of this traffic was sampled upstream, so its totals are too low.")
    return notes


def as_text(query: Query, rows: list[Row], whole: list[Row] | None, earlier: Period | None) -> str:
    """`whole` is the same report without its groups, if `rows` may not be all of them."""
    rests, totals = _footer(rows, whole)
    by = [name for name in query.by if name != "currency" or len(query.by) == 1]
    has_footer = bool(by) and (len(rows) > len(totals) or bool(rests))
    amounts = {name: heading for name, heading in AMOUNTS.items() if name in rows[0]}
    fields = {"cost": "cost"} | ({} if "currency" in by else {"currency": "in"})
    fields |= ({"share": "share"} if has_footer and not earlier else {}) | amounts
    fields |= {"units": "units", **PER_UNIT} if query.per else {}
    needed = len(by) + len(fields)
    if not earlier:
        others = {**dict(list(COUNTS.items())[:3]), "hit_ratio": "hit ratio", "provenance": "provenance", **COUNTS}
        fields |= {name: heading for name, heading in (others | {"estimated": "estimated"}).items() if name not in by}
    whole_cost = {row["currency"]: row["cost"] for row in totals}

    def line(names: list[object], row: Row) -> list[object]:
        return [*names, *[""] * (len(by) - len(names)), *_cells(row, fields, whole_cost.get(row["currency"], 0))]

    body = [line([row[name] for name in by], row) for row in rows] + [line([REST], row) for row in rests if by]
    footer = [line([TOTAL], row) for row in totals if has_footer]
    text = table([*by, *fields.values()], body, footer=footer, needed=needed)
    notes = _notes(query, rows, whole or rows, earlier)
    return "\n".join([text, *[""] * bool(notes), *map(printable, notes)])
