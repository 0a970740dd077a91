"""Works out what each scope's plans need: the rules that cover it, the keys that matter, and how labels are read."""

from functools import partial
from typing import Final

from spantally.cache import Capacity, Memo, in_bytes
from spantally.dialects.count_words import count_in
from spantally.dialects.field_words import field_in
from spantally.dialects.label_words import label_in
from spantally.dialects.source import Patterns
from spantally.dialects.table import Table
from spantally.extract.audit import Appraiser, Audit
from spantally.extract.fields import FieldSet, LabelReader
from spantally.extract.layout import EVENT_NAME, ScopeContext
from spantally.extract.lookalikes import MAX_KEYS, Lookalikes
from spantally.extract.picked import Picked, PickedMemo, Slots, contexts
from spantally.extract.plans import LAYOUT_BYTES, PLAN_BYTES, Plan, Scope
from spantally.extract.settings import LabelSources
from spantally.extract.values import Text, Values, as_name, as_text
from spantally.model.record import LabelSet
from spantally.otlp.attribute_cache import ShapeCache
from spantally.problems import Problems

LABELS_BYTES: Final = 300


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
        self._plans = ShapeCache[Plan](PLAN_BYTES)
        self._label_contexts: dict[object, int] = Memo(lambda _: next(contexts), 1024)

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
            label_reader=self._label_reader,
            values=self._values,
            audit=self._audits[name],
        )
        return Scope(context, self._wanted, self.lookalikes, self._room, self._plans)

    def _want(self, key: bytes) -> str | None:
        """The key as text, if some row reads it or its words mean something."""
        text = as_text(key)
        return text if text in self._keys or count_in(text) or field_in(text) or label_in(text, of_call=True) else None

    def _label_reader(self, fields: FieldSet, slots: Slots) -> LabelReader:
        """Labels that take work to find are remembered, and extractors that read them alike share them."""
        if all(source.plain for _, _, source in fields.found):
            return LabelReader(fields, None)
        documents = {slot: source.key for _, slot, source in fields.found if source.path}
        read, context = partial(self._read_labels, fields, documents), self._label_contexts[fields.signature()]
        return LabelReader(fields, PickedMemo(fields.slots, slots, read, self._values.labels, LABELS_BYTES, context))

    def _read_labels(self, fields: FieldSet, documents: dict[int, str], picked: Picked) -> LabelSet:
        for slot, key in documents.items():
            document = self._values.documents[picked[slot]]
            if isinstance(document, dict) and len(document) <= MAX_KEYS:
                self.lookalikes.note(self.lookalikes.among([f"{key}#{member}" for member in document]), "")
        return fields.label_set(picked)
