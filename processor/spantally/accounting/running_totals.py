"""Aggregates that run over a session count only for their growth, so each needs the one before it, in whichever run that is."""

from hashlib import blake2b
from typing import final

from spantally.accounting.workspace import Workspace
from spantally.matching.views import ResolvedView
from spantally.model import keys
from spantally.model.record import RESTATED, Record


def series_of(total: ResolvedView) -> str:
    """A digest, which is all that a restated total has left of its labels."""
    if total.record.flags & RESTATED:
        return total.view.ids[0]
    labels = total.labels
    name = total.view.emitter, labels.get("tenant"), labels.get("session") or total.record.origin.process, labels.get("agent")
    return blake2b(ascii(name).encode(), digest_size=16).hexdigest()


def series_key(total: ResolvedView) -> int:
    return keys.make_key(keys.RUNNING_TOTAL, keys.hash_of(series_of(total)), total.record.end >> keys.SECOND_BITS)


def _order(total: ResolvedView) -> tuple[int, bytes, bytes]:
    return total.record.end, total.record.run, total.record.id


def _dependent_key(record: Record) -> int:
    return keys.span_key(keys.DEPENDENT, record.run, record.id)


@final
class RunningTotals:
    def __init__(self, workspace: Workspace, changed: list[ResolvedView]) -> None:
        self._workspace = workspace
        self._changed = changed
        self._by_series: dict[str, list[ResolvedView]] = {}  # those that the store does not know yet
        for total in changed:
            self._by_series.setdefault(series_of(total), []).append(total)
            workspace.record_keys.append((series_key(total), total.record))

    def affected(self) -> list[ResolvedView]:
        """Those that follow a changed one, and those that did so before it changed."""
        following = [self._neighbour(total, False) for total in self._changed]
        dependents = self._under([_dependent_key(total.record) for total in self._changed if total.record.part])
        return [total for total in following if total is not None] + dependents

    def before(self, total: ResolvedView) -> ResolvedView | None:
        earlier = self._neighbour(total, True)
        if earlier is not None:
            self._workspace.record_keys.append((_dependent_key(earlier.record), total.record))
        return earlier

    def _under(self, wanted: list[int]) -> list[ResolvedView]:
        workspace = self._workspace
        return [
            workspace.resolved(workspace.run(part.run), record)
            for part in (workspace.read_keys(wanted) if wanted else [])
            for record in part.records
            if record.view is not None and record.view.running
        ]

    def _neighbour(self, total: ResolvedView, is_earlier: bool) -> ResolvedView | None:
        series, own = series_of(total), series_key(total)
        step, last = (-1, own & ~keys.LOW_MASK) if is_earlier else (1, own | keys.LOW_MASK)
        found: list[ResolvedView] = []
        key = self._workspace.store.nearest_key(own, last)
        while key is not None and not found:
            found = self._on_side(total, is_earlier, [other for other in self._under([key]) if series_key(other) == key])
            found = [other for other in found if series_of(other) == series]
            key = None if found or key == last else self._workspace.store.nearest_key(key + step, last)
        found += self._on_side(total, is_earlier, self._by_series.get(series, []))
        return None if not found else max(found, key=_order) if is_earlier else min(found, key=_order)

    def _on_side(self, total: ResolvedView, is_earlier: bool, others: list[ResolvedView]) -> list[ResolvedView]:
        own = _order(total)
        return [other for other in others if other is not total and (_order(other) < own) == is_earlier]
