#!/usr/bin/env python3
"""How often the analyses are right on made-up traffic: `analysis.py why|savings|forecast|spikes SEEDS [CASE...]`."""

import json
import random
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from spantally_collector.analysis.forecast import forecast_rows
from spantally_collector.analysis.savings import find_savings
from spantally_collector.analysis.why import explain_change
from spantally_collector.budgets.outlook import outlook_of
from spantally_collector.query.periods import HOUR, Period
from spantally_collector.reports import open_source
from spantally_collector.reports.totals import Query
from support.spending import (
    BOTH,
    CHANGES,
    DAY,
    EARLIER,
    LATER,
    MONTHS,
    NOVEMBER,
    SPIKES,
    START,
    WASTES,
    clean_runs,
    unrelated_runs,
    write_ledger,
)

FIRST_SEED = 400  # the tests use lower ones


def found_in(runs, command):
    with TemporaryDirectory() as folder, open_source(config := write_ledger(Path(folder), runs), max_backlog=None) as source:
        if command == "why":
            return [cause.where for cause in explain_change(source, config, [], LATER, EARLIER).causes]
        return [finding.kind for finding in find_savings(source, config, [], BOTH).findings]


def trial(command, name, seed):
    """What was planted, and what was found."""
    runs = clean_runs(seed)
    if name == "clean":
        return None, found_in(runs, command)
    if name == "unrelated prompts":
        return None, found_in(unrelated_runs(seed), command)
    if command == "why":
        plant, where, _ = CHANGES[name]
        return where, found_in(plant(runs, seed), command)
    return name, found_in([*runs, WASTES[name](random.Random(seed))], command)


def forecast_trial(name, seed):
    """On 16 November: the forecast's error, whether its range held the month's end, and for which limits it would warn."""
    with TemporaryDirectory() as folder:
        config = write_ledger(Path(folder), MONTHS[name](seed))
        with open_source(config, max_backlog=None) as source:
            (row,) = forecast_rows(source, Query(), config.prices, LATER.until)
            actual = sum(part.sums.cost for part in source.slices([], [], NOVEMBER)) / 1e9
    low, expected, high = (float(row[name]) / actual for name in ("forecast_low", "forecast", "forecast_high"))
    return abs(expected - 1), low <= 1 <= high, low > 1 / 1.25, low > 1.05


def spike_trial(name, seed):
    """Looks every other hour for the two days after two clean weeks. Returns the messages that were sent."""
    runs, known, sent = clean_runs(seed, Period(START - DAY, LATER.until + 2 * DAY)), set(), []
    with TemporaryDirectory() as folder:
        planted = SPIKES[name][0](seed) if name != "clean" else []
        config = write_ledger(Path(folder), runs + planted, budgets={"webhook_url_env": "HOOK", "spikes": {"min_cost": 0}})
        with open_source(config, max_backlog=None) as source:
            for at in range(LATER.until + HOUR - 1, LATER.until + 2 * DAY, 2 * HOUR):
                for alert in outlook_of(source, config, at, known.__contains__).alerts:
                    known.add(alert.digest)
                    sent += [json.loads(alert.message)] if alert.message else []
    return sent


def print_forecasts(name, seeds):
    errors, held, warned, false = zip(*(forecast_trial(name, seed) for seed in seeds), strict=True)
    print(f"{name}: in the range in {sum(held)} of {len(seeds)}, median error {median(errors):.1%}", end="; ")
    print(f"warned of {sum(warned)} months that ended 25% over the limit, and of {sum(false)} that ended 5% under", flush=True)


def print_spikes(name, seeds):
    trials, where = [spike_trial(name, seed) for seed in seeds], SPIKES[name][1] if name != "clean" else {}
    causes = [sent[0]["cause"] and sent[0]["cause"]["where"] for sent in trials if sent]
    named = sum(cause is not None and where.items() <= cause.items() for cause in causes)
    repeated = sum(len(sent) > 1 for sent in trials)
    print(
        f"{name}: sent in {len(causes)} of {len(seeds)}, with the planted cause in {named}, more than once in {repeated}",
        flush=True,
    )


def print_findings(command, name, seeds):
    trials = [trial(command, name, seed) for seed in seeds]
    hits = sum(planted in found for planted, found in trials)
    others = [wrong for planted, found in trials if (wrong := [one for one in found if one != planted])]
    print(f"{name}: found in {hits} of {len(seeds)}, something else in {len(others)} {others or ''}", flush=True)


if __name__ == "__main__":
    command, seeds = sys.argv[1], range(FIRST_SEED, FIRST_SEED + int(sys.argv[2]))
    cases = {
        "why": ["clean", *CHANGES],
        "savings": ["clean", "unrelated prompts", *WASTES],
        "spikes": ["clean", *SPIKES],
        "forecast": MONTHS,
    }
    printer = {"forecast": print_forecasts, "spikes": print_spikes}.get(command, partial(print_findings, command))
    for name in sys.argv[3:] or cases[command]:
        printer(name, seeds)
