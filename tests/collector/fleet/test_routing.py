"""A fleet has the ledger that one instance would have, whichever instance each record reaches, and whenever."""

import os
import random

import pytest

from support import reference
from support.inside import tiny_limits
from support.inside_fleet import Fleet
from support.made_up import made_up

SEEDS = int(os.environ.get("SPANTALLY_TEST_SEEDS", "30"))


def disturb(fleet, pick):
    instance = pick.choice(fleet)
    match pick.randrange(8):
        case 0:
            instance.restart()
        case 1:
            instance.back_up()
        case 2:  # what it had not copied would be lost with its disk
            fleet.wait(20)
            instance.lose_disk()
        case 3:
            fleet.wait(4000)
        case _:
            instance.catch_up().copy()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_routing_gives_the_rows_of_the_reference(tmp_path, postgres, seed):
    pick, requests = random.Random(seed), made_up(seed)
    deliveries = requests + pick.choices(requests, k=2)
    pick.shuffle(deliveries)
    with Fleet(tmp_path, 3, tiny_limits() if seed % 2 else None) as fleet:
        for request in deliveries:
            instance = pick.choice(fleet)
            instance.import_(request) if pick.random() < 0.15 else instance.send(request)
            if pick.random() < 0.5:
                disturb(fleet, pick)
        assert reference.in_order(map(reference.row_of, fleet.settle().calls())) == reference.ledger_of(requests)
        assert not any(instance.replicator.take_problems() for instance in fleet)
