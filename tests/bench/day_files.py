#!/usr/bin/env python3
"""Whether writing the day files slows ingest: `day_files.py [SPANS_A_ROUND] [ROUNDS]`.

Two services are sent the same spans at full speed, in turn. For one of them, the files of the round before are written meanwhile,
by the process that it would start itself.
"""

import asyncio
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from traffic import batches, usual

from spantally_collector.config.load import load_config
from spantally_collector.server.day_files import MODULE
from spantally_collector.web.other_process import run_module
from support.outside import Service


def send(service, bodies):
    """The seconds that it took, and those of the service's CPU."""
    process = psutil.Process(service.process.pid)
    start, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    for body in bodies:
        assert service.request("http", "POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"}).status == 200
    service.settled("calls_total")
    return time.perf_counter() - start, sum(process.cpu_times()[:2]) - cpu


def main(spans=100_000, rounds=4):
    times = {"alone": [], "while the files are written": []}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        alone, beside = (stack.enter_context(Service(Path(folder) / name)) for name in ("alone", "beside"))
        config, pool = load_config(beside.config_file), stack.enter_context(ThreadPoolExecutor(1))
        for number in range(rounds + 1):
            bodies = list(batches(usual(spans, seed=spans * number)))
            times["alone"].append(send(alone, bodies))
            writer = pool.submit(asyncio.run, run_module(MODULE, config) if number else asyncio.sleep(0))
            times["while the files are written"].append(send(beside, bodies))
            writer.result()
        writers = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for name, (_, *measured) in times.items():
        seconds, cpu = map(fmean, zip(*measured, strict=True))
        print(f"{name:28} {spans / seconds:9,.0f} spans a second, {cpu / spans * 1e6:5.1f} µs of the service's CPU for each")
    print(f"The writing took {writers:.1f} CPU seconds, in {rounds} processes.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
