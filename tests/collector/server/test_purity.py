"""The ledger is a function of the records, whatever their order, delay, repetition or restarts, by `serve` or by `import`."""

import random

import pytest

from support.harness import CASES, CORPUS, load_case, split
from support.inside import Inside, summed, tiny_limits
from support.made_up import DIALECTS, SETTINGS, made_up
from support.reference import in_order, ledger_of, row_of

SMALL_CASES = [case for case in CASES if (CORPUS / case / "otlp.jsonl.gz").stat().st_size < 4000]


def deliver(inside, requests, pick, waits, imports=False):
    """In any order, some twice, with pauses, scrapes and kills between them."""
    order = requests + pick.sample(requests, min(2, len(requests)))
    pick.shuffle(order)
    for request in order:
        (inside.import_ if imports and pick.random() < 0.3 else inside.send)(request)
        pause = pick.choice([*waits, "kill", "scrape"])
        inside.restart() if pause == "kill" else inside.catch_up() if pause == "scrape" else inside.wait(pause)
    if imports:  # what only a file has shown reaches no counter
        inside.send(*requests)
    return inside.settle()


def check_books(inside):
    """Returns what the counters have had too much of."""
    excess = inside.gauge("excess")
    assert {name: amount - excess[name] for name, amount in inside.counted().items()} == inside.ledger()
    assert not any(inside.gauge("pending").values()) and not inside.causes()["run_failed"]
    added, reversed_ = (summed(call.sums() for call in inside.entries() if call.sign == sign) for sign in (1, -1))
    assert {name: amount - reversed_[name] for name, amount in added.items()} == inside.ledger()
    return excess


@pytest.mark.parametrize("seed", range(60))
def test_made_up_telemetry_gives_the_ledger_of_the_reference(tmp_path, seed):
    pick, requests = random.Random(seed), made_up(seed)
    inside = Inside(tmp_path, tiny_limits() if seed % 2 else None, dialects=DIALECTS)
    deliver(inside, requests, pick, waits=[0, 0, 16, 16, 16, 4000], imports=seed % 5 == 0)
    assert in_order(map(row_of, inside.calls())) == ledger_of(requests, SETTINGS.runtime)
    check_books(inside)


@pytest.mark.parametrize("case", SMALL_CASES[::3])
def test_recorded_telemetry_gives_one_ledger_however_late_it_comes(tmp_path, case):
    pick, requests = random.Random(case), split(load_case(CORPUS / case)[0])
    imported = Inside(tmp_path / "imported").import_(*requests)
    prompt = deliver(Inside(tmp_path / "prompt"), requests, pick, waits=[0, 0, 0, 0.05])
    late = deliver(Inside(tmp_path / "late", tiny_limits()), requests, pick, waits=[0, 0, 16, 16, 4000])
    assert imported.rows() == prompt.rows() == late.rows()
    assert not any(check_books(prompt).values())
    check_books(late)
