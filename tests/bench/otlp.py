"""Times scanning, transcoding, copying and redacting, in CPU microseconds a span, in one process. The best round counts.

Set SPANTALLY_INTERPRETED=1 for the other build.
"""

import gc
import json
import sys
import time
from pathlib import Path

from workload import as_json, as_protobuf, make_spans

sys.path.insert(0, str(Path(__file__).parent.parent))

from spantally.compiled import WHY_INTERPRETED
from spantally.otlp.edit import count_records, halves
from spantally.otlp.scanner import Scanner
from spantally.otlp.transcode import to_protobuf
from spantally.redaction.requests import Redactor
from spantally.redaction.texts import Masker
from support import harness

ROUNDS = 3 if WHY_INTERPRETED else 15


def generated(prompts):
    spans, _ = make_spans(10_000, prompts, 1)
    batches = [spans[first : first + 512] for first in range(0, len(spans), 512)]
    return list(map(as_protobuf, batches)), list(map(as_json, batches))


def recorded():
    requests = [one for case in harness.CASES for one in harness.load_case(harness.CORPUS / case)[0] if "resourceSpans" in one]
    return list(map(harness.to_protobuf, requests)), [json.dumps(one, separators=(",", ":")).encode() for one in requests]


def seconds(step, bodies):
    began = time.process_time()
    for body in bodies:
        step(body)
    return time.process_time() - began


def main():
    traffic = {"agents": generated(False), "prompts": generated(True), "corpus": recorded()}
    redactor = Redactor(Masker())
    steps = {
        "scanning": lambda body: Scanner(body, "traces").check(len(body) + 1),
        "JSON to protobuf": lambda body: to_protobuf("traces", body),
        "halving": halves,
        "redacting": lambda body: redactor.redact("traces", body),
    }
    gc.disable()
    bytes(4 << 20)  # as the service does, so that glibc keeps freed memory
    print(f"{'interpreted' if WHY_INTERPRETED else 'compiled':18}", *(f"{name:>15}" for name in traffic))
    for name, step in steps.items():
        costs = [
            min(seconds(step, texts if "JSON" in name else bodies) for _ in range(ROUNDS)) / sum(map(count_records, bodies))
            for bodies, texts in traffic.values()
        ]
        print(f"{name:18}", *(f"{cost * 1e6:15.2f}" for cost in costs), flush=True)


if __name__ == "__main__":
    main()
