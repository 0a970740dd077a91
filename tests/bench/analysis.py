#!/usr/bin/env python3
"""How often `why` and `savings` find a planted answer, or report something else: `analysis.py why|savings SEEDS`."""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from spantally_collector.analysis.savings import find_savings
from spantally_collector.analysis.why import explain_change
from spantally_collector.reports import open_source
from support.spending import BOTH, CHANGES, EARLIER, LATER, WASTES, clean_runs, write_ledger

FIRST_SEED = 100  # the tests use lower ones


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


if __name__ == "__main__":
    command, seeds = sys.argv[1], range(FIRST_SEED, FIRST_SEED + int(sys.argv[2]))
    for name in sys.argv[3:] or ["clean", *(CHANGES if command == "why" else WASTES)]:
        trials = [trial(command, name, seed) for seed in seeds]
        hits = sum(planted in found for planted, found in trials)
        others = [wrong for planted, found in trials if (wrong := [one for one in found if one != planted])]
        print(f"{name}: found in {hits} of {len(seeds)}, something else in {len(others)} {others or ''}", flush=True)
