"""Pairs calls with their twins in other runs, and gives each such call to one run.

When a call may have a twin, all calls that compete for the same partners are paired afresh, closest first, so that the order of
arrival does not matter. The verdicts are stored with the runs as links.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Final, NamedTuple

from spantally.matching import predicates
from spantally.matching.index import Sightings
from spantally.matching.merge import Draft, view_of
from spantally.matching.predicates import BARE_REACH, COUNTS_REACH, differ, distance, equal_counts
from spantally.matching.resolve import Resolution
from spantally.model.record import EVENT, UNTRACED, Record
from spantally.model.run import Guest, Link
from spantally.prices import Pricer

MOST_RIVALS: Final = 128
REASONS: Final = (predicates.SHARED_ID, predicates.CONCURRENT, predicates.LACKS_USAGE, predicates.SAME_RUN_ID)

Name = tuple[bytes, bytes]


class Node(NamedTuple):
    home: Resolution
    draft: Draft

    @property
    def name(self) -> Name:
        return self.home.tag, self.draft.ids[0]


class Pairing:
    """Lives for one visit. `open_run` gives a run by its tag, or None if its records are forgotten."""

    def __init__(self, sightings: Sightings, open_run: Callable[[bytes], Resolution | None], pricer: Pricer) -> None:
        self._sightings = sightings
        self._open_run = open_run
        self._pricer = pricer
        self._done: set[Name] = set()
        self._links: dict[bytes, dict[bytes, Link]] = {}
        self.touched: dict[bytes, Resolution] = {}

    def pair(self, suspects: list[Node], linked: Iterable[Resolution]) -> None:
        """`linked` are runs whose earlier verdicts need weighing again, since they have new records."""
        for home in linked:
            for link in home.run.links:
                if draft := home.draft_with(link.anchor):
                    suspects.append(Node(home, draft))
                else:  # it has turned out to be an aggregate
                    self._links_of(home).pop(link.anchor)
                    self.touched[home.tag] = home
                    suspects += filter(None, (self._node(*partner) for partner in link.partners))
        for node in suspects:
            if node.name not in self._done:
                self._decide(*self._rivals(node))
        for tag, home in self.touched.items():
            home.run.links = [link for _, link in sorted(self._links[tag].items())]

    def _links_of(self, home: Resolution) -> dict[bytes, Link]:
        if home.tag not in self._links:
            self._links[home.tag] = {link.anchor: link for link in home.run.links}
        return self._links[home.tag]

    def _node(self, tag: bytes, view: bytes) -> Node | None:
        home = self._open_run(tag)
        draft = home and home.draft_with(view)
        return Node(home, draft) if home and draft else None

    def _own_links(self, node: Node) -> list[Link]:
        links = self._links_of(node.home)
        return [links[view] for view in node.draft.ids if view in links]

    def _rivals(self, first: Node) -> tuple[dict[Name, Node], list[tuple[int, int, Name, Name]]]:
        nodes, met, queue, pairs = {first.name: first}, {first.name}, [first], set()
        for node in queue:
            names = [partner for link in self._own_links(node) for partner in link.partners]
            partners = [self._node(*name) for name in names]
            # What is forgotten cannot be weighed again, so its verdict stands.
            if not all(self._open_run(tag) for tag, _ in names):
                del nodes[node.name]
                continue
            for other, is_partner in (*((other, True) for other in partners), *self._candidates(node)):
                if other is None:
                    continue
                rank = self._rank(node.draft, other.draft)
                if other.name not in met and (is_partner or (rank and len(nodes) < MOST_RIVALS)):
                    nodes[other.name] = other
                    met.add(other.name)
                    queue.append(other)
                if rank:
                    pairs.add((*rank, min(node.name, other.name), max(node.name, other.name)))
        return nodes, sorted(pair for pair in pairs if pair[2] in nodes and pair[3] in nodes)

    def _candidates(self, node: Node) -> Iterator[tuple[Node | None, bool]]:
        for sighting in self._sightings.near(node.home.tag, node.draft):
            other = self._node(sighting.tag, sighting.view)
            if other and not (other.name in self._done and self._own_links(other)):
                yield other, False

    def _rank(self, one: Draft, other: Draft) -> tuple[int, int] | None:
        """The first rule that makes two calls one, and how far apart they are.

        Counts and ends are those of the merged calls, as in the sightings, so that a pair is found whichever came first.
        """
        labels, other_labels, pricer = one.labels, other.labels, self._pricer
        if differ(labels.get("tenant"), other_labels.get("tenant")):
            return None
        gap, are_equal = abs(one.end - other.end), equal_counts(one.usage, other.usage)
        # With no counts to compare and no trace in common, a busy service needs closer agreement.
        may_lack_usage = (
            not (one.usage and other.usage)
            and gap <= BARE_REACH
            and one.failed == other.failed
            and not any(differ(labels.get(name), other_labels.get(name)) for name in ("session", "user"))
        )

        def concurrent(first: Record, second: Record) -> bool:
            is_elsewhere = differ(view_of(first).route.server, view_of(second).route.server)
            return not is_elsewhere and predicates.concurrent(first, labels, second, other_labels, pricer)

        def reason(first: Record, second: Record) -> str | None:
            if gap <= predicates.ID_REACH and predicates.share_id(first, second):
                return predicates.SHARED_ID
            if are_equal and gap <= COUNTS_REACH and concurrent(first, second):
                return predicates.CONCURRENT
            if may_lack_usage and distance(first, second) <= BARE_REACH and concurrent(first, second):
                return predicates.LACKS_USAGE
            return (
                predicates.SAME_RUN_ID
                if are_equal and predicates.same_declared_run(first, labels, second, other_labels, pricer)
                else None
            )

        pairs = product(one.views, other.views)
        return min(((REASONS.index(found), distance(*pair)) for pair in pairs if (found := reason(*pair))), default=None)

    def _decide(self, nodes: dict[Name, Node], pairs: list[tuple[int, int, Name, Name]]) -> None:
        groups = {name: [node] for name, node in nodes.items()}
        reasons: dict[Name, str] = {}
        for rank, _, one, other in pairs:
            if groups[one] is not groups[other] and _can_join(groups[one], groups[other], REASONS[rank]):
                joined = groups[one] + groups[other]
                for node in joined:
                    groups[node.name] = joined
                    reasons.setdefault(node.name, REASONS[rank])
        self._done.update(nodes)
        for name, node in nodes.items():
            group = sorted(groups[name], key=_claim_to_own)
            others = [other for other in group if other is not node]
            guests = [Guest(other.draft.views, other.draft.labels) for other in others] if group[0] is node else []
            self._record(
                node, [Link(name[1], [other.name for other in others], reasons[name], guests)] if others else [], group[0]
            )

    def _record(self, node: Node, links: list[Link], owner: Node) -> None:
        home, known = node.home, self._own_links(node)
        if links == known:
            return
        self.touched[home.tag] = home
        for link in known:
            del self._links_of(home)[link.anchor]
        self._links_of(home).update((link.anchor, link) for link in links)
        if owner is not node:  # if it was counted here, its owner takes that over
            ids = set(node.draft.ids)
            owner.home.prior = owner.home.prior + [call for call in home.prior if not ids.isdisjoint(call.views)]
            home.prior = [call for call in home.prior if ids.isdisjoint(call.views)]


def _can_join(first: list[Node], second: list[Node], reason: str) -> bool:
    emitters = [{view_of(view).emitter for node in group for view in node.draft.views} for group in (first, second)]
    runs = [{node.home.tag for node in group} for group in (first, second)]
    both_counted = all(any(node.draft.usage for node in group) for group in (first, second))
    return (
        emitters[0].isdisjoint(emitters[1])
        and runs[0].isdisjoint(runs[1])
        and not (reason == predicates.LACKS_USAGE and both_counted)
    )


def _claim_to_own(node: Node) -> tuple[int, int, Name]:
    """A call belongs to the run of its view with ancestry."""
    ancestry = max(
        0 if view.flags & UNTRACED else 1 if not view.parent else 2 if view.flags & EVENT else 3 for view in node.draft.views
    )
    outermost = node.draft.views[0]
    return -ancestry, outermost.start - outermost.end, node.name
