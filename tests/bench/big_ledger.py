#!/usr/bin/env python3
"""Builds a large ledger quickly, by writing its parts directly: `big_ledger.py FOLDER CALLS [MONTH]`.

Runs have 1 to 7 calls, and a session has about three runs. There are 20,000 users in 200 tenants, whose sizes differ widely, and
`team` is a dimension of the user's own. One call in a hundred fails. One run in fifty gets its root late, so its calls are
entered, reversed and entered again. Of the records only the roots are there, so `explain` shows prices and no rules.
"""

import random
import sys
from datetime import UTC
from pathlib import Path

import yaml
from workload import AGENTS, MODELS

from spantally.compact_json import from_json, to_json
from spantally.encoding.label_table import LabelTable
from spantally.encoding.records import encode_records
from spantally.model import keys
from spantally.model.call import HISTORY, Call
from spantally.model.part import RECEIVED
from spantally.model.record import PLAIN, LabelSet, Origin, Record
from spantally.model.route import Route
from spantally.model.usage import Usage
from spantally.prices import Pricer, PriceSettings
from spantally.problems import Problems
from spantally_collector.query.periods import HOUR, SECOND, Period, now, period_of
from spantally_collector.store import entry_codec
from spantally_collector.store.database import Database
from spantally_collector.store.ledger import Ledger
from spantally_collector.store.part_codec import COLUMNS, WIDTH

USERS, TENANTS, TEAMS = 20_000, 200, 12
MAX_USAGES = 300_000
PARTS_AT_ONCE = 50_000


def _priced_entries(pick, count, at, ledger):
    """For each model, the JSON of many entries, from the basis to the counts."""
    pricer, by_model = Pricer(PriceSettings(), Problems()), []
    for asked, (provider, answered, _) in MODELS.items():
        route, texts = Route(provider, answered, asked), []
        for _ in range(count // len(MODELS)):
            size, output, failed = int(pick.lognormvariate(8.5, 1)) + 50, pick.randint(20, 1500), pick.random() < 0.01
            read = pick.choice([0, pick.randrange(size)])
            written = pick.choice([0, pick.randrange(size - read)]) if provider == "anthropic" else None
            usage = None if failed else Usage(size, output, read, written, pick.randrange(output))
            cost, ours, terms = pricer.price(route, usage, None, at, {}, failed)
            call = Call(b"", [b""], at, {}, "sdk", usage, failed, False, None, cost, ours, terms)
            (entry,) = from_json(entry_codec.encode_entries([call], LabelTable(), ledger.dictionary))
            texts.append(to_json(entry[entry_codec.BASIS : entry_codec.IDS])[1:-1])
        by_model.append(texts)
    call.series = HISTORY
    return by_model, entry_codec.encode_counting([call])


def _runs(pick, calls, period, by_model):
    """Each run's id, time, labels and entries. The entries lack their sign."""
    done, sessions = 0, []
    while done < calls:
        if len(sessions) < 50:
            user = int(USERS * pick.random() ** 2)
            tenant, team = f"tenant-{int(TENANTS * (user / USERS) ** 2)}", f"team-{user % TEAMS}"
            sessions.append(f'"tenant":"{tenant}","team":"{team}","user":"user-{user}","session":"{pick.randbytes(12).hex()}"')
        place = pick.randrange(len(sessions))
        session = sessions.pop(place) if pick.random() < 1 / 3 else sessions[place]
        count, at = (
            min(pick.randint(1, 7), calls - done),
            period.since + (period.until - period.since - 60 * SECOND) * done // calls,
        )
        entries = [
            f'"{pick.getrandbits(64):016x}",{at + turn * 2 * SECOND + pick.getrandbits(30)},{priced},'
            f'["resp_{pick.getrandbits(96):x}"]]'
            for turn, priced in enumerate(pick.choices(pick.choice(by_model), k=count))
        ]
        yield pick.randbytes(16), at, f'{{{session},"agent":"{pick.choice(AGENTS)}","service":"shop"}}', entries
        done += count


def _parts(pick, runs, root, counting):
    """Rows of `parts`, without their ids."""

    def part(run, at, labels, signed, marks, records):
        entries = ",".join([f"[{sign},{entry}" for sign, entry in signed])
        times = at / SECOND + 30, RECEIVED, 0, at, at + 20 * SECOND
        return run, *times, 0, marks, counting * len(marks), f"[{labels}]", f"[{entries}]", records

    for run, at, labels, entries in runs:
        if pick.random() < 0.02:
            yield part(run, at, '{"service":"shop"}', [(1, entry) for entry in entries], "0" * len(entries), b"")
            yield part(run, at, '{"service":"shop"}', [(-1, entry) for entry in entries], "0" * len(entries), b"")
        yield part(run, at, labels, [(1, entry) for entry in entries], "1" * len(entries), root)


def build_ledger(folder, calls, period=None, seed=5):
    """Writes `folder/data` and `folder/config.yaml`, by default for the last 30 days. Returns the last run's id."""
    pick, period = random.Random(seed), period or Period(now() - 30 * 24 * HOUR, now())
    with Database(folder / "data", "create") as database:
        database.execute("PRAGMA cache_size = -500000")
        ledger, labels = Ledger(database), {}
        with database.transaction():
            by_model, counting = _priced_entries(pick, max(100, min(calls, MAX_USAGES)), period.since, ledger)
            record = Record(bytes(16), b"the root", b"", PLAIN, 0, LabelSet(labels), Origin(0, labels), 0)
            root = encode_records([record], record.run, ledger.dictionary).data()
        rows, filed = [], []

        def write():
            with database.transaction():
                database.insert_flat(f"INSERT INTO parts ({COLUMNS}) VALUES {{}}", WIDTH, rows)
                database.put("last_part", len(filed))
            rows.clear()

        for run, *rest in _parts(pick, _runs(pick, calls, period, by_model), root, counting):
            filed.append((keys.run_key(keys.RUN, run), len(filed) + 1))
            rows += [len(filed), run, *rest]
            if len(filed) % PARTS_AT_ONCE == 0:
                write()
        write()
        with database.transaction():
            database.insert("INSERT INTO keys VALUES {}", sorted(filed))
    config = {"data_dir": str((folder / "data").resolve()), "attribution": {"team": ["team"]}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return run.hex()


if __name__ == "__main__":
    target, size, *month = sys.argv[1:]
    print(build_ledger(Path(target), int(size), period_of(month[0], None, None, UTC) if month else None))
