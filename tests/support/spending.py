"""Weeks of made-up agent runs, into which a test plants a change or some waste. They are written straight into a ledger."""

import random
from dataclasses import dataclass, replace
from datetime import date

from spantally.compact_json import to_json
from spantally.encoding.label_table import LabelTable
from spantally.model.call import HISTORY, Call
from spantally.model.part import RECEIVED
from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer
from spantally.problems import Problems
from spantally_collector.config.model import Config
from spantally_collector.query.periods import HOUR, SECOND, Period, start_of
from spantally_collector.store import entry_codec
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.part_codec import COLUMNS, WIDTH

DAY = 24 * HOUR
START = start_of(date(2026, 11, 2))  # a Monday
EARLIER, LATER = Period(START, START + 7 * DAY), Period(START + 7 * DAY, START + 14 * DAY)
BOTH = Period(EARLIER.since, LATER.until)
NOVEMBER = Period(START - DAY, START + 29 * DAY)
TENANTS = {"acme": 4, "globex": 3, "initech": 2, "umbrella": 1}
PROVIDERS = {"gpt-4o": "openai", "gpt-4.1": "openai", "gpt-4o-mini": "openai", "claude-sonnet-4-5": "anthropic", "o1": "openai"}
AGENTS = {"planner": ["gpt-4o", "gpt-4.1"], "coder": ["gpt-4.1", "claude-sonnet-4-5"], "writer": ["gpt-4o"]}


@dataclass
class Turn:
    input: int
    output: int
    read: int | None = 0
    write: int | None = None
    failed: bool = False


@dataclass
class Run:
    at: int
    labels: dict
    model: str
    turns: list
    pause: int = 5 * SECOND

    def has(self, **labels):
        return labels.items() <= (self.labels | {"model": self.model}).items()

    def with_turns(self, change):
        return replace(self, turns=[change(turn) for turn in self.turns])


def conversation(pick, model, length):
    """It grows, and reads from the cache what the turn before it sent."""
    turns, size, cached = [], int(pick.lognormvariate(8.3, 0.6)), 0
    for _ in range(length):
        output = pick.randint(50, 900)
        turns.append(Turn(size, output, cached, size - cached if PROVIDERS[model] == "anthropic" else None))
        cached, size = size, size + output + pick.randint(50, 1500)
    return turns


def clean_runs(seed, period=BOTH, sessions_a_day=50):
    """Sessions of one to three runs arrive at random, and half as often at weekends."""
    pick, runs, at = random.Random(seed), [], period.since
    while (at := at + int(pick.expovariate(sessions_a_day / DAY))) < period.until - HOUR:
        if (at - START) // DAY % 7 >= 5 and pick.random() < 0.5:
            continue
        (tenant,) = pick.choices(list(TENANTS), list(TENANTS.values()))
        who = {"tenant": tenant, "user": f"{tenant}-{pick.randrange(8)}", "session": pick.randbytes(6).hex()}
        for number in range(pick.randint(1, 3)):
            model = pick.choice(AGENTS[agent := pick.choice(list(AGENTS))])
            turns = conversation(pick, model, pick.randint(2, 5))
            runs.append(Run(at + number * 600 * SECOND, who | {"agent": agent}, model, turns))
    return runs


def unrelated_runs(seed):
    """As clean runs, but each prompt has nothing to do with the last, so that the cache would not help."""
    pick = random.Random(seed)
    return [run.with_turns(lambda turn: Turn(pick.randint(500, 30_000), turn.output)) for run in clean_runs(seed)]


def write_ledger(folder, runs, **settings):
    """Returns its config. The run at place N has the id N + 1."""
    config = Config.model_validate({**settings, "data_dir": folder})
    pricer, rows = Pricer(config.prices, Problems()), []
    with Database(folder, "create") as database, database.transaction():
        ledger = Ledger(database)
        for number, run in enumerate(runs, 1):
            calls, route, trace = [], Route(PROVIDERS[run.model], run.model, run.model), number.to_bytes(16)
            for place, turn in enumerate(run.turns):
                at, usage = run.at + place * run.pause, Usage(turn.input, turn.output, turn.read, turn.write)
                priced = pricer.price(route, usage, None, at, run.labels, turn.failed)
                calls.append(Call(trace, [place.to_bytes(8)], at, run.labels, "sdk", usage, turn.failed, False, None, *priced))
                calls[-1].series = HISTORY
            entries = entry_codec.encode_entries(calls, LabelTable(), ledger.dictionary)
            rows += [number, trace, at / SECOND, RECEIVED, 0, run.at, at, 0, "1" * len(calls)]
            rows += [entry_codec.encode_counting(calls), to_json([run.labels]), entries, b""]
        database.insert_flat(f"INSERT INTO parts ({COLUMNS}) VALUES {{}}", WIDTH, rows)
        database.put("last_part", len(runs))
    return config


def _later(runs, change, **labels):
    return [change(run) if run.at >= LATER.since and run.has(**labels) else run for run in runs]


def _extra(seed, sessions_a_day, **labels):
    return [run for run in clean_runs(f"extra {seed}", LATER, sessions_a_day) if run.has(**labels)]


def _tripled(turn):
    return Turn(3 * turn.input, 3 * turn.output, 3 * turn.read, turn.write and 3 * turn.write)


def _uncached(turn):
    return replace(turn, read=0, write=None)


# For `why`: what is done to clean runs, and the combination and the effect that it should name.
CHANGES = {
    "more calls": (
        lambda runs, seed: runs + _extra(seed, 150, tenant="globex", agent="coder"),
        {"tenant": "globex", "agent": "coder"},
        "more_calls",
    ),
    "larger calls": (
        lambda runs, seed: _later(runs, lambda run: run.with_turns(_tripled), tenant="acme", agent="writer"),
        {"tenant": "acme", "agent": "writer"},
        "larger_calls",
    ),
    "lost cache": (
        lambda runs, seed: _later(runs, lambda run: run.with_turns(_uncached), agent="coder"),
        {"agent": "coder"},
        "less_cache",
    ),
    "dearer model": (
        lambda runs, seed: _later(runs, lambda run: replace(run, model="o1"), agent="writer"),
        {"agent": "writer"},
        "price_and_model_mix",
    ),
    "even growth": (lambda runs, seed: runs + _extra(seed, 50), {}, "more_calls"),
}


def _month(seed, *more_sessions):
    """15 sessions a weekday, and from each of some days of the month on, that many more."""
    extra = [(Period(NOVEMBER.since + (day - 1) * DAY, NOVEMBER.until), count) for day, count in more_sessions]
    stretches = enumerate([(NOVEMBER, 15), *extra])
    return [run for place, (period, count) in stretches for run in clean_runs(f"{seed} {place}", period, count)]


# For the forecast.
MONTHS = {
    "level": _month,
    "tripled on the 10th": lambda seed: _month(seed, (10, 30)),
    "growing by a tenth a week": lambda seed: _month(seed, *((day, 0.65) for day in range(3, 30, 3))),
}
INCIDENT = LATER.until + 10 * HOUR


def _burst(seed, hours, sessions_a_day, **labels):
    runs = clean_runs(f"burst {seed}", Period(INCIDENT, INCIDENT + (hours + 1) * HOUR), sessions_a_day)
    return [run for run in runs if run.has(**labels)]


def _runaway(seed):
    return [Run(INCIDENT, {"tenant": "initech", "agent": "writer"}, "gpt-4o", conversation(random.Random(seed), "gpt-4o", 70))]


# For spikes: the runs that are added after the two weeks, and whom the alert should name.
SPIKES = {
    "an agent's burst": (
        lambda seed: _burst(seed, 1, 8000, tenant="globex", agent="coder"),
        {"tenant": "globex", "agent": "coder"},
    ),
    "a runaway": (_runaway, {"tenant": "initech"}),
    "a tenant at five times": (lambda seed: _burst(seed, 38, 200, tenant="acme"), {"tenant": "acme"}),
    "everything at three times": (lambda seed: _burst(seed, 38, 100), {}),
}


def wasteful(model, turns, **more):
    return Run(LATER.since + DAY, {"tenant": "acme", "agent": "planted"} | more, model, turns)


def _growing(pick, model, length):
    return [replace(turn, input=turn.input + 4000, read=0, write=None) for turn in conversation(pick, model, length)]


# For `savings`: a run with each kind of waste.
WASTES = {
    "paid_failures": lambda pick: wasteful("gpt-4o", [Turn(pick.randint(5000, 50_000), 100, failed=True), Turn(900, 100)]),
    "repeated_calls": lambda pick: wasteful("gpt-4o", [Turn(pick.randint(2000, 9000), 200)] * pick.randint(4, 30)),
    "long_loops": lambda pick: wasteful("gpt-4o", conversation(pick, "gpt-4o", pick.randint(30, 90)), agent="writer"),
    "cache_unused": lambda pick: wasteful("gpt-4o", _growing(pick, "gpt-4o", pick.randint(4, 12))),
    "cache_never_read": lambda pick: wasteful(
        "claude-sonnet-4-5", [replace(turn, write=turn.input) for turn in _growing(pick, "gpt-4o", pick.randint(4, 12))]
    ),
    "context_cliff": lambda pick: wasteful("claude-sonnet-4-5", [Turn(pick.randint(200_001, 220_000), 500)]),
}
