"""Remembers where recent calls were seen, to find their twins, and the aggregates that sum them, in other runs.

The service announces each view as it arrives, to learn which runs to visit together. Most views turn out to be a whole call that
is like no other, and then that first sighting serves for the call too.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from spantally.matching.crowds import Crowd, Lanes, Sighting, rivals
from spantally.matching.merge import Draft, view_of
from spantally.matching.predicates import BARE_REACH, EVENT_SLACK, Keys, counts_key, differ, keys_for
from spantally.model.record import FAILED, Labels, Record, View

# A generation is forgotten when the one after it is this old or this full.
GENERATION_SECONDS: Final = 300
GENERATION_CALLS: Final = 50_000
GENERATION_REPEATS: Final = 150_000  # further views of those calls, and replays
MOST_SUMMED: Final = 1000
MOST_WATCHED: Final = 16
NO_KEYS: Final[Keys] = {}


class _Generation:
    def __init__(self, began: float) -> None:
        self.began = began
        self.size = self.repeats = 0
        self.keyed: dict[int, Sighting | Crowd] = {}
        self.counted, self.bare = Lanes(), Lanes()  # with usage, and without
        self.bare_moments: set[int] = set()  # around those without
        self.watched: dict[str, list[bytes]] = {}  # the runs with aggregates that no call accounts for, by thread
        self.unthreaded: list[Sighting] = []  # sorted only when such an aggregate needs them
        self._by_thread: dict[str | None, list[Sighting]] = defaultdict(list)

    def by_thread(self) -> dict[str | None, list[Sighting]]:
        for sighting in self.unthreaded:
            self._by_thread[sighting.thread].append(sighting)
        self.unthreaded.clear()
        return self._by_thread


def _keys_of(draft: Draft) -> Keys:
    return keys_for([text for record in draft.views for text in view_of(record).ids], draft.usage, draft.labels)


def _moment(end: int, failed: bool) -> int:
    return end // BARE_REACH * 2 + failed


def _thread(labels: Labels) -> str | None:
    return labels.get("run_id") or labels.get("session")


def _sighting(tag: bytes, draft: Draft) -> Sighting:
    labels, service = draft.labels, draft.views[0].origin.labels.get("service")
    tenant, size = labels.get("tenant"), draft.usage.input if draft.usage else None
    return Sighting(draft.end, tag, draft.ids[0], draft.emitters, service, draft.failed, tenant, size, _thread(labels), True)


class Sightings:
    def __init__(self) -> None:
        self._young, self._old = _Generation(0), _Generation(0)
        self.stirred: set[bytes] = set()  # runs whose aggregates a new call may account for

    def age(self, now: float) -> None:
        young = self._young
        if now - young.began > GENERATION_SECONDS or young.size > GENERATION_CALLS or young.repeats > GENERATION_REPEATS:
            self._young, self._old = _Generation(now), young

    def announce(self, record: Record) -> Sequence[Sighting]:
        """Returns the views and calls of other runs that could be its twins."""
        view: View = record.view  # type: ignore[assignment]
        labels, usage = record.labels, view.usage
        service, size = record.origin.labels.get("service"), usage.input if usage else None
        failed = record.flags & FAILED != 0
        own = Sighting(record.end, record.run, record.id, view.emitter, service, failed, labels.get("tenant"), size)
        keys = keys_for(view.ids, usage, labels)
        if self._index(own, keys, usage is None) or self._is_near_bare(own):
            return self._near(own, keys, usage is None)
        return ()

    def add(self, tag: bytes, draft: Draft) -> bool:
        """Whether a call that was added before could be its twin."""
        young, old, keys, is_suspect = self._young, self._old, NO_KEYS, False
        if (own := self._adopt(tag, draft)) is None:
            is_suspect = self._index(own := _sighting(tag, draft), keys := _keys_of(draft), draft.usage is None)
        if own.thread and draft.usage is not None:
            young.unthreaded.append(own)
            if young.watched or old.watched:
                self.stirred.update(young.watched.get(own.thread, ()), old.watched.get(own.thread, ()))
        return (is_suspect or self._is_near_bare(own)) and bool(self._near(own, keys, draft.usage is None))

    def _is_near_bare(self, own: Sighting) -> bool:
        young, old = self._young.bare_moments, self._old.bare_moments
        return bool(young or old) and ((moment := _moment(own.end, own.failed)) in young or moment in old)

    def _adopt(self, tag: bytes, draft: Draft) -> Sighting | None:
        """The sighting of a call's only view, if it has all the call's keys to itself."""
        labels = draft.labels
        if draft.usage is None or len(draft.ids) > 1 or "run_id" in labels:
            return None
        key = counts_key(draft.usage)
        own = self._young.keyed.get(key) or self._old.keyed.get(key)
        if type(own) is not Sighting or own.is_call or not own.is_alone:
            return None
        if own.view != draft.ids[0] or own.tag != tag or own.end != draft.end or own.failed != draft.failed:
            return None
        own.tenant, own.thread, own.is_call = labels.get("tenant"), _thread(labels), True
        return own

    def _index(self, own: Sighting, keys: Keys, is_bare: bool) -> bool:
        """False if no twin has any of its keys."""
        young = self._young
        if is_bare:
            young.bare_moments.update(_moment(own.end + shift, own.failed) for shift in (-BARE_REACH, 0, BARE_REACH))
        (young.bare if is_bare else young.counted).unsorted.append(own)
        keyed, older, is_suspect, is_repeat = young.keyed, self._old.keyed, False, False
        for key in keys:
            if (found := keyed.setdefault(key, own)) is not own:
                own.is_alone = False
                if isinstance(found, Sighting):
                    found.is_alone = False
                    if found.tag == own.tag and not found.is_call:  # one view is enough to tie a run
                        keyed[key], is_repeat = own, True
                    else:
                        found = keyed[key] = Crowd(found)
                if isinstance(found, Crowd):
                    found.add(own)
                    is_suspect |= found.is_mixed
            if key in older:
                is_suspect, own.is_alone = True, False
                if isinstance(found := older[key], Sighting):
                    found.is_alone = False
        young.size += not is_repeat
        young.repeats += is_repeat
        return is_suspect

    def near(self, tag: bytes, draft: Draft) -> list[Sighting]:
        """Calls of other runs and other emitters that could be this one."""
        return self._near(_sighting(tag, draft), _keys_of(draft), draft.usage is None)

    def _near(self, own: Sighting, keys: Keys, is_bare: bool) -> list[Sighting]:
        found: list[Sighting] = []
        moment = _moment(own.end, own.failed)
        for generation in (self._young, self._old):
            for key, reach in keys.items():
                if isinstance(held := generation.keyed.get(key), Crowd):
                    found += held.near(own, reach)
                elif held is not None and abs(held.end - own.end) <= reach:
                    found += rivals(own, [held])
            if moment in generation.bare_moments:
                found += generation.bare.near(own, BARE_REACH)
            if is_bare:
                found += generation.counted.near(own, BARE_REACH)
        return found

    def account_for(self, tag: bytes, total: Draft) -> bool:
        """Whether calls in other runs, of an aggregate's declared run or else of its session and its time, hold all its input.

        If not, its run is stirred when another such call comes.
        """
        own, record = _sighting(tag, total), total.views[0]
        if own.thread is None:
            return False
        is_timeless = "run_id" in total.labels or total.usage is None
        inputs = {
            (other.tag, other.view): other.input or 0
            for generation in (self._old, self._young)
            for other in generation.by_thread().get(own.thread, [])[-MOST_SUMMED:]
            if other.tag != tag
            and other.emitters != own.emitters
            and not differ(own.tenant, other.tenant)
            and (is_timeless or record.start < other.end <= record.end + EVENT_SLACK)
        }
        if inputs and sum(inputs.values()) >= (own.input or 0):
            return True
        watched = self._young.watched.setdefault(own.thread, [])
        if tag not in watched:
            watched[:] = [*watched[1 - MOST_WATCHED :], tag]
            self._young.size += 1
        return False
