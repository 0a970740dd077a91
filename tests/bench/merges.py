"""Rates of false merges and of missed twins, on a simulated service whose true calls are known.

One service calls one model through four libraries, with no tenant, user or session to tell calls apart, and response ids on
only half of its views. One library streams without usage. Three calls in ten have a twin: a sibling span, a span in a trace of
its own, or a log event. Twins' starts are up to 100 ms apart and their ends up to 15 ms, as in the recorded corpus.

With --tenants, each trace's root names one of so many. With --unrelated, one more call in ten is known only from a span or an
event that is in no trace, so that any merge with it is false.
"""

import argparse
import random
from collections import Counter

from spantally.accounting.engine import Work
from spantally.accounting.memory_store import MemoryStore
from spantally.library.settings import DEFAULT
from spantally.model.record import CALL, EVENT, PLAIN, UNLABELLED, UNTRACED, LabelSet, Origin, Record, View
from spantally.model.route import Route
from spantally.model.usage import Usage

MS, EPOCH = 10**6, 1_797_000_000 * 10**9
ORIGIN, ROUTE = Origin(1, {"service": "shop"}), Route("openai", "gpt-4o")


def one_call(pick, number, end, tenants, has_unrelated):
    """Its records, with the views last."""
    run, root = pick.randbytes(16), pick.randbytes(8)
    start = end - int(pick.lognormvariate(7.3, 0.7) * MS) - 200 * MS
    usage = Usage(int(pick.lognormvariate(7.5, 1)) + 1, int(pick.lognormvariate(5, 1)) + 1)

    def view(emitter, run, parent, start, end, usage, flags=0):
        ids = (f"chatcmpl-{number}",) if pick.random() < 0.5 else ()
        described = View(emitter, "gen-ai", ROUTE, usage, ids)
        return Record(run, pick.randbytes(8), parent, CALL, flags, UNLABELLED, ORIGIN, 0, start, end, described)

    if has_unrelated and pick.random() < 0.1:
        is_event = pick.random() < 0.5
        return [view("alone", run, b"", end if is_event else start, end, usage, (EVENT | UNTRACED) * is_event)]
    labels = {"tenant": str(pick.randrange(tenants))} if tenants else {}
    emitter = pick.choice(["a", "b", "c", "streams"])
    records = [
        Record(run, root, b"", PLAIN, 0, LabelSet(labels), ORIGIN, 0, start - MS, end + MS),
        view(emitter, run, root, start, end, None if emitter == "streams" else usage),
    ]
    inner_start, inner_end = start + pick.randrange(100 * MS), end - pick.randrange(15 * MS)
    match pick.randrange(10):
        case 0:
            records.append(view("twin", run, root, inner_start, inner_end, usage))
        case 1:
            records.append(view("twin", pick.randbytes(16), b"", inner_start, inner_end, usage))
        case 2:
            records.append(view("twin:event", pick.randbytes(16), b"", inner_end, inner_end, usage, EVENT | UNTRACED))
    return records


def measure(rate, count, seed, tenants=0, has_unrelated=False):
    pick, end, truth = random.Random(seed), EPOCH, {}
    engine = DEFAULT.runtime.new_engine(MemoryStore())
    for number in range(count):
        end += int(pick.expovariate(rate) * 10**9)
        records = one_call(pick, number, end, tenants, has_unrelated)
        truth |= {record.id: (number, record.view.usage is not None) for record in records if record.view}
        engine.add(records)
    runs = engine.resolve(Work(list(engine.inbox.runs), is_final=True), 0).workspace.runs.values()
    calls = [call for run in runs for call in run.new_entries if call.is_spend()]
    bare = {number for number, has_usage in truth.values() if not has_usage}
    rows_of = Counter(number for call in calls for number in {truth[view][0] for view in call.views})
    merged = [numbers for call in calls if len(numbers := {truth[view][0] for view in call.views}) > 1]
    missed = [number for number, rows in rows_of.items() if rows > 1]
    false_bare, missed_bare = sum(bool(numbers & bare) for numbers in merged), len(bare.intersection(missed))
    figures = len(merged) - false_bare, len(missed) - missed_bare, false_bare, missed_bare, abs(len(calls) - count)
    return [f"{10_000 * figure / count:.1f}" for figure in figures]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tenants", type=int, default=0)
    parser.add_argument("--unrelated", action="store_true")
    args = parser.parse_args()
    print("In 10,000 calls: calls a second | false merges | missed twins | the same two where a view lacks usage | miscount")
    for rate in (1, 10, 100, 1000):
        print(rate, *measure(rate, args.calls, args.seed, args.tenants, args.unrelated), sep=" | ", flush=True)
