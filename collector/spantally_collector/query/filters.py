"""Turns filters as people type them into the exact values that the ledger has.

A value that the ledger has stands for itself alone. Any other is tried as a pattern, in which `*` is any text and case is
ignored, and then as another name of a provider or model. So a `Source` only ever compares values for equality.
"""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Final, NamedTuple

from spantally.model.route import Route
from spantally.prices import Pricer
from spantally.prices.patterns import matches
from spantally_collector.errors import UserError
from spantally_collector.query.periods import Period
from spantally_collector.query.source import Filter, Source, check_dimension

# Nobody types these from memory, and listing them all is slow.
OPAQUE_IDS: Final = ("session", "run_id")
MAX_SHOWN: Final = 5
MAX_COMPARED: Final = 10_000


class Matched(NamedTuple):
    filters: list[Filter]
    notes: list[str]  # what each inexact value was taken for, or what may have been meant


def match_filters(
    source: Source, typed: Sequence[Filter], period: Period, pricer: Pricer, within: Sequence[Filter] = ()
) -> Matched:
    """The filters `within`, such as a token's tenant, stay exact, and no value from outside them is matched or suggested."""
    matched = Matched(list(within), [])
    for test in typed:
        values = set(test.values)
        inexact = {value for value in values if "*" in value or test.name not in OPAQUE_IDS}
        if plain := tuple(value for value in inexact if "*" not in value):
            inexact -= _values(source, test.name, [*within, Filter(test.name, plain)], period)
        # Of all time, or a tenant with a quiet month would be taken for another whose name differs only in case.
        known = sorted(_values(source, test.name, within, Period())) if inexact else []
        for value in sorted(inexact.difference(known)):
            found = _meant_by(test.name, value, known, pricer)
            values.update(found)
            if not found:
                matched.notes.append(f"No call has {test.name}={value}.{_suggestion(value, known)}")
            elif "*" not in value:
                matched.notes.append(f"{test.name}={value} was taken as {_listed(found)}.")
        matched.filters.append(Filter(test.name, frozenset(values), test.is_wanted))
    return matched


def _values(source: Source, dimension: str, where: Sequence[Filter], period: Period) -> set[str]:
    return {part.values[0] for part in source.slices([dimension], where, period)}


def _meant_by(dimension: str, value: str, known: Sequence[str], pricer: Pricer) -> list[str]:
    def canonical(name: str) -> str | None:
        provider, model = pricer.canonical(Route(name) if dimension == "provider" else Route(None, name))
        return provider if dimension == "provider" else model

    if found := [name for name in known if matches(value, [name])]:
        return found
    if "*" in value or dimension not in ("provider", "model", "canonical_model") or not (wanted := canonical(value)):
        return []
    if dimension == "model" and wanted != value.strip().lower():  # one dated model does not stand for another
        return []
    return [name for name in known if wanted in (name, canonical(name))]


def _suggestion(value: str, known: Sequence[str]) -> str:
    by_lower_case = {name.lower(): name for name in islice(known, MAX_COMPARED)}
    text = value.strip(" *").lower()
    near = get_close_matches(text, by_lower_case, MAX_SHOWN) or [name for name in by_lower_case if text in name]
    if near:
        return f" Did you mean {_listed([by_lower_case[name] for name in near], ' or ')}?"
    return f" The ledger has {_listed(known)}." if known else ""


def _listed(names: Sequence[str], separator: str = ", ") -> str:
    more = f" and {len(names) - MAX_SHOWN:,} more" if len(names) > MAX_SHOWN else ""
    return separator.join(f"`{name}`" for name in names[:MAX_SHOWN]) + more


def parse_labels(pairs: list[str], dimensions: Sequence[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not value:
            raise UserError(f"A label is NAME=VALUE, such as tenant=acme, not {pair!r}.")
        dimension = check_dimension(name, dimensions)
        if labels.setdefault(dimension, text := value.encode(errors="replace").decode()) != text:
            raise UserError(f"The label {dimension} is given twice.")
    return labels
