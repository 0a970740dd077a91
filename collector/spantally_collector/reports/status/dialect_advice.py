"""For a problem of reading: the row that would fix it, and whether the config has one.

A drafted row only amends whichever row reads a record. So it can change nothing but what it names.
"""

import re
from collections.abc import Collection, Sequence
from itertools import count
from typing import Final

import msgspec

from spantally.dialects import DialectRow
from spantally.dialects.count_words import count_in
from spantally.dialects.row import listed
from spantally.dialects.source import Patterns
from spantally.dialects.vocabulary import (
    CALLS_ACCUMULATE,
    INPUT_EXCLUDES_CACHE,
    OUTPUT_EXCLUDES_REASONING,
    RUNNING_TOTALS,
    TOTAL_HIDES_REASONING,
    TOTAL_IS_TRUSTED,
)
from spantally.extract import audit
from spantally_collector.query.health import Problem
from spantally_collector.reports.status.sections import Section
from spantally_collector.reports.status.sums_so_far import CALLS_LOOK_SUMMED

# Their details are keys.
OF_KEYS: Final = (audit.UNKNOWN_DIALECT.name, audit.UNREAD_COUNT.name, audit.MODEL_WITHOUT_CALL.name)
# Their details are `key=pattern`, for the calls that have the habit.
PROVEN: Final = {
    audit.INPUT_PROVEN_APART.name: INPUT_EXCLUDES_CACHE,
    audit.OUTPUT_PROVEN_APART.name: OUTPUT_EXCLUDES_REASONING,
}
# Only the user can know whether these quirks are true, so their advice names them and no row is drafted.
POSSIBLE: Final = {
    audit.TOTAL_ABOVE_PARTS.name: {TOTAL_HIDES_REASONING},
    "unexplained_total": {TOTAL_IS_TRUSTED, RUNNING_TOTALS},
    CALLS_LOOK_SUMMED.name: {CALLS_ACCUMULATE, RUNNING_TOTALS},
}


class DialectAdviser:
    def __init__(self, rows: Sequence[DialectRow], emitters_with_calls: Collection[str]) -> None:
        self._rows, self._emitters_with_calls = rows, emitters_with_calls
        self._names = {row.name for row in rows}

    def _has_calls(self, scope: str) -> bool:
        return any(emitter == scope or emitter.startswith(f"{scope}:") for emitter in self._emitters_with_calls)

    def is_fixed(self, problem: Problem) -> bool:
        cause = problem.cause.name
        rows = [row for row in self._rows if _is_for(row, problem.emitter)]
        if cause == audit.MODEL_WITHOUT_CALL.name and self._has_calls(problem.emitter):
            return True
        if cause in OF_KEYS:
            keys = problem.detail.split(", ")
            counts = [key for key in keys if count_in(key)] or keys
            return all(any(key in _keys_of(row) for row in rows) for key in counts)
        if cause in PROVEN:
            return any(PROVEN[cause] in row.quirks and _allows(row, problem.detail) for row in rows)
        return cause in POSSIBLE and any(POSSIBLE[cause].intersection(row.quirks) for row in rows)

    def draft(self, problem: Problem) -> Section | None:
        cause = problem.cause.name
        when: Section = {"scope": problem.emitter}
        if cause in PROVEN:
            key, _, pattern = problem.detail.partition("=")
            when |= {"attributes": {key: pattern}} if key else {}
            change: Section = {"quirks": [PROVEN[cause]]}
        elif cause in OF_KEYS and problem.worth:
            change = {"fields": self._fields(problem)}
        else:
            return None
        row = {"name": self._unused_name(problem), "amends": True, "when": when, **change}
        try:
            msgspec.convert(row, DialectRow)
        except msgspec.ValidationError:  # a key has a character that means something in a row
            return None
        return {"dialects": [row]}

    def _fields(self, problem: Problem) -> dict[str, list[str]]:
        """A model and an input are a call if the emitter has no others. Beside real calls, they only announce one."""
        keys = problem.detail.split(", ")
        fields = {found.field: [key] for key in keys if (found := count_in(key))}
        names_model = count_in(keys[-1]) is None
        if names_model and list(fields) == ["input"] and not self._has_calls(problem.emitter):
            return fields
        return {"ignored": keys}

    def _unused_name(self, problem: Problem) -> str:
        stem = "-".join(re.findall(r"[a-z0-9]+", f"{problem.emitter} {problem.cause.name}".lower()))
        name = next(name for number in count(1) if (name := stem if number == 1 else f"{stem}-{number}") not in self._names)
        self._names.add(name)
        return name


def _is_for(row: DialectRow, emitter: str) -> bool:
    if row.when is None or row.when.scope is None:
        return row.when is not None
    scopes = Patterns(listed(row.when.scope))
    return emitter in scopes or emitter.rpartition(":")[0] in scopes


def _keys_of(row: DialectRow) -> Patterns:
    """Those that it reads or ignores. A row that says what records are has dealt with the keys by which it finds them."""
    keys = [key for places in row.fields.values() for key in listed(places)]
    if row.when is not None and not row.amends:
        keys += row.when.has or (["*"] if row.when.scope is not None and row.roles and not row.like else [])
    return Patterns(keys)


def _allows(row: DialectRow, condition: str) -> bool:
    key, _, value = condition.partition("=")
    patterns = row.when.attributes.get(key) if row.when else None
    return patterns is None or value in Patterns(listed(patterns))
