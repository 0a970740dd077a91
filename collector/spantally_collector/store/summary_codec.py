"""A run's summary as JSON, and sums by currency."""

from collections.abc import Callable, Mapping
from typing import Any

from spantally.compact_json import from_json, to_json
from spantally.model.call import ERASED
from spantally.model.record import Context
from spantally.model.run_summary import Group, RunSummary
from spantally.model.sums import Sums, sums_from


def encode_sums(sums: Mapping[str, Sums]) -> dict[str, list[int]]:
    return {currency: found.values() for currency, found in sums.items() if not found.is_zero()}


def decode_sums(stored: Mapping[str, list[int]] | None) -> dict[str, Sums]:
    return {currency: sums_from(values) for currency, values in (stored or {}).items()}


def encode_summary(summary: RunSummary) -> str:
    """A short run's records say all but its credit."""
    stored: dict[str, Any] = {"credit": encode_sums(summary.credit or {})}
    if summary.is_long:
        context = summary.context
        stored |= {
            "root": [summary.root.hex(), summary.root_arrived, summary.root_failed],
            "last_arrived": summary.last_arrived,
            "context": context and [summary.context_at, context.used, context.window, context.model],
            "habits": summary.habits,
            "totals": [[list(group), sums.values()] for group, sums in (summary.totals or {}).items()],
        }
    return to_json(stored)


def decode_summary(text: str) -> RunSummary:
    stored, summary = from_json(text), RunSummary()
    summary.credit = decode_sums(stored["credit"]) or None
    if "totals" in stored:
        summary.is_long = True
        root, summary.root_arrived, summary.root_failed = stored["root"]
        summary.root, summary.last_arrived, summary.habits = bytes.fromhex(root), stored["last_arrived"], stored["habits"]
        if stored["context"]:
            summary.context_at, *gauges = stored["context"]
            summary.context = Context(*gauges)
        summary.totals = {}
        for group, values in stored["totals"]:  # an erasure can make two groups one
            summary.totals.setdefault(Group(*group), Sums()).add(sums_from(values))
    return summary


def erase_from_summary(text: str, is_erased: Callable[[str, str], bool]) -> str:
    stored = from_json(text)
    for row in stored.get("totals", ()):
        if is_erased("tenant", (group := Group(*row[0])).tenant):
            row[0] = group._replace(tenant=ERASED)
    return to_json(stored)
