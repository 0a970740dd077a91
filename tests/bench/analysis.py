#!/usr/bin/env python3
"""How often the analyses are right on made-up traffic: `analysis.py why|savings|forecast SEEDS [CASE...]`."""

import random
import sys
from datetime import UTC
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from spantally_collector.analysis.forecast import forecast_rows
from spantally_collector.analysis.savings import find_savings
from spantally_collector.analysis.why import explain_change
from spantally_collector.query.periods import period_of
from spantally_collector.reports import open_source
from spantally_collector.reports.totals import Query
from support.spending import BOTH, CHANGES, EARLIER, LATER, WASTES, clean_runs, write_ledger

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
    if command == "why":
        plant, where, _ = CHANGES[name]
        return where, found_in(plant(runs, seed), command)
    return name, found_in([*runs, WASTES[name](random.Random(seed))], command)


def forecast_trial(seed):
    """On 16 November: the forecast's error, and whether its range held the month's end."""
    month = period_of("2026-11", None, None, UTC)
    with TemporaryDirectory() as folder:
        config = write_ledger(Path(folder), clean_runs(seed, month, sessions_a_day=15))
        with open_source(config, max_backlog=None) as source:
            (row,) = forecast_rows(source, Query(), config.prices, LATER.until)
            actual = sum(part.sums.cost for part in source.slices([], [], month)) / 1e9
    return abs(float(row["forecast"]) / actual - 1), float(row["forecast_low"]) <= actual <= float(row["forecast_high"])


if __name__ == "__main__":
    command, seeds = sys.argv[1], range(FIRST_SEED, FIRST_SEED + int(sys.argv[2]))
    if command == "forecast":
        errors, held = zip(*map(forecast_trial, seeds), strict=True)
        print(f"in the range in {sum(held)} of {len(seeds)}, median error {median(errors):.1%}")
        sys.exit()
    for name in sys.argv[3:] or ["clean", *(CHANGES if command == "why" else WASTES)]:
        trials = [trial(command, name, seed) for seed in seeds]
        hits = sum(planted in found for planted, found in trials)
        others = [wrong for planted, found in trials if (wrong := [one for one in found if one != planted])]
        print(f"{name}: found in {hits} of {len(seeds)}, something else in {len(others)} {others or ''}", flush=True)
