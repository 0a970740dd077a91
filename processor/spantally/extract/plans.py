"""Decides once for each shape of record, not once for each record.

A record's keys look up a plan, which says where the values that matter are. Records whose keys differ only in others, such as how
many messages they have, share a layout. The few values that the dialects' conditions test then look up the extractor.
"""

from functools import partial
from typing import Any, Final, final

from spantally.cache import Capacity, Memo, in_bytes
from spantally.extract.audit import Audit
from spantally.extract.extractor import Extractor
from spantally.extract.layout import Layout, ScopeContext
from spantally.extract.lookalikes import MAX_KEYS, Lookalikes, Resemblance
from spantally.extract.picked import Picked, PickedMemo, contexts, places_of
from spantally.otlp.attribute_cache import ShapeCache
from spantally.otlp.attributes import Attributes

PLAN_BYTES: Final = 24 * 2**20
LAYOUT_BYTES: Final = 40_000  # about what a layout with its extractors costs
MAX_KEY_BYTES: Final = 2**16  # of one layout's keys, for it to be kept


@final
class Plan:
    def __init__(self, places: list[int], layout: Layout) -> None:
        self.places: Final = places_of(places)
        self.layout: Final = layout
        self.event_name: Final[int | None] = layout.event_name
        self._choices: Final[PickedMemo[Any]] = layout.choices

    def extractor(self, picked: Picked) -> Extractor:
        choice: object = self._choices.get(picked)
        while isinstance(choice, PickedMemo):  # the record's name matters too
            choice = choice.get(picked)
        assert isinstance(choice, Extractor)
        return choice


@final
class Scope:
    """The plans for one instrumentation scope's spans, or its events."""

    def __init__(
        self,
        context: ScopeContext,
        wanted: dict[bytes, str | None],
        lookalikes: Lookalikes,
        room: Capacity,
        plans: ShapeCache[Plan],
    ) -> None:
        self.audit: Final[Audit] = context.audit
        self.name: Final[str] = context.audit.scope
        self.resemblances: frozenset[Resemblance] = frozenset()
        self._wanted = wanted
        self._lookalikes = lookalikes
        self._layouts: dict[tuple[str, ...], Layout] = Memo(partial(Layout, context), room, in_bytes(MAX_KEY_BYTES, LAYOUT_BYTES))
        self._plans = plans
        self._context = next(contexts)

    def plan(self, attributes: Attributes) -> Plan:
        return self._plans.get(attributes, self._context) or self._new_plan(attributes)

    def _new_plan(self, attributes: Attributes) -> Plan:
        keys = attributes.keys()
        wanted = [self._wanted[key] for key in keys]
        if len(self.resemblances) < MAX_KEYS and not (found := self._lookalikes.among(keys)) <= self.resemblances:
            self.resemblances |= found
        layout_keys = tuple([key for key in wanted if key])
        size = 8 * len(keys) + (0 if layout_keys in self._layouts else LAYOUT_BYTES)
        plan = Plan([place for place, key in enumerate(wanted) if key], self._layouts[layout_keys])
        self._plans.put(attributes, self._context, plan, size)
        return plan
