"""Finds the branches of a run's tree that are alike but for their counts, such as the turns of a loop.

The first of them gets `repeats`, which sums up the others, and every node of the others gets `is_repeat`.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Final

from spantally_collector.reports.call_details import Node

MIN_ALIKE: Final = 4


@dataclass
class _Branch:
    start: int  # the places of its first node and of the one after its last
    end: int = 0
    shape: int = 0
    children: list["_Branch"] = field(default_factory=list)


def _traits(node: Node) -> str:
    if node["kind"] != "call":
        return repr([node["kind"], node["labels"], node["note"]])
    shared = ("provider", "model", "outcome", "labels", "rules", "currency", "provenance", "source", "rates", "estimated")
    emitters = [view["emitter"] for view in node["views"] + node["replays"]]
    return repr([[node[name] for name in shared], emitters, [entry["reason"] for entry in node["history"]]])


def _branches(nodes: list[Node]) -> _Branch:
    shapes: dict[tuple[str, frozenset[int]], int] = {}
    path = [_Branch(-1)]

    def close_down_to(depth: int, end: int) -> None:
        while len(path) > depth + 1:
            branch = path.pop()
            shape = _traits(nodes[branch.start]), frozenset(child.shape for child in branch.children)
            branch.end, branch.shape = end, shapes.setdefault(shape, len(shapes))
            path[-1].children.append(branch)

    for place, node in enumerate(nodes):
        close_down_to(node["depth"], place)
        path.append(_Branch(place))
    close_down_to(0, len(nodes))
    return path[0]


def _summary(count: int, calls: list[Node]) -> Node:
    usage, costs = Counter[str](), defaultdict[str, Decimal](Decimal)
    for call in calls:
        usage.update(call["usage"])
        costs[call["currency"]] += Decimal(call["cost"])
    costliest = max(calls, key=lambda call: Decimal(call["cost"]), default=None)
    return {
        "count": count,
        "calls": len(calls),
        "usage": dict(usage),
        "costs": {currency: f"{cost.normalize():f}" for currency, cost in costs.items()},
        "last_call": max((call["time"] for call in calls), default=None),
        "have_equal_counts": len(calls) > 1 and all(call["usage"] == calls[0]["usage"] for call in calls),
        "costliest": costliest and {name: costliest[name] for name in ("id", "cost", "currency")},
    }


def mark_repeats(nodes: list[Node]) -> None:
    parents = [_branches(nodes)]
    while parents:
        alike: dict[int, list[_Branch]] = defaultdict(list)
        for child in parents.pop().children:
            alike[child.shape].append(child)
        for first, *others in alike.values():
            parents.append(first)
            if 1 + len(others) < MIN_ALIKE:
                parents += others
                continue
            folded = [node for branch in others for node in nodes[branch.start : branch.end]]
            for node in folded:
                node["is_repeat"] = True
            nodes[first.start]["repeats"] = _summary(len(others), [node for node in folded if node["kind"] == "call"])
