"""The rows in force: the user's, then the built-in ones, each with what it inherits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files

import msgspec

from spantally.dialects.row import DialectRow, RoleCase, When, check_names, listed
from spantally.dialects.source import NAME, Patterns, Source, parse_source
from spantally.dialects.vocabulary import COSTS, COUNTS, DETAILS, NOT_PROVIDERS, PARTIAL_COUNTS

# In the order in which their rows are tried: from the most particular to the plain conventions.
TABLES = ("forwarded", "coding-agents", "platforms", "javascript", "frameworks", "libraries", "conventions")
# Every row inherits this one, last. It also reads the records that no other row does.
COMMON = "common"
USAGE_FIELDS = (*COUNTS, *PARTIAL_COUNTS, *DETAILS, *COSTS)
# Families of keys that hold parts or repeats of usage, beside those that rows read.
USAGE_FAMILIES = (
    "gen_ai.usage.*", "gen_ai.aggregated_usage.*", "gen_ai.cost.*", "gen_ai.client.token.usage", "llm.token_count.*",
    "llm.cost.*", "llm.usage.*", "ai.usage.*", "litellm.cost.*", "anthropic.usage.*", "codex.usage.*", "codex.turn.token_usage.*",
    "ag.metrics.unit.tokens.*", "ag.metrics.unit.costs.*",
)  # fmt: skip

Sources = dict[str, tuple[Source, ...]]


@dataclass(frozen=True, eq=False)
class Dialect:
    """A row with all that it inherits."""

    name: str
    roles: tuple[RoleCase, ...]
    fields: Sources
    labels: Sources
    quirks: frozenset[str]


class Rule:
    """One way in which a dialect reads a record: its row's conditions and those of one role."""

    def __init__(self, dialect: Dialect, when: When, case: RoleCase) -> None:
        both = (when, case)
        self.dialect = dialect
        self.role = case.role
        self.signals = {part.signal for part in both if part.signal}
        self.scopes = [Patterns(listed(part.scope)) for part in both if part.scope is not None]
        self.has = [key for part in both for key in part.has]
        self.lacks = [key for part in both for key in part.lacks]
        self.failed = when.failed if case.failed is None else case.failed
        tests = [(NAME, listed(part.name)) for part in both if part.name is not None]
        tests += [(key, listed(patterns)) for part in both for key, patterns in part.attributes.items()]
        self.tests = [(parse_source(key), Patterns(patterns)) for key, patterns in tests]
        self.needs = (*self.has, *(source.key for source, _ in self.tests))


@cache
def built_in_rows() -> tuple[DialectRow, ...]:
    import yaml

    folder = files(__package__) / "tables"
    rows = [row for name in TABLES for row in yaml.load((folder / f"{name}.yaml").read_bytes(), yaml.CSafeLoader)]
    return tuple(msgspec.convert(rows, list[DialectRow]))


def _sources(spelled: dict[str, str | list[str]]) -> Sources:
    return {name: tuple(map(parse_source, listed(keys))) for name, keys in spelled.items()}


def _inherit(own: Sources, bases: Sequence[Sources]) -> Sources:
    """A row's own keys come first. An empty list takes the inherited ones away."""
    merged = dict(own)
    for base in bases:
        for name, sources in base.items():
            if name not in merged:
                merged[name] = sources
            elif merged[name]:
                merged[name] = tuple(dict.fromkeys(merged[name] + sources))
    return merged


class Table:
    """Raises ValueError if a row is like one that does not exist, or like itself."""

    def __init__(self, own_rows: Sequence[DialectRow] = ()) -> None:
        self._built_in = {row.name: row for row in built_in_rows()}
        self._own = {row.name: row for row in own_rows}
        if len(self._own) < len(own_rows):
            names = [row.name for row in own_rows]
            raise ValueError(f"two dialects are named {max(names, key=names.count)!r}")
        self._resolved: dict[int, Dialect] = {}
        self.common = self._resolve(self._built_in[COMMON], ())
        self._rows = [(row.when, self._finish(row)) for row in (*own_rows, *built_in_rows())]
        self.dialects = [dialect for _, dialect in self._rows]

    def _resolve(self, row: DialectRow, below: tuple[DialectRow, ...]) -> Dialect:
        if any(row is other for other in below):
            raise ValueError(f"the dialect {row.name!r} is like itself, through {below[-1].name!r}")
        if id(row) not in self._resolved:
            # A user's row may take a built-in row's name and be like that row. Built-in rows never see the user's.
            known = self._built_in
            if self._own.get(row.name) is row:
                known = known | {name: other for name, other in self._own.items() if other is not row}
            check_names(f"dialect that {row.name!r} can be like", listed(row.like), known)
            bases = [self._resolve(known[name], (*below, row)) for name in listed(row.like)]
            self._resolved[id(row)] = Dialect(
                row.name,
                (*row.roles, *(case for base in bases for case in base.roles)),
                _inherit(_sources(row.fields), [base.fields for base in bases]),
                _inherit(_sources(row.labels), [base.labels for base in bases]),
                frozenset(row.quirks).union(*(base.quirks for base in bases)),
            )
        return self._resolved[id(row)]

    def _finish(self, row: DialectRow) -> Dialect:
        dialect = self._resolve(row, ())
        fields = _inherit(dialect.fields, [self.common.fields])
        fields["provider"] = tuple(replace(source, skipped=NOT_PROVIDERS) for source in fields.get("provider", ()))
        return replace(dialect, fields=fields, labels=_inherit(dialect.labels, [self.common.labels]))

    @cached_property
    def rules(self) -> list[Rule]:
        every_record = (RoleCase(role="call"),)
        return [Rule(dialect, when, case) for when, dialect in self._rows if when for case in dialect.roles or every_record]

    @cached_property
    def usage_keys(self) -> Patterns:
        """Attributes that hold counts or costs. A JSON value that only has some among other things is not one."""
        sources = {source for dialect in self.dialects for name in USAGE_FIELDS for source in dialect.fields.get(name, ())}
        keys = {source.key for source in sources if source.plain or re.search("usage|cost", source.key, re.IGNORECASE)}
        return Patterns([*USAGE_FAMILIES, *(key for key in keys if not key.startswith("spantally.cost"))])


@cache
def built_in_table() -> Table:
    return Table()


def is_usage_key(key: str) -> bool:
    """Whether a built-in dialect keeps counts or costs under this attribute."""
    return key in built_in_table().usage_keys
