"""The rows in force: the user's, then the built-in ones, each with what it inherits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files

import msgspec

from spantally.dialects.row import DialectRow, RoleCase, When, check_names, listed
from spantally.dialects.source import NAME, Patterns, Source, parse_source
from spantally.dialects.vocabulary import COSTS, COUNTS, DETAILS, EXTRA_COUNTS, NOT_PROVIDERS, PARTIAL_COUNTS

# In the order in which their rows are tried: from the most particular to the plain conventions.
TABLES = ("forwarded", "coding-agents", "platforms", "servers", "javascript", "frameworks", "libraries", "conventions")
# Every row inherits this one, last. It also reads the records that no other row does.
COMMON = "common"
USAGE_FIELDS = (*COUNTS, *PARTIAL_COUNTS, *EXTRA_COUNTS, *DETAILS, *COSTS, "usage")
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
    is_general: bool = False  # it is a convention's row, which knows nothing of the emitter

    def amended(self, amendment: "Dialect") -> "Dialect":
        return replace(
            self,
            fields=_inherit(amendment.fields, [self.fields]),
            labels=_inherit(amendment.labels, [self.labels]),
            quirks=self.quirks | amendment.quirks,
        )


class Rule:
    """One way in which a dialect reads a record: its row's conditions and those of one role."""

    def __init__(self, dialect: Dialect, when: When, case: RoleCase, is_own: bool) -> None:
        both = (when, case)
        self.is_own = is_own  # the user gave this role, so no words overrule it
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

    def covers(self, signal: str, scope: str) -> bool:
        return self.signals <= {signal} and all(scope in patterns for patterns in self.scopes)


@cache
def rows_of(table: str) -> list[DialectRow]:
    import yaml

    text = (files(__package__) / "tables" / f"{table}.yaml").read_bytes()
    return msgspec.convert(yaml.load(text, yaml.CSafeLoader), list[DialectRow])


def built_in_rows() -> list[DialectRow]:
    return [row for table in TABLES for row in rows_of(table)]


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
        built_in = built_in_rows()
        self._built_in = {row.name: row for row in built_in}
        self._own = {row.name: row for row in own_rows}
        if len(self._own) < len(own_rows):
            names = [row.name for row in own_rows]
            raise ValueError(f"two dialects are named {max(names, key=names.count)!r}")
        self._resolved: dict[int, Dialect] = {}
        self.common = self._resolve(self._built_in[COMMON], ())
        self._rows = [(row, self._finish(row)) for row in (*own_rows, *built_in) if not row.amends]
        self.amendments = [
            Rule(self._resolve(row, ()), row.when, RoleCase(role="other"), is_own=True)
            for row in own_rows
            if row.amends and row.when
        ]
        self.dialects = [dialect for _, dialect in self._rows] + [rule.dialect for rule in self.amendments]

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
        if "provider" in fields:
            fields["provider"] = tuple(replace(source, skipped=NOT_PROVIDERS) for source in fields["provider"])
        is_general = any(row is general for general in rows_of("conventions"))
        return replace(dialect, fields=fields, labels=_inherit(dialect.labels, [self.common.labels]), is_general=is_general)

    @cached_property
    def rules(self) -> list[Rule]:
        """Words decide only what no row does, so those rules come last."""
        built_in_cases = {id(case) for row in self._built_in.values() for case in row.roles}
        rules = []
        for row, dialect in self._rows:
            if row.when is not None:
                for case in dialect.roles or [RoleCase(role="call")]:
                    is_own = self._own.get(row.name) is row and id(case) not in built_in_cases
                    rules.append(Rule(dialect, row.when, case, is_own))
        return sorted(rules, key=lambda rule: rule.role == "by_words")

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
