"""Decides once for each shape of record, not once for each record.

A record's keys look up a plan, which picks the values that matter. Records whose keys differ only in others, such as how many
messages they have, share a layout. The few values that the dialects' conditions test then look up the form that reads the record.
"""

import re
from collections.abc import Callable
from functools import partial

from spantally.dialects.row import Role
from spantally.dialects.source import NAME, Patterns, Source
from spantally.dialects.table import Dialect, Rule, Sources, Table
from spantally.extract.extractor import Form
from spantally.extract.fields import Group, Pick, Picked, Places, picker
from spantally.extract.memos import Allowance, RawMemo
from spantally.extract.settings import Attribution
from spantally.extract.values import Values, as_text, clean_text
from spantally.model.record import Labels
from spantally.otlp.protocols import Text
from spantally.problems import Problems

PLAN_BYTES = 24 * 2**20
LAYOUT_BYTES = 30_000  # about what a layout with its forms, or a scope with its rules, costs
MOST_KEY_BYTES = 2**16  # of one record's keys, for its plan to be kept
EVENT_NAME = "event.name"
TOKEN_LIKE = re.compile(
    r"(?!spantally\.|.*(max|limit|budget|remaining|per_|time|first|auth))"
    r".*((input|output|prompt|completion|total|cached?|reasoning)[a-z_]*[._]?tokens?(_?count)?$"
    r"|token_?(count|usage)|tokens?[._](in|out|input|output|prompt|completion|total|used)$|usage[._](input|output)$)",
    re.IGNORECASE,
)

Keys = tuple[bytes, ...]
# How to pick a record's values, whether to add its name and status, and how to find its form from what was picked.
Plan = tuple[Pick, bool, Pick, dict[Picked, Form], "Layout"]


class Layout:
    """The rules that may hold for records with these keys."""

    def __init__(self, planner: "Planner", rules: list[Rule], keys: tuple[str, ...]) -> None:
        self._planner = planner
        self._places = places = Places(keys)
        self._keys = keys
        self.event_name = places.of(EVENT_NAME)
        self._rules: list[Rule] = []
        for rule in rules:
            if None not in map(places.of, rule.needs) and all(places.of(key) is None for key in rule.lacks):
                self._rules.append(rule)
                if not rule.tests and rule.failed is None:
                    break
        tested = {places.of(source.key) for rule in self._rules for source, _ in rule.tests}
        tested |= {places.failed for rule in self._rules if rule.failed is not None}
        self._tested = sorted(place for place in tested if place is not None)
        self.pick_tested = picker(self._tested * 2 if len(self._tested) == 1 else self._tested or [places.absent] * 2)
        self.forms = RawMemo(self._choose, planner.values.allowance)
        self._made: dict[tuple[Dialect, Role], Form] = {}
        self.needs_name = max(self._tested, default=0) > places.absent or any(map(planner.reads_name, self._rules))

    def _choose(self, raws: Picked) -> Form:
        found = dict(zip(self._tested, raws, strict=False))
        places, extract = self._places, self._planner.values.extract

        def holds(source: Source, patterns: Patterns) -> bool:
            text = clean_text(extract(source, found.get(places.of(source.key) or 0)))
            return text is not None and text in patterns

        for rule in self._rules:
            if rule.failed in (None, found.get(places.failed)) and all(holds(*test) for test in rule.tests):
                return self._form(rule.dialect, rule.role)
        return self._form(self._planner.table.common, "other")

    def _form(self, dialect: Dialect, role: Role) -> Form:
        if (dialect, role) not in self._made:
            planner = self._planner
            sources = planner.label_sources(dialect, role)
            labels = Group(sources, sources, self._places, planner.values)
            fields = planner.attribution.fields(dialect)
            form = Form(dialect, role, fields, labels, planner.label_memo(labels), self._places, planner.values, planner.problems)
            if dialect is planner.table.common or (form.is_call and not form.has_numbers):
                form.unread = ", ".join(sorted(filter(TOKEN_LIKE.match, self._keys)))
                form.is_simple = form.is_simple and not form.unread
            self._made[dialect, role] = form
        return self._made[dialect, role]


class Scope:
    """The plans for one instrumentation scope's spans, or its events."""

    def __init__(self, planner: "Planner", signal: str, name: Text) -> None:
        self.name = as_text(name)
        rules = [rule for rule in planner.table.rules if rule.signals <= {signal} and all(self.name in s for s in rule.scopes)]
        self._wanted = planner.wanted
        self._layouts = RawMemo(partial(Layout, planner, rules), planner.allowance, MOST_KEY_BYTES, LAYOUT_BYTES)
        self.plans: dict[Keys, Plan] = RawMemo(self._plan, planner.allowance, MOST_KEY_BYTES, overhead=500, weight=3)

    def _plan(self, keys: Keys) -> Plan:
        wanted = list(map(self._wanted.__getitem__, keys))
        layout = self._layouts[tuple(filter(None, wanted))]
        take = picker([place for place, key in enumerate(wanted) if key])
        return take, layout.needs_name, layout.pick_tested, layout.forms, layout


class Planner:
    def __init__(self, table: Table, attribution: Attribution, values: Values, problems: Problems) -> None:
        self.table, self.attribution, self.values, self.problems = table, attribution, values, problems
        self.allowance = Allowance(PLAN_BYTES)
        self.span_scopes: dict[Text, Scope] = self._scopes(partial(Scope, self, "span"))
        self.event_scopes: dict[Text, Scope] = self._scopes(partial(Scope, self, "event"))
        self.wanted: dict[bytes, str | None] = RawMemo(self._want, Allowance(PLAN_BYTES // 8))
        self._label_memos: dict[object, dict[Picked, Labels]] = {}
        self._named: dict[tuple[Dialect, Role], bool] = {}

        keys = {EVENT_NAME}
        for dialect in table.dialects:
            for sources in (*attribution.fields(dialect).values(), *attribution.labels(dialect.labels).values()):
                keys.update([source.key for source in sources])
        for rule in table.rules:
            keys.update(rule.has, rule.lacks, [source.key for source, _ in rule.tests])
        self._keys = Patterns(keys)

    def _scopes(self, make: Callable[[Text], Scope]) -> dict[Text, Scope]:
        return RawMemo(make, self.allowance, overhead=LAYOUT_BYTES // 8)

    def _want(self, key: bytes) -> str | None:
        """The key as text, if some row reads it or it looks like a count."""
        text = as_text(key)
        return text if text in self._keys or TOKEN_LIKE.match(text) else None

    def label_sources(self, dialect: Dialect, role: Role) -> Sources:
        labels = dialect.labels
        if role == "agent":
            labels = labels | {"agent": labels.get("agent", ()) + dialect.fields.get("agent_name", ())}
        return self.attribution.labels(labels, of_call=role in ("call", "failed_call"))

    def reads_name(self, rule: Rule) -> bool:
        key = (rule.dialect, rule.role)
        if key not in self._named:
            fields = self.attribution.fields(rule.dialect) | {"agent_name": ()}
            groups = (*fields.values(), *self.label_sources(*key).values())
            self._named[key] = any(source.key == NAME for sources in groups for source in sources)
        return self._named[key]

    def label_memo(self, group: Group) -> dict[Picked, Labels]:
        """Forms that read their labels alike share them."""
        if group.entries not in self._label_memos:
            if len(self._label_memos) >= 1024:
                self._label_memos.clear()
            self._label_memos[group.entries] = RawMemo(group.labels, self.values.allowance, overhead=450)
        return self._label_memos[group.entries]
