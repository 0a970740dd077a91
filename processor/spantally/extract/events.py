"""Gives a log event an id, and a run if it has no trace. Both are the same when it is delivered again.

Stored ledgers recognise a replay by these digests. So they hold only what the event's row names: neither the user's attribution
and lookups, nor what words add beside a row, may change them. Nor may a change to what is digested, or to its order.
"""

from spantally.extract.audit import Appraiser, Audit
from spantally.extract.completion import Completed, completed
from spantally.extract.extractor import Extractor
from spantally.extract.fields import FieldSet
from spantally.extract.picked import Picked, Slots
from spantally.extract.resource import Resource, digest
from spantally.extract.roles import CERTAIN
from spantally.extract.settings import LabelSources, ReadSettings
from spantally.extract.values import Values
from spantally.model.record import UNLABELLED, UNTRACED, Record
from spantally.model.times import DAY
from spantally.problems import Problems


class BadId(Exception):
    pass


class Identifier:
    def __init__(self, extractor: Extractor, reading: Completed, slots: Slots, values: Values) -> None:
        dialect = extractor.dialect
        has_own_counts = any(source.key in slots.keys for name in ("input", "output") for source in dialect.fields.get(name, ()))
        is_read_by_words = bool(reading.counts) and not has_own_counts and dialect.is_general
        plain = completed(dialect.fields, slots) if is_read_by_words else Completed(dialect.fields)
        labels = dialect.labels
        if is_read_by_words:
            labels = LabelSources(ReadSettings()).with_words(labels, slots.keys, of_call=True)
        self._session = FieldSet(labels, ("session",), slots, values)
        self._run = FieldSet(dialect.fields, ("run",), slots, values)
        self._sequence = FieldSet(dialect.fields, ("sequence",), slots, values)
        self._plain: Extractor | None = None
        if _present(plain, slots) != _present(reading, slots):
            unheard = Audit("", Problems(), Appraiser())
            verdict = extractor.verdict._replace(certainty=CERTAIN)
            self._plain = Extractor(dialect, verdict, plain, extractor.labels, slots, values, unheard)

    def identify(self, event: Record, picked: Picked, sent: int, emitter: str, resource: Resource, tenant: str | None) -> None:
        trace, span = (given if given.strip(b"\0") else b"" for given in (event.run, event.parent))
        if len(trace) not in (0, 16) or len(span) not in (0, 8):
            raise BadId
        group = self._run.texts(picked).get("run")
        sequence = self._sequence.every_text(picked)
        spend, context = self._contents(event, picked, emitter)
        identity = (sent, trace, span, emitter, event.origin.process, tenant, group, sequence, spend, context)
        event.id = digest(8, *identity)
        event.parent = span if trace else b""
        if not trace:
            event.flags |= UNTRACED
            group = group or self._session.labels(picked).get("session") or resource.session
            # An event with no time of its own must not change runs when it comes again on another day.
            event.run = digest(16, tenant, resource.service, group, sent // DAY) if group else digest(16, *identity)

    def _contents(self, event: Record, picked: Picked, emitter: str) -> tuple[object, object]:
        view, context = event.view, event.context
        if self._plain is not None:
            plain = Record(b"", b"", b"", event.role, 0, UNLABELLED, event.origin, event.arrived)
            if view is not None:
                self._plain.describe(plain, picked, emitter, is_damaged=True)
            if context is not None:
                context = self._plain.context(picked, plain.view, emitter)
            if plain.view is not None and (plain.view.usage is not None or view is None or view.usage is None):
                view = plain.view
        usage = view.usage if view else None
        counts = usage and (usage.input, usage.output, usage.cache_read, usage.cache_write, usage.reasoning)
        spend = view and (view.ids, view.route.model, counts, view.claim and view.claim.amount)
        return spend, context and (context.used, context.window, context.model)


def _present(reading: Completed, slots: Slots) -> set[tuple[str, str]]:
    return {
        (name, source.spelled)
        for name, sources in reading.fields.items()
        for source in sources
        if slots.of(source.key) is not None and name != "ignored"
    }
