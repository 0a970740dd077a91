"""Turns filters as people type them into what they stand for in the ledger.

A value that the ledger has stands for itself alone. Any other is tried as a pattern, in which `*` is any text and case is
ignored, and then as another name of a provider or model.
"""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Final, NamedTuple

from spantally.model.route import Route
from spantally.prices import Pricer
from spantally_collector.errors import UserError
from spantally_collector.query.periods import ALL_TIME, Period
from spantally_collector.query.source import Filter, Source, check_dimension

# Nobody types these from memory, and listing them all is slow.
OPAQUE_IDS: Final = ("session", "run_id", "trace_id")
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

    def known(test: Filter, period: Period = ALL_TIME, limit: int = MAX_COMPARED) -> list[str]:
        return source.values(test.name, [*within, test], period, limit)

    for test in typed:
        values, patterns = set(test.values), list[str]()
        inexact = {value for value in values if "*" in value or test.name not in OPAQUE_IDS}
        # Then of all time, or a tenant with a quiet month would be taken for another whose name differs only in case.
        for searched in dict.fromkeys([period, ALL_TIME]):
            inexact.difference_update(known(Filter(test.name, inexact), searched) if inexact else ())
        for value in sorted(inexact):
            found = known(Filter(test.name, (), patterns=[value.strip()]), limit=1 if "*" in value else MAX_COMPARED)
            if found and "*" in value:
                patterns.append(value.strip())
                continue
            others = [] if found or test.name in OPAQUE_IDS else known(Filter(test.name, (), is_wanted=False))
            if found := found or _other_names(test.name, value, others, pricer):
                values.update(found)
                matched.notes.append(f"{test.name}={value} was taken as {_listed(found)}.")
            else:
                matched.notes.append(f"No call has {test.name}={value}.{_suggestion(value, others)}")
        matched.filters.append(test._replace(values=frozenset(values), patterns=patterns))
    return matched


def _other_names(dimension: str, value: str, known: Sequence[str], pricer: Pricer) -> list[str]:
    def canonical(name: str) -> str | None:
        provider, model = pricer.canonical(Route(name) if dimension == "provider" else Route(None, name))
        return provider if dimension == "provider" else model

    if "*" in value or dimension not in ("provider", "model", "canonical_model") or not (wanted := canonical(value)):
        return []
    if dimension == "model" and wanted != value.strip().lower():  # one dated model does not stand for another
        return []
    return [name for name in known if wanted in (name, canonical(name))]


def _suggestion(value: str, known: Sequence[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    text = value.strip(" *").lower()
    near = get_close_matches(text, by_lower_case, MAX_SHOWN) or [name for name in by_lower_case if text in name]
    if near:
        return f" Did you mean {_listed([by_lower_case[name] for name in near], ' or ')}?"
    return f" The ledger has {_listed(known)}." if known else ""


def _listed(names: Sequence[str], separator: str = ", ") -> str:
    more = f" and {len(names) - MAX_SHOWN:,} more" if len(names) > MAX_SHOWN else ""
    more = " and thousands more" if len(names) >= MAX_COMPARED else more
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
