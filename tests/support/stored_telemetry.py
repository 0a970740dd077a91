"""The telemetry in tests/data/stores. Each `age` gets its own copy, under its own tenant and at its own time."""

from support.harness import CORPUS, load_case, retag
from support.telemetry import agent, call, event, joined, span, usage

DAY = 86400
AGES = {"forgotten": 0, "remembered": 1000}
RECORDED = (
    "bug-cost-only-on-agent-span", "bug-parent-holds-running-total", "bug-partial-snapshots", "cli-claude-code-traces",
    "cli-gemini-default", "fw-strands-openai-failure", "fw-tesserix-otlp", "lib-claude-agent-sdk-openinference",
    "lib-litellm-proxy", "lib-stack-bedrock-three",
)  # fmt: skip
EUROS = {"gen_ai.usage.cost.amount": 1.5, "gen_ai.usage.cost.currency": "EUR"}


def recorded(age, cases=RECORDED):
    return [request for case in cases for request in retag(load_case(CORPUS / case)[0], f"{age} {case}")]


def place(age, trace, start):
    return {"trace": f"{age} {trace}", "start": AGES[age] + start}


def running_total(age, number, tokens, session):
    labels = {"spantally.usage.covers": "session", "gen_ai.agent.name": "g", "session.id": session and f"{age} totals"}
    trace = place(age, f"total {session} {number}", 100 + number + 20 * session)
    return agent("g", None, tokens, labels | {"tenant.id": age}, out=0, **trace)


def twins(age, name, start, tokens):
    """One call in two runs. It belongs to the first."""
    owner, partner = place(age, f"{name} owner", start), place(age, f"{name} partner", start)
    return [
        joined(call("a", "root", tokens, scope="x", **owner), span("root", None, {"tenant.id": age}, **owner)),
        joined(call("b", "top", tokens, end=partner["start"] + 0.99, **partner), agent("top", None, tokens, **partner)),
    ]


def made_by_hand(age):
    """In rounds, each of which settles before the next."""
    who = {"tenant.id": age, "user.id": "ann", "session.id": f"{age} chat"}
    plain, split, wrapped, shrinking = (
        place(age, name, 10 * step) for step, name in enumerate(("plain", "split", "wrapped", "shrinking"))
    )
    first = [
        joined(
            call("outer", "root", 1000, scope="x", cached=400, **plain),
            call("inner", "outer", 1000, {"gen_ai.response.id": f"{age}-1"}, **plain),
            call("euros", "root", 20, EUROS, **place(age, "plain", 2)),
            call("house", "root", 30, model="house", **place(age, "plain", 4)),
            call("refused", "root", None, failed=True, **place(age, "plain", 6)),
            span("root", None, who | {"spantally.context.used_tokens": 9}, failed=True, **plain),
        ),
        # Two calls, until the span between them shows that they are one.
        joined(call("a", "root", 41, scope="x", end=split["start"] + 3, **split), call("b", "between", 41, scope="x", **split)),
        span("root", None, who, **split),
        joined(*(call(f"step {n}", "loop", 50 + n, **place(age, "wrapped", 20 + n)) for n in range(2))),
        call("loop", None, 101, who, out=20, scope="x", end=wrapped["start"] + 3, **wrapped),
        agent("g", None, 90, who, end=shrinking["start"] + 3, **shrinking),
        agent("alone", None, 70, who, **place(age, "aggregate", 40)),
        event(usage(60) | who, time=AGES[age] + 50),
        call("a", None, 80, who | {"user.id": "erased.person", "session.id": None}, **place(age, "erased", 55)),
        *twins(age, "twins", 60, 300),
        *(running_total(age, number, 1000 * number, session) for number in (1, 2) for session in (False, True)),
    ]
    return [first, [span("between", "a", **split), call("a", "g", 35, **shrinking)]]


def imported(age):
    return [call("a", None, 500, {"tenant.id": age}, **place(age, "imported", 70))]


def half_forgotten():
    """Twins of which only the owner's run, or only the partner's, stays remembered."""
    return [*twins("forgotten", "kept", 200, 310), *twins("forgotten", "lost", 210, 320)]


def reminders(number):
    return [span(f"idle {number}", "root", trace=f"forgotten {name}") for name in ("kept owner", "lost partner")]


def expired():
    """One run goes whole, and the other has a later call that keeps it."""
    labels = {"tenant.id": "ancient", "user.id": "ann"}
    return [
        call("a", None, 7, labels, trace="expired", start=-500 * DAY),
        joined(
            call("a", "gone", 11, labels, trace="spanning", start=-500 * DAY), call("b", "gone", 13, labels, trace="spanning")
        ),
    ]


def second_part():
    return call("later", "root", 17, **place("forgotten", "plain", 8))


def waiting():
    return [call("a", "root", 200, trace="waiting", start=2000), agent("g", "root", 230, trace="undecided", start=2010)]


def journalled():
    return joined(
        call("a", "root", 19, trace="journal", start=2020), span("root", None, {"tenant.id": "journal"}, trace="journal")
    )


def unsent():
    """It arrives while PostgreSQL is away."""
    return call("a", None, 23, {"tenant.id": "unsent"}, trace="unsent", start=2030)
