"""Small, tangled telemetry for property tests. Each value has few choices, so that twins, near misses and cycles are common."""

import random

from spantally import Settings
from support.telemetry import agent, call, event, span, tool, usage

# Rows for what only some emitters do.
DIALECTS = [
    {
        "name": "odd habits",
        "when": {"scope": "z"},
        "amends": True,
        "fields": {"finish_reason": ["finish"], "shown_again": ["cached"]},
        "quirks": ["calls_accumulate", "trusted_total"],
    }
]
SETTINGS = Settings.from_config({"dialects": DIALECTS})


def made_up(seed):
    pick = random.Random(seed)
    size = pick.randint(1, 11)
    traces, spread = pick.choice(["t", "ttu", "tuv"]), pick.choice([1, 1, 1, 5, 40])
    return [_record(pick, name, size, traces, spread) for name in range(1, size + 1)]


def _record(pick, name, size, traces, spread):
    def rarely(*values):
        return pick.choice([None] * 3 * len(values) + [*values])

    parent, tokens = (
        pick.choice([1, pick.randint(0, size + 1), pick.randint(0, size + 1)]),
        pick.choice([100, 100, 100, 200, 50, 300, None]),
    )
    start = pick.randint(0, 2) * spread
    place = {
        "trace": pick.choice(traces),
        "start": start,
        "end": start + pick.choice([0.003, 1, 1, 1, 2, 3 * spread]) + name / 1000,
    }
    if pick.random() < 0.08:
        place["start"] = place["end"] - pick.choice([0, 0.001])
    place |= {"scope": pick.choice("xyz"), "failed": pick.random() < 0.12, "service": rarely("proxy") or "shop"}
    labels = {
        "tenant.id": rarely("a", "b"),
        "session.id": pick.choice([None, None, "s", "s", "other"]),
        "adk.run_id": rarely("r") if pick.random() < 0.3 else None,
    }
    own = labels | {"gen_ai.response.id": rarely("id-1", "id-1", "id-2"), "finish": pick.choice(["stop", "tool_calls"])}
    own["cached"] = rarely(True)
    kind = pick.choice(["call"] * 7 + ["agent", "agent", "running", "span", "span", "tool", "event"])
    if kind == "call":
        return call(
            name,
            parent,
            tokens,
            own,
            out=pick.choice([10] * 8 + [1, 11]),
            cached=rarely(50, 50, 150),
            model=pick.choice(["gpt-4o"] * 6 + ["o3", None]),
            **place,
        )
    if kind == "event":
        return event(usage(tokens) | own, time=place["end"], trace=pick.choice([None, "t"]), points_at=parent)
    if kind in ("agent", "running"):
        covers = {"spantally.usage.covers": "session", "gen_ai.agent.name": "g"} if kind == "running" else {}
        return agent(name, parent, tokens, labels | covers, **place)
    return span(name, parent, labels, **place) if kind == "span" else tool(name, parent, **place)
