"""Completes a view from the JSON values on its record: usage objects, and captured responses and requests."""

from typing import Final

from msgspec.structs import replace

from spantally.dialects.operation_words import IMAGE, SPEECH, TRANSCRIPTION
from spantally.dialects.source import Source
from spantally.dialects.vocabulary import DOCUMENTS, PLACEHOLDERS, SUMMED
from spantally.extract import clues
from spantally.extract.audit import Audit
from spantally.extract.completion import Completed, has_any
from spantally.extract.counts import is_sane, is_unread
from spantally.extract.documents import UsageObject, last_usage_in, modifiers_in, usage_objects
from spantally.extract.fields import FieldSet
from spantally.extract.parts import Numbers, cost_of, usage_of
from spantally.extract.picked import Picked, Slots
from spantally.extract.traits import Traits
from spantally.extract.values import Values, clean_id, clean_label, follow, parse_document
from spantally.model.money import NANOS
from spantally.model.record import SHOWN_AGAIN, View
from spantally.model.route import HARNESS, REPORTED, Claim
from spantally.model.usage import Usage, added, fullest
from spantally.otlp.any_value import decode_value

MAX_OBJECTS: Final = 4  # a framework repeats the vendor's object in its own words
NO_QUIRKS: Final[frozenset[str]] = frozenset()
INVENTED_IDS: Final = ("run-", "lc_")  # LangChain's

Place = tuple[int, Source]


class Captured:
    def __init__(self, reading: Completed, is_call: bool, slots: Slots, values: Values, audit: Audit) -> None:
        """An aggregate's output holds its last call's answer, or a sum of unknown reach, so only a call's is read."""
        names = DOCUMENTS if is_call else ("usage", "request") if has_any(reading.fields, slots, "usage") else ()
        found = FieldSet(reading.fields, names, slots, values).found
        self._usages = [(place, source) for name, place, source in found if name == "usage"]
        self._responses = [(place, source) for name, place, source in found if name == "response"]
        # Parameters are shorter than a whole request, and say as much about its model and its tier.
        requests = [(place, source) for name, place, source in found if name == "request"]
        self._requests = sorted(requests, key=lambda request: not _holds_parameters(request[1]))
        self._asking = [request for request in self._requests if _holds_parameters(request[1])] or self._requests[:1]
        self._clues = clues.clues_for([name for name in reading.fields if has_any(reading.fields, slots, name)])
        self._is_call, self._guessed = is_call, reading.guessed
        self._ignored, self._values, self._audit = reading.ignored, values, audit

    def __bool__(self) -> bool:
        return bool(self._usages or self._responses or self._requests)

    def complete(self, view: View, picked: Picked, traits: Traits) -> int:
        """Returns flags for the record."""
        flags, route = 0, view.route
        is_whole = view.usage is not None and (route.answered or route.requested) is not None
        for place, source in self._asking:
            if clues.mentions_modifier(picked[place]) and self._read_modifiers(view, picked[place], source):
                is_whole = False
        for place, source in self._usages:
            if not is_whole or self._has_clue(picked[place], view):
                flags |= self._read(view, picked[place], source, traits, is_usage=True)
        for place, source in self._responses:
            raw = picked[place]
            if view.usage is not None and not clues.mentions_usage(raw):
                if clues.may_show_more(raw):
                    self._read_without_usage(view, raw, source, traits)
                if is_whole:
                    continue
            if self._has_clue(raw, view) if is_whole else traits.kind in (TRANSCRIPTION, IMAGE) or clues.mentions_counts(raw):
                flags |= self._read(view, raw, source, traits, is_usage=False)
            if not view.ids and view.route.model and (found := clean_id(clues.response_id(self._text(raw) or ""))):
                view.ids = (found,)
        if not is_whole and (view.route.model is None or (view.usage is None and traits.kind == SPEECH)):
            self._read_request(view, picked, traits)
        return flags

    def _read_modifiers(self, view: View, raw: bytes, source: Source) -> bool:
        """What was asked for stands until an answer says what was served."""
        route, request = view.route, follow(self._values.documents[raw], source.path)
        asked = modifiers_in(request) if request is not None else clues.asked_tier(self._text(raw) or "")
        if asked:
            tier, speed, region = asked.get("tier"), asked.get("speed"), asked.get("region")
            view.route = replace(route, tier=route.tier or tier, speed=route.speed or speed, region=route.region or region)
        return view.route != route

    def _read_without_usage(self, view: View, raw: bytes, source: Source, traits: Traits) -> None:
        answer = follow(self._values.documents[raw], source.path)
        if isinstance(answer, dict) and view.usage is not None:
            found = UsageObject({}, answer)
            view.usage = fullest(view.usage, Usage(details=found.billed_items(view.route.model) or None))
            self._take_texts(view, found, traits, True)

    def _text(self, raw: bytes) -> str | None:
        value = decode_value(raw)
        return value if isinstance(value, str) else None

    def _has_clue(self, raw: bytes, view: View) -> bool:
        text = self._text(raw)
        return text is None or clues.has_clue(text, self._clues) or clues.has_input_without_cache(text, view.usage)

    def _read(self, view: View, raw: bytes, source: Source, traits: Traits, is_usage: bool) -> int:
        document = self._values.documents[raw]
        if isinstance(document, str):  # it was encoded twice
            document = parse_document(document)
        if document is None and (text := self._text(raw)):
            document = last_usage_in(text)
        document = follow(document, source.path)
        flags = 0
        is_named = source not in self._guessed or "usage" in source.key.lower() or "token" in source.key.lower()
        objects = usage_objects(document, is_usage, is_usage and is_named)
        for found in objects[:MAX_OBJECTS]:
            flags |= self._take(view, found, source, traits, is_usage)
        if view.usage is None and isinstance(document, dict):
            view.usage = _measure(document, traits.kind)
        return flags

    def _numbers(self, found: UsageObject, view: View, source: Source) -> Numbers:
        numbers: Numbers = {}
        for name, path, number in found.numbers():
            if is_sane(name, number):
                numbers[name] = number + (numbers.get(name, 0) if name in SUMMED else 0)
            else:
                self._audit.bad_number(view.emitter, _spelled(source, path))
        return numbers

    def _take(self, view: View, found: UsageObject, source: Source, traits: Traits, is_usage: bool) -> int:
        """An object whose counts are not the record's own is of another call, and is left alone."""
        numbers = found.billed_items(view.route.model) | self._numbers(found, view, source)
        spelling = found.shape.spelling._replace(units_are_usage=not is_usage)
        usage, _ = usage_of(numbers, spelling, traits, NO_QUIRKS)
        if usage is None:
            if view.usage is None and numbers.get("total"):
                self._audit.only_a_total(view.emitter, view.route, round(numbers["total"]))
            return 0
        with_passes = usage
        for compaction in found.compactions():
            more, _ = usage_of(self._numbers(compaction, view, source), compaction.shape.spelling, traits, NO_QUIRKS)
            with_passes = with_passes if more is None else added(with_passes, more)
        had_usage = view.usage is not None
        if view.usage is not None and not (_agree(view.usage, usage) or _agree(view.usage, with_passes)):
            return 0
        view.usage = with_passes if view.usage is None else fullest(view.usage, with_passes)

        self._take_texts(view, found, traits, had_usage)
        if found.members.get("is_byok") is True:
            view.route = replace(view.route, own_key=True)
        cost = cost_of(numbers, view.route.own_key)
        is_stated = bool(cost) or (cost == 0 and found.members.get("is_byok") is False)
        if cost is not None and is_stated and view.claim is None and traits.provenance is not None:
            view.claim = Claim(round(cost * NANOS), "USD", HARNESS if is_usage else REPORTED, view.dialect)
        for other in found.other_models() if self._is_call else []:
            self._audit_all(other, source, view)
        if self._is_call and not had_usage:
            self._audit_rest(found, usage, round(numbers.get("total", 0)), source, view)
        return SHOWN_AGAIN if found.is_from_local_cache else 0

    def _audit_rest(self, found: UsageObject, usage: Usage, total: int, source: Source, view: View) -> None:
        unread = [path for path in found.shape.unread if is_unread(found.leaves[path], found.shape.counts[path], usage, total)]
        for path in unread:
            if _spelled(source, path) not in self._ignored:
                self._audit.unread(_spelled(source, path), found.leaves[path], found.shape.counts[path], view.route)
        if total > usage.total and not unread:
            self._audit.total_above_parts(view.emitter, view.route, total - usage.total)

    def _audit_all(self, found: UsageObject, source: Source, view: View) -> None:
        route = replace(view.route, answered=clean_label(found.members.get("model")) or view.route.answered)
        for name, path, number in found.numbers():
            if name in ("input", "output") and number and is_sane(name, number) and _spelled(source, path) not in self._ignored:
                self._audit.unread(_spelled(source, path), number, found.shape.counts[path], route)

    def _take_texts(self, view: View, found: UsageObject, traits: Traits, had_usage: bool) -> None:
        texts = {}
        for name, value in found.texts().items():
            if (text := clean_label(value)) and text.lower() not in PLACEHOLDERS:
                texts[name] = text
        if not texts:
            return
        if not view.ids and "id" in texts and not texts["id"].startswith(INVENTED_IDS):
            view.ids = (texts["id"],)
        route = view.route
        # A record with its own counts is parsed only now and then, and its model's name must not depend on that.
        answered = route.answered or (texts.get("model") if route.model is None or not had_usage else None)
        view.route = replace(
            route,
            answered=answered,
            tier=route.tier if traits.has_served_tier else texts.get("tier", "").lower() or route.tier,
            speed=texts.get("speed", "").lower() or route.speed,
            region=route.region or texts.get("region", "").lower() or None,
        )

    def _read_request(self, view: View, picked: Picked, traits: Traits) -> None:
        for place, source in self._requests:
            request = follow(self._values.documents[picked[place]], source.path)
            if not isinstance(request, dict):
                continue
            if view.route.model is None and (model := clean_label(request.get("model"))):
                view.route = replace(view.route, requested=model)
            spoken = request.get("input") or request.get("text")
            if view.usage is None and traits.kind == SPEECH and isinstance(spoken, str):
                view.usage = Usage(details={"input_characters": len(spoken)})


def _holds_parameters(source: Source) -> bool:
    return any(word in source.key.lower() for word in ("param", "options", "config", "kwargs"))


def _measure(answer: dict[str, object], kind: str) -> Usage | None:
    """Whisper's verbose answer has only the length of what it heard, and DALL-E's only its images."""
    seconds, images = answer.get("duration"), answer.get("data") or answer.get("images")
    if kind == TRANSCRIPTION and "text" in answer and isinstance(seconds, int | float) and seconds:
        return Usage(details={"input_audio_seconds": seconds}) if is_sane("seconds", seconds) else None
    if kind == IMAGE and isinstance(images, list):
        return Usage(details={"output_images": len(images)})
    return None


def _spelled(source: Source, path: str) -> str:
    return f"{source.key}#{path.partition('.')[2]}"


def _agree(own: Usage, found: Usage) -> bool:
    """Either count may differ, by a cache or by reasoning that one of them leaves out. Both may not, but for those."""
    same_input = own.input in (found.input, found.fresh_input)
    same_output = own.output in (found.output, (found.output or 0) - (found.reasoning or 0))
    return (same_input and bool(own.input)) or (same_output and bool(own.output)) or not own.total
