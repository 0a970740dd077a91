"""Keys are found alike in a batch, during a merge and after it, by whichever process asks."""

import random
from collections import defaultdict

import pytest

from spantally.model import keys
from spantally_collector.store.database import Database
from spantally_collector.store.key_index import KeyIndex

KINDS = (keys.RUN, keys.RESPONSE, keys.THREAD, keys.SPAN)


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path, "create") as opened:
        yield opened


def count_of(database, table):
    return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_a_dictionary_through_merges_restarts_and_rollbacks(database, seed):
    pick = random.Random(seed)
    pool = [keys.make_key(pick.choice(KINDS), pick.choice([7, pick.getrandbits(26)]), pick.getrandbits(32)) for _ in range(150)]
    writers, truth = [KeyIndex(database, max_recent=60) for _ in range(2)], defaultdict(set)
    for part in range(1, 200):
        writer, added = pick.choices(writers, [9, 1])[0], pick.sample(pool, 5)
        database.execute("BEGIN")
        writer.add([number for key in added for number in (key, part)], part if pick.random() < 0.9 else None)
        if pick.random() < 0.02:
            database.execute("ROLLBACK")
            writer.clear()
        else:
            database.execute("COMMIT")
            for key in added:
                truth[key].add(part)

        reader, wanted, most = pick.choice([*writers, KeyIndex(database)]), pick.sample(pool, pick.choice([1, 20])), part % 3
        assert reader.find(wanted, most) == {key: sorted(truth[key])[-most:] for key in wanted if key in truth}
        first, last = sorted(pick.sample(pool, 2))
        assert reader.parts_between(first, last) == {part for key in truth if first <= key <= last for part in truth[key]}
        responses = [key for key in truth if key >> keys.KIND_SHIFT == keys.RESPONSE]
        assert reader.days(keys.RESPONSE) == sorted({key >> keys.HIGH_SHIFT & keys.HIGH_MASK for key in responses})
    assert count_of(database, "key_batches") < 100


def test_the_keys_of_parts_that_are_about_to_go_are_merged_first(database):
    index = KeyIndex(database)
    index.add([keys.run_key(keys.RUN, bytes(16)), 5], 5)
    index.merge_up_to(4)
    assert (count_of(database, "keys"), count_of(database, "key_batches")) == (0, 1)
    index.merge_up_to(5)
    assert (count_of(database, "keys"), count_of(database, "key_batches")) == (1, 0)
