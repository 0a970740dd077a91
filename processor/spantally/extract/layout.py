"""Chooses the extractor for a record, among the rules that can hold for its keys. Each choice is made once and remembered."""

from collections import defaultdict
from collections.abc import Callable
from typing import Final, NamedTuple

from spantally.cache import Memo
from spantally.dialects.table import Dialect, Rule, Sources
from spantally.dialects.vocabulary import MODELS
from spantally.extract.audit import Audit
from spantally.extract.completion import Completed, completed
from spantally.extract.events import Identifier
from spantally.extract.extractor import Extractor
from spantally.extract.fields import FieldSet, LabelReader
from spantally.extract.picked import Picked, PickedMemo, Slots
from spantally.extract.roles import CERTAIN, Signs, Verdict, by_words, check_call, contents_of
from spantally.extract.settings import LabelSources
from spantally.extract.values import Values, as_text, clean_text

EVENT_NAME: Final = "event.name"
CHOICE_BYTES: Final = 1000


class ScopeContext(NamedTuple):
    """What the layouts of one scope's spans, or of its events, share."""

    is_event: bool
    rules: list[Rule]
    amendments: list[Rule]
    common: Dialect
    label_sources: LabelSources
    label_reader: Callable[[FieldSet, Slots], LabelReader]
    values: Values
    audit: Audit


ByName = PickedMemo[Extractor]


def _by_name(judge: Callable[[Signs], Extractor], reading: Completed, slots: Slots, context: ScopeContext) -> ByName:
    """The choice for records whose name, status and model matter too. Most records' names are never looked at."""
    # A model inside a JSON value is there with much else, and would make each key a new one.
    fields = FieldSet(reading.fields, ("operation", "error", *MODELS), slots, context.values)
    found = [(name, slot, source) for name, slot, source in fields.found if not source.path]

    def choose(picked: Picked) -> Extractor:
        texts: dict[str, list[str]] = defaultdict(list)
        for name, slot, source in found:
            if text := clean_text(context.values.extract(source, picked[slot])):
                texts["model" if name in MODELS else name].append(text)
        model = texts["model"][0] if texts["model"] else ""
        failed = picked.has_failed() or bool(texts["error"])
        return judge(Signs(tuple(texts["operation"]), as_text(picked.name()), model, failed, context.is_event))

    wanted = [*[slot for _, slot, _ in found], slots.name, slots.failed]
    return PickedMemo(wanted, slots, choose, context.values.choices, CHOICE_BYTES)


class Layout:
    def __init__(self, context: ScopeContext, keys: tuple[str, ...]) -> None:
        self._context = context
        self._slots = slots = Slots(keys)
        self.event_name = slots.of(EVENT_NAME)
        self._amendments = [rule for rule in context.amendments if self._may_hold(rule)]
        self._rules: list[Rule] = []
        for rule in filter(self._may_hold, context.rules):
            self._rules.append(rule)
            if not rule.tests and rule.failed is None:
                break

        tested: set[int | None] = set()
        for rule in (*self._rules, *self._amendments):
            tested.update([slots.of(source.key) for source, _ in rule.tests])
            tested.update([slots.of(source.key) for source in rule.dialect.fields.get("operation", ())])
            if rule.failed is not None:
                tested.add(slots.failed)
        self._tested = sorted([place for place in tested if place is not None])
        self.choices = PickedMemo(self._tested, slots, self._choose, context.values.choices, CHOICE_BYTES)

        self._amended: dict[tuple[Dialect, tuple[Rule, ...]], Dialect] = {}
        self._readings: dict[Dialect, Completed] = {}
        self._extractors: dict[tuple[Dialect, Verdict], Extractor] = {}
        self._by_name: dict[tuple[Dialect, object], ByName] = {}
        self.identifiers: dict[Extractor, Identifier] = Memo(self._identifier, 64)

    def _may_hold(self, rule: Rule) -> bool:
        return None not in map(self._slots.of, rule.needs) and all(self._slots.of(key) is None for key in rule.lacks)

    def _holds(self, rule: Rule, given: dict[int, object]) -> bool:
        if rule.failed is not None and rule.failed != given[self._slots.failed]:
            return False
        for source, patterns in rule.tests:
            text = clean_text(self._context.values.extract(source, given.get(self._slots.of(source.key) or 0)))
            if text is None or text not in patterns:
                return False
        return True

    def _choose(self, picked: Picked) -> Extractor | ByName:
        given = {slot: picked[slot] for slot in self._tested}
        rule = next((rule for rule in self._rules if self._holds(rule, given)), None)
        if rule is None:
            return self._extractor(self._context.common, Verdict("other"))
        dialect = self._with_amendments(rule.dialect, tuple([one for one in self._amendments if self._holds(one, given)]))
        contents = contents_of(self._reading(dialect), self._slots)

        if rule.role == "by_words":
            if contents.plain_role is not None:
                return self._extractor(dialect, Verdict(contents.plain_role))
            return self._choose_by_name(dialect, rule.role, lambda signs: by_words(contents, signs))
        if rule.role not in ("call", "failed_call"):
            verdict = Verdict(rule.role)
        elif rule.is_own:
            verdict = Verdict(rule.role, certainty=CERTAIN)
        elif contents.has_output:
            verdict = check_call(rule.role, Signs(self._operations(dialect, given)))
        else:
            return self._choose_by_name(dialect, rule.role, lambda signs: check_call(rule.role, signs))
        return self._extractor(dialect, verdict)

    def _choose_by_name(self, dialect: Dialect, judged_as: object, judge: Callable[[Signs], Verdict]) -> ByName:
        key = (dialect, judged_as)
        if key not in self._by_name:
            reading = self._reading(dialect)
            self._by_name[key] = _by_name(
                lambda signs: self._extractor(dialect, judge(signs)), reading, self._slots, self._context
            )
        return self._by_name[key]

    def _operations(self, dialect: Dialect, given: dict[int, object]) -> tuple[str, ...]:
        fields = FieldSet(dialect.fields, ("operation",), self._slots, self._context.values)
        texts = [clean_text(self._context.values.extract(source, given.get(place))) for _, place, source in fields.found]
        return tuple(filter(None, texts))

    def _with_amendments(self, dialect: Dialect, amendments: tuple[Rule, ...]) -> Dialect:
        if (dialect, amendments) not in self._amended:
            amended = dialect
            for amendment in reversed(amendments):
                amended = amended.amended(amendment.dialect)
            self._amended[dialect, amendments] = amended
        return self._amended[dialect, amendments]

    def _reading(self, dialect: Dialect) -> Completed:
        if dialect not in self._readings:
            reading = completed(dialect.fields, self._slots)
            self._readings[dialect] = reading._replace(fields=self._context.label_sources.fields(reading.fields))
        return self._readings[dialect]

    def _extractor(self, dialect: Dialect, verdict: Verdict) -> Extractor:
        if (dialect, verdict) not in self._extractors:
            context, slots = self._context, self._slots
            is_call = verdict.role in ("call", "failed_call")
            built_in = context.label_sources.with_words(labels_of(dialect, verdict.role == "agent"), slots.keys, is_call)
            sources = context.label_sources.labels(built_in, is_call)
            labels = context.label_reader(FieldSet(sources, sources, slots, context.values), slots)
            self._extractors[dialect, verdict] = Extractor(
                dialect,
                verdict,
                self._reading(dialect),
                labels,
                slots,
                context.values,
                context.audit,
            )
        return self._extractors[dialect, verdict]

    def _identifier(self, extractor: Extractor) -> Identifier:
        return Identifier(extractor, self._reading(extractor.dialect), self._slots, self._context.values)


def labels_of(dialect: Dialect, of_agent: bool) -> Sources:
    if not of_agent:
        return dialect.labels
    return dialect.labels | {"agent": dialect.labels.get("agent", ()) + dialect.fields.get("agent_name", ())}
