#!/usr/bin/env python3
"""Whether writing the day files slows ingest: `day_files.py [SPANS_A_ROUND] [ROUNDS]`.

A service is sent spans at full speed. In every other round the files of all that came before are written meanwhile, by the
process that the service itself would start.
"""

import asyncio
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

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


def main(spans=200_000, rounds=6):
    times = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service, ThreadPoolExecutor(1) as pool:
        config = load_config(service.config_file)
        for number in range(rounds):
            bodies, is_writing = list(batches(usual(spans, seed=spans * number))), number % 2 == 1
            writer = pool.submit(asyncio.run, run_module(MODULE, config) if is_writing else asyncio.sleep(0))
            times[is_writing].append(send(service, bodies))
            writer.result()
        writers = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for is_writing, name in ((False, "alone"), (True, "while the files are written")):
        seconds, cpu = map(median, zip(*times[is_writing], strict=True))
        print(f"{name:28} {spans / seconds:9,.0f} spans a second, {cpu / spans * 1e6:5.1f} µs of the service's CPU for each")
    print(f"The writing took {writers:.1f} CPU seconds, in {rounds // 2} processes.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
