"""No report can hold the service hostage."""

import asyncio
import pickle
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from spantally.problems import Problems
from spantally_collector.config.live import LiveConfig
from spantally_collector.config.load import load_config
from spantally_collector.config.model import Config
from spantally_collector.store import disk
from spantally_collector.store.database import LOG_BYTES, Database
from spantally_collector.web import report_pool
from spantally_collector.web.report_messages import Question, encode
from spantally_collector.web.report_pool import ReportFailed, ReportPool
from support.outside import Service, eventually
from support.telemetry import call

# Sleeps for as many seconds as the question's kind says.
SLEEPER = """
import os, time
from spantally_collector.web.report_process import Answer, serve
serve(lambda config, question: time.sleep(float(question.kind)) or Answer(200, b"%d" % os.getpid(), {}))
"""


def with_pool(scenario):
    async def main():
        config = LiveConfig(Config())
        pool = ReportPool(config, lambda _: asyncio.sleep(0), [sys.executable, "-c", SLEEPER])
        try:
            return await scenario(lambda seconds: asyncio.create_task(pool.ask(Question(str(seconds), {}))), pool, config)
        finally:
            await pool.close()

    return asyncio.run(asyncio.wait_for(main(), 90))


def test_a_quick_report_passes_any_number_of_endless_ones():
    async def scenario(ask, *_):
        endless = [ask(3600) for _ in range(200)]
        await asyncio.sleep(report_pool.QUICK_SECONDS + 0.2)
        quick = await ask(0)
        for report in endless:
            report.cancel()
        await asyncio.wait(endless)
        return quick.status

    assert with_pool(scenario) == 200


def test_pages_that_open_start_only_the_processes_that_answer_them():
    async def scenario(ask, pool, _):
        before = set(psutil.Process().children())
        await asyncio.gather(*(pool.prepare() for _ in range(20)))
        started = {process.pid for process in set(psutil.Process().children()) - before}
        return started, {int(answer.body) for answer in await asyncio.gather(ask(0.2), ask(0.2))}

    started, used = with_pool(scenario)
    assert started == used and len(started) == report_pool.MAX_IDLE_PROCESSES


def test_slow_reports_take_turns_and_all_end(monkeypatch):
    monkeypatch.setattr(report_pool, "QUICK_SECONDS", 0.1)

    async def scenario(ask, *_):
        return [answer.status for answer in await asyncio.gather(*(ask(0.3) for _ in range(5)))]

    assert with_pool(scenario) == [200] * 5


def test_a_process_is_used_again_until_a_fault_a_reload_or_a_quiet_spell(monkeypatch):
    monkeypatch.setattr(report_pool, "IDLE_SECONDS", 0)

    async def scenario(ask, pool, config):
        answers = [await ask(0), await ask(0)]
        with pytest.raises(ReportFailed):
            await ask("no number")
        answers.append(await ask(0))
        config.reconfigure(Config())
        answers.append(await ask(0))
        await pool.end_idle()
        return [answer.body for answer in [*answers, await ask(0)]]

    processes = with_pool(scenario)
    assert processes[0] == processes[1] and len(set(processes)) == 4


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[3] / "config").glob("*.yaml")), ids=lambda path: path.name)
def test_a_config_that_is_in_use_reaches_the_process_whole(path):
    config = load_config(path)
    config.rules(Problems()).pricer.load()
    assert pickle.loads(encode(config)[1]) == config


def stuck_process(service):
    """The one that the next report will get."""
    service.api("report")
    (process,) = psutil.Process(service.process.pid).children()
    process.suspend()
    return process


def test_a_report_ends_at_its_deadline_when_its_client_leaves_and_at_sigterm(tmp_path):
    with Service(tmp_path) as service, ThreadPoolExecutor(1) as client:
        process = stuck_process(service)
        with socket.create_connection(("127.0.0.1", service.ports["web"])) as connection:
            connection.sendall(b"GET /api/v1/report HTTP/1.1\r\nHost: localhost\r\n\r\n")
            service.send(call("a"))
            assert service.settled("calls_total") == 1
        eventually(lambda: not process.is_running())

        process = stuck_process(service)
        reply = client.submit(service.api, "report", 503)
        service.send(call("b", trace="u"))
        assert service.settled("calls_total") == 2
        assert service.stop() == 0 and "stopping" in reply.result()["error"]
        eventually(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    assert "Traceback" not in service.log.read_text()

    with Service(tmp_path, limits={"report_timeout": "4s"}) as service:
        process = stuck_process(service)
        assert "limits.report_timeout" in service.api("report", 504)["error"]
        eventually(lambda: not process.is_running())


def test_readers_that_always_overlap_do_not_keep_the_log_from_restarting(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "OVERGROWN_LOG_BYTES", LOG_BYTES)

    async def scenario():
        readers = [1]
        next_reader = asyncio.create_task(thread.make_room_for_reader(lambda: bool(readers)))
        await asyncio.sleep(0.2)
        assert not next_reader.done()
        readers.clear()
        await next_reader

    with Database(tmp_path, "create") as database, (thread := disk.Disk(database)).running(fsync=False):
        database.hand_to_loop()
        database.put("filler", "x" * LOG_BYTES)
        asyncio.run(scenario())
        assert database.log_path.stat().st_size <= LOG_BYTES
