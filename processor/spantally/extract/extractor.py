"""An extractor reads the records of one layout, dialect and role. What needs no values is decided when it is made."""

from typing import Final, final

from spantally.dialects.count_words import TIERS
from spantally.dialects.operation_words import EMBEDDING, NO_CALL, READ
from spantally.dialects.row import Role
from spantally.dialects.table import Dialect
from spantally.dialects.vocabulary import (
    CONTEXT,
    EXCEPTION_MEANS_FAILED,
    MODELS,
    TOTAL_IS_TRUSTED,
    TRAITS,
    ZERO_COST_IS_UNKNOWN,
)
from spantally.extract.audit import INPUT_PROVEN_APART, OUTPUT_PROVEN_APART, Audit
from spantally.extract.captured import Captured
from spantally.extract.completion import Completed, has_any
from spantally.extract.counts import CountReader, is_unread
from spantally.extract.fields import FieldSet, LabelReader
from spantally.extract.picked import Picked, PickedMemo, Slots
from spantally.extract.roles import CERTAIN, IF_ANSWERED, UNLESS_BARE, Verdict, kind_of_span_name, model_keys
from spantally.extract.traits import Traits, traits_of
from spantally.extract.values import Values, as_number, clean_text
from spantally.model.record import (
    AGENT,
    CACHE_PROVEN_APART,
    CACHE_UNPROVEN,
    CALL,
    FAILED,
    PLAIN,
    REASONING_PROVEN_APART,
    SHOWN_AGAIN,
    TOOL,
    TRUSTED_TOTAL,
    Context,
    Record,
    View,
)
from spantally.model.usage import Usage
from spantally.otlp.any_value import decode_value

ROLES: Final[dict[Role, int]] = {"call": CALL, "failed_call": CALL, "agent": AGENT, "step": PLAIN, "tool": TOOL, "other": PLAIN}
PROOFS: Final = CACHE_PROVEN_APART | REASONING_PROVEN_APART
MAX_KEYS_SHOWN: Final = 4


@final
class Extractor:
    def __init__(
        self,
        dialect: Dialect,
        verdict: Verdict,
        reading: Completed,
        labels: LabelReader,
        slots: Slots,
        values: Values,
        audit: Audit,
    ) -> None:
        fields = reading.fields
        self.dialect, self.verdict = dialect, verdict
        self.role = ROLES[verdict.role]
        self.is_call = self.role == CALL
        self.looks_for_exceptions = EXCEPTION_MEANS_FAILED in dialect.quirks
        self.labels = labels
        self._name = dialect.name
        self._values, self._audit = values, audit

        self._counts = CountReader(reading, self.is_call, ZERO_COST_IS_UNKNOWN in dialect.quirks, slots, values, audit)
        self._captured = Captured(reading, self.is_call, slots, values, audit) or None
        self._ids = FieldSet(fields, ("ids",) if self.is_call else (), slots, values) or None
        self._context = FieldSet(fields, CONTEXT, slots, values)
        self._duration = FieldSet(fields, ("duration_seconds",), slots, values)
        self._total = FieldSet(fields, ("total",), slots, values)
        self._tier = next((count.tier for count in reading.counts.values() if count.tier), None)

        # The fallback is often in a large JSON value, so it is not looked at when there is a better key.
        names = [name for name in (*TRAITS, "plain_tier") if name != "fallback_model" or not has_any(fields, slots, *MODELS[:2])]
        self._trait_fields = FieldSet(fields, names, slots, values)
        self._traits = PickedMemo(self._trait_fields.slots, slots, self._read_traits, values.choices, 700)

        self._flags = FAILED if verdict.role == "failed_call" else 0
        if verdict.kind == READ:
            self._flags |= SHOWN_AGAIN
        if TOTAL_IS_TRUSTED in dialect.quirks and not self.is_call:
            self._flags |= TRUSTED_TOTAL

        models = model_keys(reading, slots) if verdict.is_audited else []
        self._models = [] if any(key in reading.ignored for key in models) else models
        self._unread = [
            (key, slots.keys[key], count)
            for key, count in reading.counts.items()
            if verdict.is_audited and key not in reading.ignored and (count.says_tokens or (models and count.side))
        ]
        has_numbers = self._counts.has_counts or self._counts.has_cost or self._captured is not None
        self.has_view = self.is_call or (verdict.role in ("agent", "step") and has_numbers)
        self._is_tentative = verdict.is_audited or (self._captured is not None and not self.is_call)
        if self.has_view and not self._is_tentative:
            audit.has_calls = True
        self.has_duration, self.has_context = bool(self._duration), bool(self._context)
        self.is_audited = bool(self._models or self._unread)
        self.is_simple = not (self.has_view or self.has_context or self.is_audited)

    def _read_traits(self, picked: Picked) -> Traits:
        texts = self._trait_fields.texts(picked)
        tier = self._tier or texts.get("plain_tier", "").lower()
        if tier in TIERS:
            texts.setdefault("tier", tier)
        return traits_of(texts, self.dialect.quirks, self.verdict.kind)

    def describe(self, record: Record, picked: Picked, emitter: str, is_damaged: bool) -> None:
        """Gives a record its view, if it turns out to have one. `is_damaged` says that it failed or lost attributes."""
        traits = self._traits.get(picked)
        usage, flags = self._counts.usage(picked, traits, emitter)
        ids: tuple[str, ...] = () if self._ids is None else self._ids.every_text(picked)
        view = View(emitter, self._name, traits.route, usage, ids, None, traits.running and not self.is_call)
        if self._counts.has_cost:
            view.claim = self._counts.claim(picked, traits, emitter, self.dialect.name)
        if self._captured is not None:
            flags |= self._captured.complete(view, picked, traits)
            if view.usage is not usage:  # the vendor's own object has settled what the attributes left open
                flags &= SHOWN_AGAIN | PROOFS
        if view.usage is not None and view.usage.input is None and view.usage.output and self.is_call:
            self._audit.only_output(emitter, traits.route)
        if traits.has_markers:
            flags = _apply_markers(view.usage, flags, traits)
        flags |= self._flags
        if usage is not None and self.is_call and (usage.output == 0 or (len(ids) > 0 and ids[0].startswith("resp_"))):
            flags |= self._flags_by_name(picked, view, traits)
        if view.usage is None or flags & (SHOWN_AGAIN | PROOFS) or self._is_tentative:
            self._settle(record, view, flags, picked, traits, is_damaged)
        else:
            record.view = view
            record.flags |= flags

    def _flags_by_name(self, picked: Picked, view: View, traits: Traits) -> int:
        """A count of tokens, and a stored answer that is read back, may differ from a call in nothing but the span's name."""
        kind = kind_of_span_name(picked.name())
        is_count = kind == NO_CALL and traits.kind != EMBEDDING and view.usage is not None and not view.usage.output
        is_free = is_count or (kind == READ and len(view.ids) > 0)
        return SHOWN_AGAIN if is_free and self.verdict.certainty != CERTAIN else 0

    def _settle(self, record: Record, view: View, flags: int, picked: Picked, traits: Traits, is_damaged: bool) -> None:
        """For all but the plain case, which is a call or an aggregate with counts that hold no surprise."""
        if not self.is_call:
            record.flags |= flags & FAILED
            if (view.usage is None and not (view.claim and view.claim.amount)) or flags & SHOWN_AGAIN:
                return
            view.ids = ()
        elif not self._is_call_after_all(view, flags, is_damaged):
            record.role = PLAIN
            return
        elif self.verdict.certainty == IF_ANSWERED and view.ids:
            flags |= SHOWN_AGAIN
        record.view = view
        record.flags |= flags
        self._audit.has_calls = True
        if flags & PROOFS:
            self._note_proof(view, flags, picked, traits)

    def _is_call_after_all(self, view: View, flags: int, is_damaged: bool) -> bool:
        certainty = self.verdict.certainty
        if flags & SHOWN_AGAIN:  # it spends nothing, and is kept only to bring the usage of the call that has its id
            return view.usage is not None and bool(view.ids)
        if certainty == IF_ANSWERED:
            return view.usage is not None and view.route.model is not None
        if view.usage is not None:
            return True
        if certainty == UNLESS_BARE:
            return is_damaged or bool(flags & FAILED or view.route.model or view.claim or view.ids)
        return certainty == CERTAIN

    def _note_proof(self, view: View, flags: int, picked: Picked, traits: Traits) -> None:
        """An emitter's own row needs no quirk for what each of its records' totals shows."""
        total = self._counts.numbers.read(self._total, picked, view.emitter).get("total")
        if not self.is_call or (view.usage and view.usage.total == total and not self.dialect.is_general):
            return
        condition = self._vendor_condition(picked, traits)
        if flags & CACHE_PROVEN_APART:
            self._audit.proven(INPUT_PROVEN_APART, condition)
        if flags & REASONING_PROVEN_APART:
            self._audit.proven(OUTPUT_PROVEN_APART, condition)

    def _vendor_condition(self, picked: Picked, traits: Traits) -> str:
        """A framework passes on each vendor's counts, so a habit is known only for this provider, or this family of models."""
        given = [
            (name, source.key, clean_text(self._values.extract(source, picked[place])))
            for name, place, source in self._trait_fields.found
            if source.is_whole
        ]
        for name, key, text in given:
            if name == "provider" and text and text == traits.route.provider and text != self._audit.scope:
                return f"{key}={text}"
        for name, key, text in given:
            if name in MODELS and text and text == traits.route.model:
                return f"{key}={text.partition('-')[0]}*"
        return ""

    def audit(self, picked: Picked) -> None:
        """For a record that yielded no view."""
        route = self._traits.get(picked).route
        numbers = [(key, as_number(decode_value(picked[place])), count) for key, place, count in self._unread]
        unread = [(key, number, count) for key, number, count in numbers if number and is_unread(number, count, None, 0)]
        if unread:
            keys = sorted([key for key, _, _ in unread])[:MAX_KEYS_SHOWN] + (self._models[:1] if route.model else [])
            self._audit.unread_record(keys, [(number, count) for _, number, count in unread], route)
        elif self._models and route.model:
            self._audit.names_model(self._models[0], route)

    def context(self, picked: Picked, view: View | None, emitter: str) -> Context | None:
        """A call that names only its window has filled it with its input."""
        numbers = self._counts.numbers.read(self._context, picked, emitter)
        used, window = numbers.get("context_used"), numbers.get("context_window")
        if used is None and window and self.is_call and view and view.usage:
            used = view.usage.input
        if used is None and not window:
            return None
        model = self._traits.get(picked).route.model
        return Context(None if used is None else round(used), round(window) if window else None, model)

    def duration(self, picked: Picked, emitter: str) -> int:
        """How long the call took, in nanoseconds, by a record that was made at its end."""
        return round(self._counts.numbers.read(self._duration, picked, emitter).get("duration_seconds", 0) * 1e9)


def _apply_markers(usage: Usage | None, flags: int, traits: Traits) -> int:
    if traits.one_hour_cache and usage and usage.cache_write:
        usage.details = {"cache_write_1h_tokens": usage.cache_write} | (usage.details or {})
    if traits.holds_cache:
        flags &= ~CACHE_UNPROVEN
    if traits.cache_hit and not (usage and usage.cache_read):
        flags |= SHOWN_AGAIN
    return flags | traits.flags
