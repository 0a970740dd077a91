"""Remembers where recent calls were seen, to find their twins, and the aggregates that sum them, in other runs.

The service announces each view as it arrives, to learn which runs to visit together. Most views turn out to be a whole call that
is like no other, and then that first sighting serves for the call too.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from spantally.crowds import Crowd, Sighting, rivals
from spantally.drafts import Draft
from spantally.likeness import EVENT_SLACK, ID_REACH, SECOND, differ
from spantally.record import Labels, Record, View
from spantally.usage import Usage

# A generation is forgotten when the one after it is this old or this full.
GENERATION_SECONDS: Final = 300
GENERATION_CALLS: Final = 50_000
MOST_SUMMED: Final = 1000
MOST_WATCHED: Final = 16
# How far apart the ends of twins can be.
COUNTS_REACH: Final = 8 * SECOND
BARE_REACH: Final = SECOND
NO_LIMIT: Final = 1 << 63

# Each with its reach. They are hashes, which take less memory: a clash costs only a needless look.
Keys = dict[int, int]


class _Generation:
    def __init__(self, began: float) -> None:
        self.began = began
        self.size = 0
        self.keyed: dict[int, Sighting | Crowd] = {}
        # Those without usage, by service.
        self.bare_calls: dict[str | None, Crowd] = defaultdict(Crowd)
        self.bare_views: dict[str | None, Crowd] = defaultdict(Crowd)
        self.watched: dict[str, list[bytes]] = {}  # the runs with aggregates that no call accounts for, by thread
        # Those with usage are sorted only when one without any, or such an aggregate, needs them.
        self.unsorted: list[Sighting] = []
        self.unthreaded: list[Sighting] = []
        self._by_service: dict[str | None, Crowd] = defaultdict(Crowd)
        self._by_thread: dict[str | None, list[Sighting]] = defaultdict(list)

    def by_service(self) -> dict[str | None, Crowd]:
        for sighting in self.unsorted:
            self._by_service[sighting.service].add(sighting)
        self.unsorted.clear()
        return self._by_service

    def by_thread(self) -> dict[str | None, list[Sighting]]:
        for sighting in self.unthreaded:
            self._by_thread[sighting.thread].append(sighting)
        self.unthreaded.clear()
        return self._by_thread


def _counts_key(usage: Usage) -> int:
    return ((usage.input or 0) << 30) + (usage.output or 0)


def _keys(ids: Sequence[str], usage: Usage | None, labels: Labels) -> Keys:
    keys = {}
    for text in ids:
        keys[hash(text)] = ID_REACH
    if usage is not None:
        counts = _counts_key(usage)
        for key in (counts, counts - usage.reasoning) if usage.reasoning else (counts,):
            keys[key] = COUNTS_REACH
            if "run_id" in labels:
                keys[hash((key, labels["run_id"]))] = NO_LIMIT
    return keys


def _keys_of(draft: Draft) -> Keys:
    return _keys([text for record in draft.views for text in record.view.ids], draft.usage, draft.labels)  # type: ignore[union-attr]


def _thread(labels: Labels) -> str | None:
    return labels.get("run_id") or labels.get("session")


def _sighting(tag: bytes, draft: Draft) -> Sighting:
    labels, service = draft.labels, draft.views[0].origin.labels.get("service")
    size = draft.usage.input if draft.usage else None
    return Sighting(draft.end, tag, draft.ids[0], draft.emitters, service, labels.get("tenant"), size, _thread(labels), True)


class Sightings:
    def __init__(self) -> None:
        self._young, self._old = _Generation(0), _Generation(0)
        self.stirred: set[bytes] = set()  # runs whose aggregates a new call may account for

    def age(self, now: float) -> None:
        if now - self._young.began > GENERATION_SECONDS or self._young.size > GENERATION_CALLS:
            self._young, self._old = _Generation(now), self._young

    def announce(self, record: Record) -> Sequence[Sighting]:
        """Returns the views and calls of other runs that could be its twins."""
        view: View = record.view  # type: ignore[assignment]
        young, old, labels, usage = self._young, self._old, record.labels, view.usage
        service, size = record.origin.labels.get("service"), usage.input if usage else None
        own = Sighting(record.end, record.run, record.id, view.emitter, service, labels.get("tenant"), size)
        is_suspect = self._index(own, keys := _keys(view.ids, usage, labels))
        if usage is None:
            young.bare_views[service].add(own)
        else:
            young.unsorted.append(own)
            if not (is_suspect or service in young.bare_views or service in old.bare_views):
                return ()
        return self._near(own, keys, usage is None)

    def add(self, tag: bytes, draft: Draft) -> bool:
        """False if the call surely has no twin among those added before."""
        young, old, is_suspect = self._young, self._old, False
        if (own := self._adopt(tag, draft)) is None:
            is_suspect = self._index(own := _sighting(tag, draft), _keys_of(draft))
            if draft.usage is None:
                young.bare_calls[own.service].add(own)
                return True
            young.unsorted.append(own)
        if own.thread:
            young.unthreaded.append(own)
            if young.watched or old.watched:
                self.stirred.update(young.watched.get(own.thread, ()), old.watched.get(own.thread, ()))
        return is_suspect or own.service in young.bare_calls or own.service in old.bare_calls

    def _adopt(self, tag: bytes, draft: Draft) -> Sighting | None:
        """The sighting of a call's only view, if it has all the call's keys to itself."""
        labels = draft.labels
        if draft.usage is None or len(draft.ids) > 1 or "run_id" in labels:
            return None
        key = _counts_key(draft.usage)
        own = self._young.keyed.get(key) or self._old.keyed.get(key)
        if type(own) is not Sighting or own.is_call or not own.is_alone:
            return None
        if own.view != draft.ids[0] or own.tag != tag or own.end != draft.end:
            return None
        own.tenant, own.thread, own.is_call = labels.get("tenant"), _thread(labels), True
        return own

    def _index(self, own: Sighting, keys: Keys) -> bool:
        """False if no twin has any of its keys."""
        keyed, older, is_suspect = self._young.keyed, self._old.keyed, False
        is_further = True
        for key in keys:
            if (found := keyed.setdefault(key, own)) is not own:
                own.is_alone = False
                if isinstance(found, Sighting):
                    found.is_alone = False
                    if found.tag == own.tag and not found.is_call:  # one view is enough to tie a run
                        keyed[key], is_further = own, False
                    else:
                        found = keyed[key] = Crowd(found)
                if isinstance(found, Crowd):
                    found.add(own)
                    is_suspect |= found.is_mixed
            if key in older:
                is_suspect, own.is_alone = True, False
                if isinstance(found := older[key], Sighting):
                    found.is_alone = False
        self._young.size += is_further
        return is_suspect

    def near(self, tag: bytes, draft: Draft) -> list[Sighting]:
        """Calls of other runs and other emitters that could be this one."""
        return self._near(_sighting(tag, draft), _keys_of(draft), draft.usage is None)

    def _near(self, own: Sighting, keys: Keys, is_bare: bool) -> list[Sighting]:
        found: list[Sighting] = []
        for generation in (self._young, self._old):
            for key, reach in keys.items():
                if isinstance(held := generation.keyed.get(key), Crowd):
                    found += held.near(own, reach)
                elif held is not None and abs(held.end - own.end) <= reach:
                    found += rivals(own, [held])
            bare = generation.bare_calls if own.is_call else generation.bare_views
            for by_service in (bare, generation.by_service()) if is_bare else (bare,):
                if own.service in by_service:
                    found += by_service[own.service].near(own, BARE_REACH)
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
