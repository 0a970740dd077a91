"""Decides once for each shape of record, not once for each record.

A record's keys look up a plan, which picks the values that matter. Records whose keys differ only in others, such as how many
messages they have, share a layout. The few values that the dialects' conditions test then look up the extractor.
"""

from functools import partial
from typing import Final

from spantally.cache import Capacity, Memo, in_bytes
from spantally.dialects.count_words import count_in
from spantally.dialects.field_words import field_in
from spantally.dialects.label_words import label_in
from spantally.dialects.source import Patterns
from spantally.dialects.table import Table
from spantally.extract.audit import Appraiser, Audit
from spantally.extract.extractor import Extractor
from spantally.extract.fields import FieldSet, Pick, Picked, picker
from spantally.extract.layout import EVENT_NAME, ByName, Layout, ScopeContext
from spantally.extract.lookalikes import MAX_KEYS, Lookalikes, Resemblance
from spantally.extract.settings import LabelSources
from spantally.extract.values import Values, as_name, as_text
from spantally.model.record import Labels
from spantally.otlp.protocols import Text
from spantally.problems import Problems

PLAN_BYTES: Final = 24 * 2**20
LAYOUT_BYTES: Final = 40_000  # about what a layout with its extractors costs
MAX_KEY_BYTES: Final = 2**16  # of one record's keys, for its plan to be kept

Keys = tuple[bytes, ...]
# How to pick a record's values, whether to add its name and status, and how to find its extractor from what was picked.
Plan = tuple[Pick, bool, Pick, dict[Picked, Extractor | ByName], Layout]


class Scope:
    """The plans for one instrumentation scope's spans, or its events."""

    def __init__(self, context: ScopeContext, wanted: dict[bytes, str | None], lookalikes: Lookalikes, room: Capacity) -> None:
        self.name, self.audit = context.audit.scope, context.audit
        self.resemblances: frozenset[Resemblance] = frozenset()
        self._wanted, self._lookalikes = wanted, lookalikes
        self._layouts = Memo(partial(Layout, context), room, in_bytes(MAX_KEY_BYTES, LAYOUT_BYTES))
        self.plans: dict[Keys, Plan] = Memo(self._plan, room, in_bytes(MAX_KEY_BYTES, overhead=500, copies=3))

    def _plan(self, keys: Keys) -> Plan:
        wanted = list(map(self._wanted.__getitem__, keys))
        if len(self.resemblances) < MAX_KEYS and not (found := self._lookalikes.among(keys)) <= self.resemblances:
            self.resemblances |= found
        layout = self._layouts[tuple(filter(None, wanted))]
        take = picker([place for place, key in enumerate(wanted) if key])
        return take, layout.needs_name, layout.pick_tested, layout.choices, layout


class Planner:
    def __init__(self, table: Table, label_sources: LabelSources, values: Values, problems: Problems) -> None:
        self._table, self._label_sources, self._values, self._problems = table, label_sources, values, problems
        self._room = Capacity(PLAN_BYTES)
        self.appraiser = Appraiser()
        self._audits = Memo[str, Audit](lambda scope: Audit(scope, problems, self.appraiser), 1024)
        weigh_scope = in_bytes(overhead=LAYOUT_BYTES // 8)
        self.span_scopes: dict[Text, Scope] = Memo(partial(self._scope, "span"), self._room, weigh_scope)
        self.event_scopes: dict[Text, Scope] = Memo(partial(self._scope, "event"), self._room, weigh_scope)
        self._wanted: dict[bytes, str | None] = Memo(self._want, PLAN_BYTES // 8, in_bytes())
        self._label_memos: dict[object, list[dict[Picked, Labels]]] = Memo(lambda _: [], 1024)

        keys, label_keys = {EVENT_NAME}, {"service.name"}
        for dialect in table.dialects:
            for sources in label_sources.fields(dialect.fields).values():
                keys.update([source.key for source in sources])
            # The built-in keys are wanted even where the user's replace them, since they group events.
            for sources in (*dialect.labels.values(), *label_sources.labels(dialect.labels).values()):
                keys.update([source.key for source in sources])
            for sources in label_sources.labels(dialect.labels).values():
                label_keys.update([source.spelled.partition("~")[0] for source in sources])
        for rule in (*table.rules, *table.amendments):
            keys.update(rule.has, rule.lacks, [source.key for source, _ in rule.tests])
        self._keys = Patterns(keys)
        self.lookalikes = Lookalikes(label_sources.dimensions, Patterns(label_keys).__contains__, problems)

    def _scope(self, signal: str, given_name: Text) -> Scope:
        name = as_name(given_name)
        context = ScopeContext(
            is_event=signal == "event",
            rules=[rule for rule in self._table.rules if rule.covers(signal, name)],
            amendments=[rule for rule in self._table.amendments if rule.covers(signal, name)],
            common=self._table.common,
            label_sources=self._label_sources,
            label_memo=self._label_memo,
            values=self._values,
            audit=self._audits[name],
        )
        return Scope(context, self._wanted, self.lookalikes, self._room)

    def _want(self, key: bytes) -> str | None:
        """The key as text, if some row reads it or its words mean something."""
        text = as_text(key)
        return text if text in self._keys or count_in(text) or field_in(text) or label_in(text, of_call=True) else None

    def _label_memo(self, fields: FieldSet) -> dict[Picked, Labels]:
        """Extractors that read their labels alike share them."""
        shared = self._label_memos[fields.entries]
        if not shared:
            documents = {index: source.key for _, index, source in fields.entries if source and source.path}
            read = partial(self._read_labels, fields, documents) if documents else fields.labels
            shared.append(Memo(read, self._values.capacity, in_bytes(overhead=450)))
        return shared[0]

    def _read_labels(self, fields: FieldSet, documents: dict[int, str], raws: Picked) -> Labels:
        for index, key in documents.items():
            document = self._values.documents[raws[index]]
            if isinstance(document, dict) and len(document) <= MAX_KEYS:
                self.lookalikes.note(self.lookalikes.among([f"{key}#{member}" for member in document]), "")
        return fields.labels(raws)
