"""DuckDB's answers are the ledger's own, whatever has happened to it and however much of it the files have."""

import random
from collections import defaultdict
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from spantally.model.sums import Sums
from spantally.model.totals import Totals
from spantally.problems import Problems
from spantally_collector.maintenance.reprice import reprice
from spantally_collector.query.periods import ALL_TIME, HOUR, UNITS, Period, around
from spantally_collector.query.source import EXPIRED, Filter, dimension_of, dimensions_of
from spantally_collector.reports import open_source
from spantally_collector.reports.rows import Rows
from spantally_collector.reports.totals import Query, fields_of
from spantally_collector.store import retention
from spantally_collector.store.columnar import writing
from support.inside import Inside, tiny_limits
from support.made_up import made_up
from support.telemetry import NOON, call, span

DAY = 86_400
ODD = ["a", "nul\0in it", "it's", 'q"\\', "日本😀", "a,", '","x":"', "line\nbreak", "%_", "unknown"]
ZONES = [UTC, ZoneInfo("Asia/Kathmandu"), ZoneInfo("America/St_Johns")]
OWN = {"attribution": {"team": ["team"], "position": ["place"]}}


def odd_run(pick, name):
    labels = {key: pick.choice([None, *ODD]) for key in ("tenant.id", "user.id", "team", "place")}
    claim = {"gen_ai.usage.cost.amount": 9_999_999.0, "gen_ai.usage.cost.currency": "VND"} if pick.random() < 0.2 else {}
    place = {"trace": name, "start": pick.randint(-3 * DAY, DAY)}
    options = {
        "model": pick.choice(["gpt-4o", "o3", ODD[1]]),
        "cached": pick.choice([None, 0, 30]),
        "failed": pick.random() < 0.2,
    }
    return [call(name, "root", pick.choice([None, 20, 5000]), claim, **place, **options), span("root", None, labels, **place)]


def expire(inside, days_ago):
    ledger, horizon = inside.pipeline.ledger, (NOON // DAY - days_ago) * DAY * 10**9
    with inside.database.transaction():
        while retention.expire(ledger, horizon, inside.now + 10**6):
            pass


def counted(inside):
    """Each current call, and each of retention's totals, with its sums."""
    ledger, found = inside.pipeline.ledger, [(call, call.sums()) for call in inside.calls()]
    for day in ledger.reduced_days():
        for total, sums in retention.totals_of_day(ledger, day):
            total.labels |= dict.fromkeys(retention.PER_RUN, EXPIRED)
            found.append((total, sums))
    return found


def expected_rows(inside, query):
    def value(call, name):
        if name in UNITS:
            return around(call.at, name, query.zone)[0]
        return EXPIRED if name == "trace_id" and not call.run else dimension_of(call, name)

    slices = defaultdict(Sums)
    for call_, sums in counted(inside):
        if query.period.since <= call_.at < query.period.until and all(test.holds(call_) for test in query.where):
            key, terms = tuple(value(call_, name) for name in query.by), call_.terms
            slices[key, terms.currency, terms.provenance, terms.estimated, call_.failed, call_.sampled].add(sums)
    groups = {}
    for (key, currency, *traits), sums in slices.items():
        if not sums.is_zero():
            groups.setdefault((key, currency), Totals(currency)).add(sums, *traits)
    ranked = sorted(groups.items(), key=lambda item: (-item[1].nanos, 0 if item[1].nanos else -item[1].calls, item[0]))
    return [dict(zip(query.by, key, strict=True)) | fields_of(totals) for (key, _), totals in ranked]


def check(inside, pick):
    names = [name for name in dimensions_of(inside.config) if name not in ("currency", "provenance", "estimated")]
    with open_source(inside.config, warns=False, max_backlog=pick.choice([0, 0, None])) as source:
        for _ in range(2):
            where = [Filter(pick.choice(["tenant", "team", "model"]), pick.sample(ODD, 3), pick.random() < 0.3)][
                : pick.randint(0, 1)
            ]
            period = pick.choice([ALL_TIME, Period(NOON * 10**9 - pick.randint(1, 60) * HOUR, NOON * 10**9 + HOUR)])
            query = Query(
                pick.sample(names, pick.randint(0, 2)) + pick.sample(UNITS, pick.randint(0, 1)), where, period, pick.choice(ZONES)
            )
            expected, top = expected_rows(inside, query), pick.randint(1, 4)
            rows = list(Rows(query, inside.config).read(source))
            assert sorted(rows, key=repr) == sorted(expected, key=repr)
            if set(UNITS).isdisjoint(query.by):
                assert rows == expected and list(Rows(query, inside.config).read(source, top)) == expected[:top]
        current = source.snapshot.duck.run(f"SELECT trace_id, call_id, cost_nanos FROM {source.snapshot.calls()}")
        assert sorted(current) == sorted((call.run.hex(), call.id, call.cost) for call in inside.calls())
        assert sorted(map(repr, source.calls([], ALL_TIME))) == sorted(map(repr, inside.calls()))


@pytest.mark.parametrize("seed", range(8))
def test_reports_agree_with_the_ledger(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(writing, "FULL_ROWS", 6)
    pick, inside = random.Random(seed), Inside(tmp_path, tiny_limits() if seed % 2 else None)
    requests = made_up(seed) + [request for name in range(100, 116) for request in odd_run(pick, name)]
    pick.shuffle(requests)
    for turn in range(4):
        inside.send(*requests[turn::4]).settle()
        if turn == 0:
            inside.restart(**OWN)
        elif pick.random() < 0.5:
            inside.restart(**OWN, prices={"cards": [{"name": "deal", "discount_percent": 10 * turn}]})
            reprice(inside.pipeline.ledger, inside.config.rules(Problems()), [], ALL_TIME, apply=True)
        elif pick.random() < 0.8:
            expire(inside, 3 - turn)
        check(inside, pick)


def test_sums_beyond_64_bits_are_exact(inside):
    claim = {"gen_ai.usage.cost.amount": 9_999_999.0, "gen_ai.usage.cost.currency": "VND"}
    inside.send(*(call(name, None, name, claim, trace=name, start=-DAY) for name in range(1, 1001))).settle()
    assert inside.reported()["cost"] == 1000 * 9_999_999 * 10**9 > 1 << 63
    expire(inside, 0)
    assert not inside.calls() and inside.reported()["cost"] == 1000 * 9_999_999 * 10**9 and inside.reported()["calls"] == 1000
