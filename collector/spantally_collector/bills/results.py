"""A reconciliation as plain data, and as text for people."""

from collections.abc import Iterator, Sequence
from typing import Any, Final

from spantally.prices import from_nanos
from spantally_collector.bills import causes
from spantally_collector.bills.ledger_side import ALL
from spantally_collector.bills.model import Kind
from spantally_collector.bills.reconciliation import Comparison
from spantally_collector.query.periods import timestamp
from spantally_collector.reports.formats import Amount, money, printable, table

Row = dict[str, Any]

COLUMNS: Final = (
    "account", "model", "day", "billed_cost", "cost", "difference", "currency", "billed_tokens", "tokens", "cause", "provider",
)  # fmt: skip
NOT_COMPARED: Final = (causes.NO_TOKENS, causes.OWN_KEY, causes.FIXED, causes.TAX, causes.CREDIT, causes.CORRECTION)
KINDS: Final = (Kind.usage, Kind.fixed, Kind.tax, Kind.credit, Kind.correction)
MAX_REQUESTS_SHOWN: Final = 20


def _amount(nanos: int | None) -> Amount | None:
    return None if nanos is None else Amount(f"{from_nanos(nanos):f}")


def _lines(result: Comparison) -> Iterator[Row]:
    for key, line in result.lines.items():
        has_difference = line.billed_cost is not None and not line.lacks_rate
        yield {
            "account": key.account,
            "model": line.name,
            "day": "..".join(map(str, dict.fromkeys(key.days))) if key.days else ALL,
            "billed_cost": _amount(line.billed_cost),
            "cost": None if line.lacks_rate else _amount(line.cost),
            "difference": _amount(line.gap.cost) if has_difference else None,
            "currency": key.currency or None,
            "billed_tokens": line.billed_tokens,
            "tokens": line.tokens,
            "cause": line.cause,
            "provider": result.bill.provider,
        }


def _totals(result: Comparison) -> Iterator[Row]:
    bill = result.bill
    billed, others = bill.totals(), bill.totals(Kind.other)
    for currency in sorted({*billed, *others, *(key.currency for key in result.lines)} if bill.has_amounts else ()):
        lines = [line for key, line in result.lines.items() if key.currency == currency]
        cost = None if any(line.lacks_rate for line in lines) else sum(line.cost for line in lines)
        yield {
            "provider": bill.provider,
            **{str(kind): _amount(bill.totals(kind).get(currency, 0)) for kind in KINDS},
            "billed_cost": _amount(billed.get(currency, 0)),
            "cost": _amount(cost),
            "difference": None if cost is None else _amount(billed.get(currency, 0) - cost),
            "currency": currency,
            "other_services": _amount(others.get(currency, 0)),
        }


def _requests(result: Comparison) -> Iterator[Row]:
    for request in result.unseen.costliest if result.unseen else ():
        yield {
            "request_id": request.ids[0],
            "time": request.at and timestamp(request.at),
            "model": request.model,
            "billed_cost": _amount(request.amount),
            "currency": request.currency,
            "file": request.file,
            "line": request.line,
        }


def _notes(result: Comparison) -> Iterator[str]:
    yield from result.notes
    if (unseen := result.unseen) and unseen.requests:
        amounts = " and ".join(f"{money(from_nanos(nanos))} {currency}" for currency, nanos in unseen.amounts.items())
        doubt = f" Some may be among the calls that have no id: {unseen.calls_without_ids:,}." if unseen.calls_without_ids else ""
        yield f"Requests on the bill that are not in the ledger: {unseen.requests:,} ({amounts}).{doubt}"
    if not result.bill.is_invoice:
        yield "These amounts are the gateway's own arithmetic, and no invoice."
    priced = [line for key, line in result.lines.items() if line.billed_cost and line.cost and key.currency == "USD"]
    if str(result.bill.zone) != "UTC" and priced and all(line.cause == causes.STALE_PRICE for line in priced):
        yield "Google writes $ for any dollar. If this bill is not in US dollars, give its currency with --currency."


def as_data(results: Sequence[Comparison], notes: Sequence[str]) -> Row:
    def named(result: Comparison, note: str) -> str:
        return f"{result.bill.provider}: {note}" if len(results) > 1 and result.bill.provider else note

    return {
        "within_tolerance": all(result.is_within_tolerance for result in results),
        "lines": [row for result in results for row in _lines(result)],
        "totals": [row for result in results for row in _totals(result)],
        "set_aside": [
            {"calls": calls, "cost": _amount(result.estimated_cost[currency]), "currency": currency}
            for result in results
            for currency, calls in result.estimated_calls.items()
        ],
        "unseen_requests": [row for result in results for row in _requests(result)],
        "files": [file._asdict() for file in dict.fromkeys(file for result in results for file in result.bill.files)],
        "notes": [*notes, *(named(result, note) for result in results for note in _notes(result))],
    }


def _table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    cells = ([money(row[name]) if isinstance(row[name], Amount) else row[name] for name in columns] for row in rows)
    return table([name.replace("_", " ") for name in columns], cells) + "\n"


def as_text(data: Row, tolerance_percent: float) -> Iterator[str]:
    lines, totals = data["lines"], data["totals"]
    has_several = len({row["provider"] for row in lines}) > 1
    if lines:
        yield _table(lines, ["provider", *COLUMNS[:-1]] if has_several else COLUMNS[:-1])
    if totals:
        unused = [name for name in (*KINDS, "other_services") if all(row[name] == "0" for row in totals)]
        unused += [Kind.usage] if all(row[Kind.usage] == row["billed_cost"] for row in totals) else []
        yield _table(totals, [name for name in totals[0] if name not in unused])
    if requests := data["unseen_requests"]:
        yield _table(requests[:MAX_REQUESTS_SHOWN], list(requests[0]))
        if len(requests) > MAX_REQUESTS_SHOWN:
            yield "These are the costliest. --format json lists more."
    for entry in data["set_aside"]:
        yield printable("Estimated calls, set aside: {calls:,} ({cost} {currency}).".format_map(entry))
    yield from map(printable, data["notes"])
    compared = [row["cause"] for row in lines if row["cause"] not in NOT_COMPARED]
    yield f"Lines that agree within {tolerance_percent:g}%: {compared.count(causes.AGREES):,} of {len(compared):,}."
